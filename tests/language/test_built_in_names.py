"""Every built-in of OpenCL C 1.2 compiles in each of its overload families.

The names and families are those of "Built-in Functions" in Khronos's OpenCL C specification.
In a family, T is the type, and S its scalar. I is int, N the signed and U the unsigned integer of
T's size, all with T's width. M is U with another width. A star points to the type before it.
printf, conversions and reinterpretations have tests of their own.
"""

import itertools

import pytest
from language_tools import ENABLE_HALF, FLOATS, INTEGERS, TYPES, WIDTHS, integer_like, vector

import clnb

FAST = "cos exp exp2 exp10 log log2 log10 recip rsqrt sin sqrt tan"
OF_FLOATS = {
    "T": """acos acosh acospi asin asinh asinpi atan atanh atanpi cbrt ceil cos cosh cospi erfc erf
        exp exp2 exp10 expm1 fabs floor ilogb lgamma log log2 log10 log1p logb rint round rsqrt sin
        sinh sinpi sqrt tan tanh tanpi tgamma trunc degrees radians sign isfinite isinf isnan
        isnormal signbit""",
    "T T": """atan2 atan2pi copysign fdim fmax fmin fmod hypot maxmag minmag nextafter pow powr
        remainder max min step isequal isnotequal isgreater isgreaterequal isless islessequal
        islessgreater isordered isunordered""",
    "T T T": "fma mad clamp mix smoothstep bitselect",
    **{"T S": "fmax fmin max min", "T S S": "clamp", "T T S": "mix", "S T": "step"},
    **{"S S T": "smoothstep", "T I": "ldexp pown rootn", "T int": "ldexp", "U": "nan"},
    **{"T T*": "fract modf sincos", "T I*": "frexp lgamma_r", "T T I*": "remquo"},
    **{"T T N": "select", "T T U": "select"},
}
OF_INTEGERS = {
    "T": "abs clz popcount",
    "T T": "abs_diff add_sat hadd rhadd max min mul_hi rotate sub_sat",
    "T T T": "clamp mad_hi mad_sat bitselect",
    **{"T S": "max min", "T S S": "clamp", "T T N": "select", "T T U": "select"},
}
OF_FLOAT = {
    "T": " ".join(f"{kind}_{name}" for kind in ("half", "native") for name in FAST.split()),
    "T T": "half_divide half_powr native_divide native_powr",
}
# The sizes of each type's coordinates, and the queries that only some types answer.
IMAGES = {
    "image1d_t": (1, ""),
    "image1d_buffer_t": (1, ""),
    "image1d_array_t": (2, "array_size"),
    "image2d_t": (2, "height dim"),
    "image2d_array_t": (4, "height dim array_size"),
    "image3d_t": (4, "height depth dim"),
}


def families(scalar, width):
    yield OF_FLOATS if scalar in FLOATS else OF_INTEGERS
    if scalar == "float":
        yield OF_FLOAT
    if scalar in FLOATS and width <= 4:
        yield {"T": "length normalize", "T T": "dot distance" + " cross" * (width > 2)}
    if scalar == "float" and width <= 4:
        yield {"T": "fast_length fast_normalize", "T T": "fast_distance"}
    if scalar in ("int", "uint"):
        yield {"T T": "mul24", "T T T": "mad24"}
    if scalar in INTEGERS and "long" not in scalar:
        yield {"T U": "upsample"}
    if scalar in INTEGERS and scalar[0] != "u":
        yield {"T": "any all"}
    if width not in (1, 3):
        yield {"T U": "shuffle", "T T U": "shuffle2", "T M": "shuffle", "T T M": "shuffle2"}


def calls(scalar, width):
    types = {"T": scalar, "I": "int", "N": integer_like(scalar), "U": integer_like(scalar, False)}
    types = {letter: vector(each, width) for letter, each in types.items()}
    types |= {
        "S": scalar,
        "int": "int",
        "M": vector(integer_like(scalar, False), width % 16 * 2 or 2),
    }
    for family in families(scalar, width):
        for signature, names in family.items():
            spaces = ("global", "local", "private") if "*" in signature else ("global",)
            for name, space in itertools.product(names.split(), spaces):
                arguments = (
                    f"({space} {types[each[:-1]]} *){space}s"
                    if "*" in each
                    else f"*(global {types[each]} *)globals"
                    for each in signature.split()
                )
                yield f"{name}({', '.join(arguments)})"


def kernel(name, statements):
    return f"""kernel void {name}(global long16 *globals) {{
        local long16 locals[1];
        long16 privates[1];
        {";".join(statements)};
    }}"""


@pytest.mark.parametrize("scalar", TYPES)
def test_functions_of_values(scalar):
    kernels = [kernel(f"width_{width}", calls(scalar, width)) for width in WIDTHS]
    program = clnb.compile(ENABLE_HALF + "\n".join(kernels), "-Werror -Wno-unused-value")
    assert program.llvm_ir.count(" call ") >= sum(len([*calls(scalar, n)]) for n in WIDTHS)


