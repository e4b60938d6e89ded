"""Mistakes of the kinds that students make. `// here` marks each line that should be blamed."""

from typing import NamedTuple

import numpy as np

import clnb


class Mistake(NamedTuple):
    kind: str
    body: str  # of kernel k(global int* out, global const int* in, local int* shared, int n)
    variable: str | None = None
    index: int | None = None
    work_item: int | None = None
    before: str = ""
    local_bytes: int = 64
    has_input: bool = True

    @property
    def source(self):
        return (
            f"{self.before}\n"
            "kernel void k(global int* out, global const int* in, local int* shared, int n) {\n"
            "int i = get_global_id(0), l = get_local_id(0);\n"
            f"{self.body}\n}}\n"
        )

    @property
    def lines(self):
        return {n for n, line in enumerate(self.source.split("\n"), 1) if "// here" in line}

    def arguments(self):
        data = np.arange(N, dtype=np.int32) if self.has_input else None
        return np.full(N, -7, np.int32), data, clnb.Local(self.local_bytes), N


N = 64
SIZES = {"global_size": N, "local_size": 16}
OOB, BARRIER = "out_of_bounds", "barrier(CLK_LOCAL_MEM_FENCE);\n"

BOUNDS = {
    "no guard": Mistake(OOB, "out[i + 8] = 1; // here", "out", 64, 56),
    "guard off by one": Mistake(OOB, "if (2 * i <= n)\n out[2 * i] = 1; // here", "out", 64, 32),
    "left neighbour": Mistake(OOB, "out[i] = in[i - 1]; // here", "in", -1, 0),
    "right neighbour": Mistake(OOB, "out[i] = in[i + 1]; // here", "in", 64, 63),
    "unsigned wrap": Mistake(OOB, "out[i] = in[get_global_id(0) - 2]; // here", "in", -2, 0),
    "loop to n inclusive": Mistake(
        OOB,
        "int s = 0;\nfor (int j = 0; j <= n; j++)\n s += in[j]; // here\nout[i] = s;",
        "in",
        64,
        0,
    ),
    "wrong row length": Mistake(OOB, "out[i / 8 * n + i % 8] = 1; // here", "out", 64, 8),
    "data as an index": Mistake(OOB, "atomic_inc(&out[in[i] * 3]); // here", "out", 66, 22),
    "vector cast": Mistake(OOB, "((global int4*)out)[i] = 1; // here", "out", 64, 16),
    "vload past the end": Mistake(OOB, "out[i] = vload4(0, in + i).w; // here", "in", 64, 61),
    "pointer walk": Mistake(
        OOB,
        "global const int* p = in + i;\nwhile (*p != -1) // here\n p++;\nout[i] = p - in;",
        "in",
        64,
        0,
    ),
    "chosen buffer": Mistake(
        OOB,
        "global const int* p = i & 1 ? in : out;\nshared[l] = p[i + (i & 1)]; // here",
        "in",
        64,
        63,
    ),
    "unused read": Mistake(OOB, "int unused = in[i + 1]; // here\nout[i] = 0;", "in", 64, 63),
    "in a helper": Mistake(
        OOB,
        "put(out, i * 2);",
        "out",
        64,
        32,
        "void put(global int* p, int at) {\n p[at] = 1; // here\n}",
    ),
    "Local counts bytes": Mistake(OOB, "shared[l] = i; // here", "shared", 4, 4, local_bytes=16),
    "global id in local": Mistake(OOB, "shared[i] = i; // here", "shared", 16, 16),
    "tile too small": Mistake(
        OOB, f"local int tile[8];\ntile[l] = i; // here\n{BARRIER}out[i] = tile[0];", "tile", 8, 8
    ),
    "private by id": Mistake(
        OOB, "int own[4] = {0};\nown[l] = 1; // here\nout[i] = own[0];", "own", 4, 4
    ),
    "private, constant index": Mistake(
        OOB, "int own[4] = {0}, at = 4;\nown[at] = 1; // here\nout[i] = own[0];", "own", 4, 0
    ),
    "table by id": Mistake(
        OOB, "out[i] = table[i]; // here", "table", 3, 3, "constant int table[3] = {1, 2, 3};"
    ),
    "table, constant index": Mistake(
        OOB,
        "int at = 5;\nout[i] = table[at]; // here",
        "table",
        5,
        0,
        "constant int table[3] = {1, 2, 3};",
    ),
    "a scalar as an array": Mistake(
        OOB, "int one = i, *p = &one;\np[2] = 1; // here\nout[i] = one;", "one", 2, 0
    ),
    "None passed": Mistake("null", "out[i] = in[i]; // here", "in", 0, 0, has_input=False),
    "pointer left null": Mistake(
        "null", "global int* p = 0;\nif (i < 5) p = out + i;\n*p = 1; // here", None, None, 5
    ),
    "misaligned vector": Mistake(
        "misaligned",
        "if (i < 8)\n shared[l] = (*(global const int4*)(in + i)).x; // here",
        "in",
        1,
        1,
    ),
}
OTHERS = {
    "no barrier": Mistake(
        "race", "shared[l] = i; // here\nout[i] = shared[15 - l]; // here", "shared"
    ),
    "no barrier in a reduction": Mistake(
        "race",
        f"shared[l] = i;\n{BARRIER}for (int s = 8; s; s /= 2)\n if (l < s) shared[l] += shared[l "
        "+ s]; // here\nout[i] = 0;",
        "shared",
    ),
    "no second barrier": Mistake(
        "race",
        "for (int t = 0; t < 2; t++) "
        f"{{\n shared[l] = i + t; // here\n{BARRIER} out[i] = shared[15 - l]; // here\n}}",
        "shared",
    ),
    "scan in place": Mistake(
        "race", f"shared[l] = i;\n{BARRIER}if (l) shared[l] += shared[l - 1]; // here", "shared"
    ),
    "sum without atomics": Mistake("race", "out[0] += in[i]; // here", "out", 0),
    "histogram without atomics": Mistake("race", "out[in[i] % 4]++; // here", "out"),
    "stencil in place": Mistake("race", "if (i) out[i] = out[i - 1] + 1; // here", "out"),
    "every group writes slot 0": Mistake("race", "if (l == 0) out[0] = i; // here", "out", 0),
    "barrier between groups": Mistake(
        "race",
        "out[i] = i; // here\nbarrier(CLK_GLOBAL_MEM_FENCE);\nshared[l] = out[63 - i]; // here",
        "out",
    ),
    "wrong fence": Mistake(
        "race", f"out[i] = i; // here\n{BARRIER}shared[l] = out[i ^ 1]; // here", "out"
    ),
    "reset beside atomics": Mistake(
        "race", "if (i == 0) out[0] = 0; // here\natomic_inc(out); // here", "out", 0
    ),
    "barrier in a branch": Mistake(
        "barrier", "if (l < 8)\n barrier(CLK_LOCAL_MEM_FENCE); // here\nout[i] = 0;", None, None, 0
    ),
    "return before a barrier": Mistake(
        "barrier",
        "if (i >= n - 3) return;\nbarrier(CLK_LOCAL_MEM_FENCE); // here\nout[i] = 0;",
        None,
        None,
        48,
    ),
    "barrier in an uneven loop": Mistake(
        "barrier",
        "for (int j = l; j < 20; j += 16)\n barrier(CLK_LOCAL_MEM_FENCE); // here\nout[i] = 0;",
        None,
        None,
        0,
    ),
    "a barrier in each arm": Mistake(
        "barrier",
        "if (l & 1) {\n out[i] = 1; barrier(CLK_LOCAL_MEM_FENCE); // here\n} else {\n "
        "barrier(CLK_LOCAL_MEM_FENCE); out[i] = 2; // here\n}",
    ),
    "sum not zeroed": Mistake(
        "uninitialized", "shared[l] += in[i]; // here\nout[i] = shared[l];", "shared", 0, 0
    ),
    "bins not zeroed": Mistake(
        "uninitialized",
        f"atomic_inc(&shared[l]); // here\n{BARRIER}out[i] = shared[l];",
        "shared",
        0,
        0,
    ),
    "guarded fill": Mistake(
        "uninitialized",
        f"if (i < n - 2) shared[l] = i;\n{BARRIER}out[i] = shared[15 - l]; // here",
        "shared",
        15,
        48,
    ),
}

