"""Each kind of change to an interface, and whether it breaks a host."""

import pytest

import clnb

SOURCE = """
typedef struct { float mass; float charge; } Body;
typedef struct { int first; int last; } Span;
constant int table[] = {1, 2, 3};
constant sampler_t edge = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
kernel void k(global Body* bodies, global const float* bias, global float* out, Span span, int n,
              local float* tile, read_only image2d_t image) {
    int i = get_global_id(0);
    tile[i] = bodies[i].mass * bodies[i].charge + read_imagef(image, edge, (int2)i).x;
    out[i] = tile[n > 0] + bias[i] + span.first + 2 * span.last + table[i % 3];
}
kernel void other(global int* x) { *x = 1; }
"""
IN_BUFFER = "-module-constants-in-storage-buffer"


def edited(before, after, options=""):
    assert before in SOURCE
    return clnb.compile(SOURCE.replace(before, after), options)


@pytest.mark.parametrize(
    ("before", "after", "argument", "words"),
    [
        ("float mass; float charge;", "float charge; float mass;", "bodies", "offset 0 to 4"),
        ("int first; int last;", "int last; int first;", "span", "offset 0 to 4"),
        ("float charge;", "float charge; int id;", "bodies", "12 bytes, and had 8"),
        ("int n,", "float n,", "n", "float, and was int"),
        ("int n,", "uint n,", "n", "uint, and was int"),
        ("const float* bias", "const short* bias", "bias", "short, and was float"),
        ("+ bias[i]", "", "out", "binding 2 to set 1, binding 1"),
        ("Span span, int n", "int n, Span span", "n", "at 8 to push constant at 0"),
        ("local float* tile", "local long* tile", "tile", "long, and was float"),
        ("read_imagef(", "read_imagei(", "image", "int, and were float"),
        ("CLK_FILTER_NEAREST", "CLK_FILTER_LINEAR", None, "must now give the sampler"),
        ("kernel void k", "__attribute__((reqd_work_group_size(8, 1, 1))) kernel void k", None, "size is (8, 1, 1)"),
        ("void other", "void another", None, "gone"),
        ("2 * span.last", "0.1 * span.last", None, "shaderFloat64"),
        ("2 * span.last", "get_work_dim() * span.last", None, "work_dim is new"),
        ("*x = 1;", 'printf("%d", *x = 1);', None, "must now give the printf buffer"),
        ("*x = 1;", "local int a[5000]; a[*x] = 1; *x = a[x[1]];", None, "20,000 bytes"),
    ],
)  # fmt: skip
def test_what_breaks(before, after, argument, words):
    changes = clnb.diff(clnb.compile(SOURCE), edited(before, after))
    assert changes.breaks
    assert any(r.breaks and r.argument == argument and words in r.change for r in changes), changes


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ("bias", "offset", "It was called 'bias'."),
        ("charge", "spin", "The field 'spin' was called 'charge'."),
        ("Span", "Range", "Its type is called Range, and was called Span."),
        (
            "*x = 1; }",
            "*x = 1; } kernel void more(global int* x) { *x = 2; }",
            "The kernel is new.",
        ),
        ("global int* x", "global int* x, global int* spare", "does not use it"),
        ("2 * span.last", "3 * span.last", None),
        ("{1, 2, 3}", "{3, 2, 1}", None),
        ("global Body*", "global const Body* restrict", None),
    ],
)
def test_what_does_not(before, after, words):
    changes = clnb.diff(clnb.compile(SOURCE), edited(before, after))
    assert not changes.breaks, changes
    assert [words in row.change for row in changes] == ([True] if words else [])


def test_tables_that_the_host_fills_are_part_of_the_interface():
    old, new = clnb.compile(SOURCE, IN_BUFFER), edited("{1, 2, 3}", "{3, 2, 1}", IN_BUFFER)
    assert clnb.diff(old, new).breaks


def module_of(program, folder):
    (folder / "k.spv").write_bytes(program.spirv)
    return clnb.load(folder / "k.spv")


@pytest.mark.parametrize(
    "flags", ["", "-cl-kernel-arg-info", f"-pod-ubo {IN_BUFFER} -cl-std=CL2.0"]
)
def test_a_module_agrees_with_its_source_and_says_what_it_cannot_tell(tmp_path, flags):
    program = clnb.compile(SOURCE, flags)
    module = module_of(program, tmp_path)
    for changes in (clnb.diff(module, program), clnb.diff(program, module)):
        assert not changes.breaks, changes
        unknown = {row.argument for row in changes if "could not be compared" in row.change}
        assert unknown >= {"bodies", "span"}
    assert clnb.diff(module, edited("int last;", "int last; int step;", flags)).breaks
    assert clnb.diff(module, edited("+ bias[i]", "", flags)).breaks != ("arg-info" in flags)


def test_the_notebook_s_form_has_both_maps_and_keeps_names_as_text():
    source = 'define spir_kernel void @k(ptr addrspace(1) %"{}") {{\n store i32 1, ptr addrspace(1) %"{}"\n ret void\n}}'
    old, new = (clnb.compile(source.format(n, n), language="llvm") for n in ("x", "<img src=x>"))
    page = clnb.diff(old, new)._repr_html_()
    assert page.count("storage buffer, set 0, binding 0") == 2
    assert "&lt;img src=x&gt;" in page and "<img" not in page


def test_it_takes_programs_or_their_kernels():
    old, new = clnb.compile(SOURCE), edited("+ bias[i]", "")
    assert clnb.diff(old.other, new.other) == clnb.diff(old, new) != ()
    with pytest.raises(clnb.ArgumentError, match="got a str for new"):
        clnb.diff(clnb.compile(SOURCE), SOURCE)


def test_an_array_s_axes_are_named_in_the_source_s_order():
    source = "typedef struct { float m[%d][%d]; } S; kernel void k(global S* s) { s->m[0][0] = 1; }"
    (row,) = clnb.diff(clnb.compile(source % (2, 3)), clnb.compile(source % (3, 2)))
    assert row.change == "The field 'm' is float[3][2], and was float[2][3]."
