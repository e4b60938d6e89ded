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
    "one past the end": "int s = 0; for (global const int* p = in; p != in + n; p++) s += *p; "
    "out[i] = s;",
}