UNSET, PAIR = "uninitialized", "typedef struct { char c; int v; } Pair;"
COPY = "async_work_group_copy(shared, in, 16, 0)"
VALUES = {
    "private sum not zeroed": Mistake(
        UNSET,
        "int s;\nfor (int j = 0; j < 4; j++)\n s += in[j]; // here\nout[i] = s;",
        "s",
        None,
        0,
    ),
    "set on one path": Mistake(
        UNSET, "int s;\nif (i < 9) s = 1;\nout[i] = s; // here", "s", None, 9
    ),
    "maximum not started": Mistake(
        UNSET, "int m;\nif (in[i] > m) // here\n m = in[i];\nout[i] = 0;", "m", None, 0
    ),
    "counter not started": Mistake(
        UNSET, "for (int j; j < 2; j++) // here\n out[i] = 1;", "j", None, 0
    ),
    "unset index": Mistake(
        UNSET, "int at;\nif (i) at = i;\nout[i] = in[at]; // here", "at", None, 0
    ),
    "unset switch": Mistake(
        UNSET, "int m;\nswitch (m) { // here\n case 1: out[i] = 1; }", "m", None, 0
    ),
    "declared in the loop": Mistake(
        UNSET,
        "for (int j = 0; j < 2; j++) {\n int s;\n if (!j) s = 0;\n out[i] = s; // here\n}",
        "s",
        None,
        0,
    ),
    "accumulators not zeroed": Mistake(
        UNSET, "int a[4];\na[l % 4] += i; // here\nout[i] = a[l % 4];", "a", 0, 0
    ),
    "array half filled": Mistake(
        UNSET,
        "int a[8];\nfor (int j = 0; j < 4; j++) a[j] = j;\nout[i] = a[l % 8]; // here",
        "a",
        4,
        4,
    ),
    "lane forgotten": Mistake(
        UNSET, "int4 v;\nv.x = 1; v.yz = 2;\nout[i] = v.x + v.w; // here", "v", None, 0
    ),
    "member forgotten": Mistake(
        UNSET, "Pair p;\np.c = 1;\nPair q = p; // here\nout[i] = q.v;", "p", None, 0, PAIR
    ),
    "member forgotten in a result": Mistake(
        UNSET,
        "Pair p;\np.v = 1;\nif (i < 32) ((global Pair*)out)[i] = p; // here",
        "p",
        None,
        0,
        PAIR,
    ),
    "helper sets it at times": Mistake(
        UNSET,
        "int s;\nfind(i, &s);\nout[i] = s; // here",
        "s",
        None,
        3,
        "void find(int i, int* found) { if (i < 3) *found = i; }",
    ),
    "unset argument": Mistake(
        UNSET,
        "int s;\nout[i] = twice(s); // here",
        "s",
        None,
        0,
        "int twice(int a) { return 2 * a; }",
    ),
    "unset through local memory": Mistake(
        UNSET,
        f"int s;\nif (l) s = 1;\nshared[l] = s; // here\n{BARRIER}out[i] = shared[15 - l];",
        "s",
        None,
        15,
    ),
    "unset through a built-in": Mistake(UNSET, "float f;\nout[i] = exp(f); // here", "f", None, 0),
    "unset in an atomic": Mistake(UNSET, "int s;\natomic_add(out, s); // here", "s", None, 0),
    "halo not loaded": Mistake(
        UNSET,
        f"local int t[18];\nt[l + 1] = in[i];\n{BARRIER}out[i] = t[l + 1] + t[l + 2]; // here",
        "t",
        17,
        15,
    ),
    "mean of nothing": Mistake("division", "out[i] = n / in[i]; // here", None, None, 0),
    "remainder by a difference": Mistake(
        "division", "int r = i % (l - 5); // here\nif (r) out[i] = 1;", None, None, 5
    ),
    "quotient as an index": Mistake(
        "division", "out[i] = in[7 / (n - 64)]; // here", None, None, 0
    ),
    "divisor left at zero": Mistake(
        "division", "int count = 0;\nout[i] = i / count; // here", None, None, 0
    ),
    "past a row": Mistake(OOB, "local int t[4][8];\nif (i < 16) t[0][l] = i; // here", "t", 8, 8),
    "past a row, by a constant": Mistake(
        OOB, "local int t[4][16];\nif (!l) t[0][17] = i; // here", "t", 17, 0
    ),
    "before a row": Mistake(
        OOB, "int t[4][4] = {{0}};\nout[i] = t[1][l % 4 - 1]; // here", "t", -1, 0
    ),
    "past a member": Mistake(
        OOB,
        "struct { int a[2]; int b; } s = {{1, 2}, 3};\nout[i] = s.a[l % 3]; // here",
        "s",
        2,
        2,
    ),
    "past a member of a buffer": Mistake(
        OOB,
        "out[i] = ((global const Row*)in)->a[l % 3]; // here",
        "in",
        2,
        2,
        "typedef struct { int a[2]; int b; } Row;",
    ),
    "returns its own variable": Mistake(
        OOB,
        "int* p = twice(i);\nout[i] = *p; // here",
        "own",
        None,
        0,
        "int* twice(int a) { int own = 2 * a, *p = &own; return p; }",
    ),
    "hands out its own array": Mistake(
        OOB,
        "int* p;\nfill(&p, i);\nout[i] = p[1]; // here",
        "own",
        None,
        0,
        "void fill(int** p, int a) { int own[2] = {a, a}; *p = own; }",
    ),
    "copy never waited for": Mistake("race", f"{COPY}; // here\n{BARRIER}out[i] = shared[l];"),
    "one of two copies waited for": Mistake(
        "race",
        f"local int t[16];\nevent_t a = async_work_group_copy(t, in, 16, 0);\nevent_t b = {COPY}; "
        "// here\nwait_group_events(1, &a);\nout[i] = t[l];",
    ),
}