@pytest.mark.parametrize("standard", ["CL1.1", "CL1.2", "CL2.0", "CL3.0"])
def test_functions_of_memory_and_work_items(standard):
    statements = [
        f"*globals += (int)get_{name}(globals->x)"
        for name in ("global_size", "global_id", "local_size", "local_id", "num_groups", "group_id")
    ]
    statements += ["*globals += (int)(get_global_offset(1) + get_work_dim() + vec_step(float3))"]
    statements += [f"{name}(CLK_LOCAL_MEM_FENCE)" for name in ("barrier", "mem_fence")]
    statements += [f"{name}_mem_fence(CLK_GLOBAL_MEM_FENCE)" for name in ("read", "write")]
    halves = [*(f"_half{vector('', n)}" for n in WIDTHS), *(f"a_half{n}" for n in WIDTHS[1:])]
    for space in ("global", "local", "private"):
        statements += [f"fract(1.0f, ({space} float *){space}s)"]
        statements += [f"remquo(1.0f, 2.0f, ({space} int *){space}s)"]
        for form in halves:
            pointer = f"0, ({space} half *){space}s"
            statements += [
                f"vstore{form}{mode}(vload{form}({pointer}), {pointer})"
                for mode in (("", "_rte", "_rtz", "_rtp", "_rtn") if space == "global" else ("",))
            ]
    statements += [f"vload{form}(0, (constant half *)table)" for form in halves]
    source = "constant long16 table[1] = {0};" + kernel("k", statements)
    assert clnb.compile(source, f"-cl-std={standard} -Werror -Wno-unused-value").spirv


@pytest.mark.parametrize("scalar", TYPES)
def test_loads_stores_and_copies(scalar):
    statements = []
    for width in WIDTHS:
        far, near = (
            f"({space} {vector(scalar, width)} *){space}s" for space in ("global", "local")
        )
        statements += [f"prefetch({far}, 1)"]
        for ends in (f"{far}, {near}", f"{near}, {far}"):
            statements += [f"event = async_work_group_copy({ends}, 1, 0)"]
            statements += [f"event = async_work_group_strided_copy({ends}, 1, 2, event)"]
    writable = [f"({space} {scalar} *){space}s" for space in ("global", "local", "private")]
    places = [f"(constant {scalar} *)table", *writable, writable[0]]
    statements += [
        f"vstore{width}(vload{width}(0, {source}), 0, {target})"
        for width in WIDTHS[1:]
        for source, target in itertools.pairwise(places)
    ]
    body = ["event_t event", *statements, "wait_group_events(1, &event)"]
    source = ENABLE_HALF + "constant long16 table[1] = {0};" + kernel("k", body)
    assert clnb.compile(source, "-Werror").spirv


@pytest.mark.parametrize("space", ["global", "local"])
@pytest.mark.parametrize("prefix", ["atomic", "atom"])
def test_atomics(prefix, space):
    operands = dict.fromkeys(("add", "sub", "xchg", "min", "max", "and", "or", "xor"), ", 1")
    operands |= {"inc": "", "dec": "", "cmpxchg": ", 1, 2"}
    statements = [
        f"{prefix}_{name}((volatile {space} {scalar} *){space}s{rest})"
        for name, rest in operands.items()
        for scalar in ("int", "uint")
    ]
    statements += [f"atomic_xchg((volatile {space} float *){space}s, 1.0f)"]
    assert clnb.compile(kernel("k", statements), "-Werror").spirv


@pytest.mark.parametrize("image", IMAGES)
def test_functions_of_images(image):
    size, queries = IMAGES[image]
    index, place = (f"({vector(scalar, size)})0" for scalar in ("int", "float"))
    reads = [index, *(f"how, {at}" for at in (index, place) if "buffer" not in image)]
    asked = [
        f"get_image_{query}({name})"
        for query in f"width channel_data_type channel_order {queries}".split()
        for name in ("source", "target")
    ]
    kernels = [
        f"kernel void k{texel}(read_only {image} source, sampler_t how, write_only {image} target) {{"
        + "".join(
            f"write_image{texel}(target, {index}, read_image{texel}(source, {at}));" for at in reads
        )
        + ";".join(asked)
        + ";}"
        for texel in ("f", "h", "i", "ui")
    ]
    assert clnb.compile(ENABLE_HALF + "\n".join(kernels), "-Werror -Wno-unused-value").spirv


@pytest.mark.parametrize("scalar", ["int", "float"])
def test_no_built_in_is_hidden_by_a_function_of_its_name(scalar):
    statements = [each for each in calls(scalar, 4) if not each.startswith(("half", "native"))]
    names = sorted({each.partition("(")[0] for each in statements})
    own = "".join(f"void {name}(int a, int b, int c, int d) {{}}\n" for name in names)
    assert not clnb.compile(own + kernel("k", statements), "-Wno-unused-value").log
