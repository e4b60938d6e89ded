"""Long chains and deep nests. The software device ignores conditions nested over 80 deep."""

import numpy as np
import pytest

import clnb

COUNT = 120
STEPS = range(COUNT)


def chain(text):
    return "\n".join(text.replace("#", str(step)) for step in STEPS)


# Each adds up in[0] to in[id], leaving by a way of that work-item's own.
BODIES = {
    "returns": chain("sum += in[#]; if (in[#] == last) { out[id] = sum; return; }"),
    "returns from a helper": "sum = helper(in, last);",
    "else if": chain("if (sum += in[#], in[#] == last) out[id] = 0; else") + ";",
    "gotos to one label": chain("sum += in[#]; if (in[#] == last) goto done;") + "done:;",
    "gotos to many labels": chain("if (in[#] == last) goto add#;")
    + "".join(f"add{step}: sum += in[{step}];" for step in reversed(STEPS)),
    "nested ifs": chain("if (in[#] <= last) { sum += in[#];") + chain("out[id] = #; }"),
    "breaks": "while (in[sum & 1]) {"
    + chain("sum += in[#]; if (in[#] == last) { out[id] = #; break; }")
    + "}",
    "continues": "for (int turn = 0; turn < in[0]; turn++) {"
    + chain("sum += in[#]; if (in[#] == last) { out[id] = #; continue; }")
    + "}",
    "returns in a loop": "while (in[sum & 1]) {"
    + chain("sum += in[#]; if (in[#] == last) { out[id] = sum; return; }")
    + "}",
    "cases that fall through": "switch (id) {"
    + "".join(f"case {step}: sum += in[{step}];" for step in reversed(STEPS))
    + "}",
    "cases": "switch (id) {" + chain("case #: sum = in[#] * (in[#] + 1) / 2; break;") + "}",
    "a loop to unroll": f"#pragma unroll\nfor (int i = 0; i < {COUNT}; i++)"
    + "{ sum += in[i]; if (in[i] == last) break; }",
    "a loop to unroll with continue": f"#pragma unroll\nfor (int i = 0; i < {COUNT}; i++)"
    + "{ if (in[i] > last) continue; sum += in[i]; }",
    "a loop to unroll with return": f"#pragma unroll\nfor (int i = 0; i < {COUNT}; i++)"
    + "{ sum += in[i]; if (in[i] == last) { out[id] = sum; return; } }",
    "short loops": "int n = 0;"
    + "for (int i = 0; i < 30 && in[n] <= last; i++) for (int j = 0; j < 4 && in[n] <= last; j++)"
    + f"{{ sum += in[n]; n = min(n + 1, {COUNT - 1}); }}",
    "and": chain("(sum += in[#]) && in[#] != last &&") + "1;",
    "nested loops": chain("for (int i = 0; i < in[0] && in[#] <= last; i++) { sum += in[#];")
    + "}" * COUNT,
}
HELPER = chain("sum += in[#]; if (in[#] == last) return sum;")


@pytest.mark.parametrize("shape", BODIES)
def test_each_work_item_leaves_by_its_own_way(shape):
    kernel = clnb.compile(f"""
        int helper(global const int *in, int last) {{ int sum = 0; {HELPER} return 0; }}
        kernel void run(global int *out, global const int *in) {{
            int id = get_global_id(0), last = in[id], sum = 0;
            {BODIES[shape]}
            out[id] = sum;
        }}""").run
    numbers, out = np.arange(1, COUNT + 1, dtype=np.int32), np.zeros(COUNT, np.int32)
    kernel(out, numbers)
    np.testing.assert_array_equal(out, numbers.cumsum())


def test_a_barrier_in_too_many_loops_is_refused():
    loops = chain("for (int i = 0; i < p[#]; i++)")
    program = clnb.compile(f"kernel void f(global int *p) {{ {loops} barrier(1); }}")
    with pytest.raises(clnb.CompileError, match="nests more than 64 levels"):
        program.f(np.zeros(COUNT, np.int32), global_size=1)