CORRECT = {
    "barrier": f"shared[l] = i;\n{BARRIER}out[i] = shared[15 - l];",
    "reduction": f"shared[l] = in[i];\nfor (int s = 8; s; s /= 2) {{ {BARRIER} if (l < s) "
    f"shared[l] += shared[l + s]; }}\nif (!l) out[i] = shared[0];",
    "atomics": f"if (!l) shared[0] = 0;\n{BARRIER}atomic_add(shared, "
    f"in[i]);\n{BARRIER}atomic_add(out, shared[0]);",
    "the same value": f"out[0] = 1; shared[0] = n;\n{BARRIER}if (i) out[i] = shared[0];",
    "global fence": "out[i] = i; barrier(CLK_GLOBAL_MEM_FENCE); int v = out[i ^ 1]; "
    "barrier(CLK_GLOBAL_MEM_FENCE); out[i] = v;",
    "neighbouring bytes": "((global char*)out)[i] = i;",
    "neighbouring lanes": "global int2* p = (global int2*)out + i / 2; if (i & 1) (*p).y += i; "
    "else (*p).x += i;",
    "compare-exchange loop": "volatile global int* p = out; int old; do old = *p; while "
    "(atomic_cmpxchg(p, old, old + 1) != old);",
    "a group that returns": f"if (get_group_id(0) == 1) return;\n{BARRIER}out[i] = 1;",
    "padding in a copy": "struct S { char c; int v; }; local struct S s[16]; s[l].c = 1; "
    f"s[l].v = i;\n{BARRIER}struct S own = s[15 - l]; out[i] = own.c + own.v;",
    "padding stored": "struct S { char c; int v; } p; p.c = 1; p.v = i; local struct S s[16]; "
    f"s[l].c = 2; s[l].v = i;\n{BARRIER}if (i < 32) ((global struct S*)out)[i] = i & 1 ? p : s[15 - l];"
    "if (i < 32) out[2 * i] = ((global struct S*)out)[i].c;",
    "a small member of a union": "union U { char c; int v; } u; u.c = 1; "
    "((global union U*)out)[i] = u; out[i] = ((global union U*)out)[i].c;",
    "three lanes of four": "int3 v[2]; v[0].x = 1; v[0].y = 2; v[0].z = 3; "
    "if (i < 16) { ((global int3*)out)[i] = v[0]; out[4 * i + 3] = 0; }",
    "read and discarded": f"if (l < 8) shared[l] = i;\n{BARRIER}int v = shared[l] * 2; "
    "out[i] = l < 8 ? v : 0;",
    "masked by a select": "int v; if (l < 8) v = i; out[i] = select(0, v, l < 8);",
    "masked by an and": "int v; if (l < 8) v = i; if ((l < 8) & (v > 2)) out[i] = 1;",
    "set under the same condition": "int v; if (l & 1) v = i; if (l & 1) out[i] = v;",
    "a quotient that is dropped": "int q = n / in[i]; out[i] = in[i] ? q : 0;",
    "set by a built-in": "float c, s = sincos((float)i, &c); out[i] = s + c;",
    "set by vstore": "int a[4]; vstore4((int4)(i), 0, a); out[i] = a[l % 4];",
    "the end of a row": "int t[2][4] = {{0}}, s = 0; for (int* p = t[0]; p != &t[0][4]; p++) "
    "s += *p; out[i] = s + (&t[0][0])[l % 8];",
    "an array of any length": "struct S { int count; int items[1]; }; "
    "out[i] = ((global const struct S*)in)->items[l];",
    "a jump past a declaration": "if (n) goto on; int a[2]; on: a[1] = i; out[i] = a[1];",
    "copies in a chain": f"local int t[16]; event_t e = {COPY}; async_work_group_copy(t, in, 16, e);"
    "wait_group_events(1, &e); out[i] = t[l] + shared[15 - l];",
    "two events": f"local int t[16]; event_t e[2]; e[0] = {COPY}; e[1] = async_work_group_copy(t, "
    "in, 16, 0); wait_group_events(2, e); out[i] = t[l] + shared[15 - l];",
    "one past the end": "int s = 0; for (global const int* p = in; p != in + n; p++) s += *p; "
    "out[i] = s;",
}
