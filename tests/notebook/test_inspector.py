"""The inspector's data and traits, without a browser."""

import json

import ipywidgets
import pytest
import traitlets
from notebook_tools import BLEND, MANDELBROT, SAXPY, Page

import clnb
from clnb.notebook.views.code.passes import diff
from clnb.notebook.views.page import as_text, standalone_page
from clnb.notebook.views.report import TITLES


@pytest.fixture(scope="module")
def program():
    return clnb.compile(BLEND + SAXPY)


@pytest.fixture(autouse=True)
def close_widgets():
    yield
    ipywidgets.Widget.close_all()


def data_of(subject, view, **traits):
    inspector = clnb.inspect(subject, view)
    for name, value in traits.items():
        setattr(inspector, name, value)
    return inspector._page["data"]


def segments(strip):
    return [(each["label"], each["offset"], each["size"]) for each in strip["segments"]]


def test_arguments_show_typedefs_images_and_disuse(program):
    rows = {row["name"]: row for row in data_of(program, "arguments")[0]["rows"]}
    assert list(rows) == ["out", "photo", "row", "spare", "mode", "tint", "width"]
    assert (rows["tint"]["type"], rows["tint"]["base_type"]) == ("colour", "float3")
    assert rows["photo"]["remark"] == "2D, sampled, float"
    assert rows["spare"]["remark"] == "unused"


def test_the_byte_strip_has_nested_fields_and_all_padding():
    source = """typedef struct { char tag; float3 at; } Point;
    typedef union { int i; char c; } Either;
    kernel void k(short n, Point p, Either e, global float* y) { *y = n + p.at.x + e.i; }"""
    (strip,) = data_of(clnb.compile(source), "arguments")[0]["strips"]
    assert segments(strip) == [
        *(("n", 0, 2), (None, 2, 14), ("p.tag", 16, 1), (None, 17, 15)),
        *(("p.at", 32, 12), (None, 44, 4), ("e", 48, 4), (None, 52, 12)),
    ]


def test_the_byte_strip_has_the_hosts_push_constants():
    (strip,) = data_of(clnb.compile(SAXPY, "-global-offset-push-constant"), "arguments")[0][
        "strips"
    ]
    assert segments(strip) == [("global_offset", 0, 12), (None, 12, 4), ("a", 16, 4)]


def test_the_map_says_why_and_counts_against_the_limits():
    source = """kernel void k(float16 a, float16 b, float4 c, global float* y) {
        local float shared[10];
        shared[get_local_id(0)] = a.s0 + b.s0 + c.x;
        barrier(CLK_LOCAL_MEM_FENCE);
        printf("%f", *y = shared[1]);
    }"""
    program = clnb.compile(source)
    data = data_of(program, "descriptors")
    why = {entry["name"]: entry["why"] for entry in data["entries"]}
    assert why["a"].endswith("over the limit of 128, so they are in a uniform buffer.")
    assert "a set of its own" in why["printf"]
    assert data["csv"] == program.descriptor_map.to_csv()
    assert [meter["used"] for meter in data["meters"][0]] == [2, 2, 1, 0, 40]
    assert data["meters"][0][0]["limit"] == clnb.devices()[0].limits.descriptor_sets


def test_code_links_no_lines_of_ir_that_has_its_own_debug_information():
    program = clnb.compile(clnb.compile(SAXPY).llvm_ir, language="llvm")
    data = data_of(program, "code", kernel="saxpy")
    assert not data["is_linked"]
    for pane in data["panes"][1:]:
        assert {tuple(origin) for _, origin in pane["lines"]} == {()}


def test_code_links_each_line_to_the_source():
    source = f"""{MANDELBROT}float twice(float v) {{
        return v * 2;
    }}
    kernel void second(global float* out) {{
        *out = twice(*out);
    }}"""
    first = MANDELBROT.count("\n") + 1
    _, llvm, spirv = data_of(clnb.compile(source), "code", kernel="second")["panes"]

    def origin(pane, word):
        (found,) = (origin for text, origin in pane["lines"] if word in text)
        return found

    assert origin(llvm, "fmul") == origin(spirv, "OpFMul") == [first + 1, first + 4]
    assert origin(llvm, "store") == origin(spirv, "OpStore") == [first + 4]
    assert origin(spirv, "OpDecorate %out Binding") == []
    assert "mandelbrot" not in str(llvm["lines"] + spirv["lines"])


def test_a_diff_ignores_renumbering():
    before = ["%0 = load @a", "%1 = fneg %0", "store %1"]
    after = ["%0 = read @n", "%1 = load @a", "%2 = fneg %1", "store %2"]
    assert [line for line in diff(before, after) if line[0] in "+-"] == [("+", "%0 = read @n")]


@pytest.mark.parametrize(
    ("switches", "flag", "moved"),
    [
        ({"by_value": "uniform_buffer"}, "-pod-ubo", {"mode", "tint", "width", "a"}),
        ({"distinct_sets": True}, "-distinct-kernel-descriptor-sets", {"x", "y"}),
    ],
)
def test_what_if_marks_what_moves_and_changes_nothing(program, switches, flag, moved):
    before = program.descriptor_map.to_csv()
    data = data_of(program, "what_if", what_if=switches)
    assert data["flags"] == [flag]
    assert {row["name"] for row in data["rows"] if row["moved"]} == moved
    assert program.descriptor_map.to_csv() == before


def test_what_if_can_take_back_the_programs_own_flag():
    data = data_of(clnb.compile(SAXPY, "-pod-ubo"), "what_if", what_if={"by_value": "automatic"})
    assert [row["after"] for row in data["rows"] if row["moved"]] == [["push constant", "offset 0"]]


def test_what_if_explains_switches_that_cannot_go_together(program):
    data = data_of(program, "what_if", what_if={"cluster": False, "by_value": "push_constants"})
    assert "needs clustering" in data["problem"]


def test_inspectors_of_one_program_share_their_selection(program):
    whole, remap = clnb.inspect(program), program.blend.remap.widget()
    stranger, seen = clnb.inspect(clnb.compile(SAXPY)), []
    remap.observe(lambda change: seen.append(change.new), "selection")
    whole.selection = ("saxpy", "x")
    assert (whole.kernel, remap.kernel, stranger.selection) == ("saxpy", "blend", None)
    assert program.storage_classes.widget().selection == ("saxpy", "x")
    whole.selection = None
    assert seen == [("saxpy", "x"), None]


@pytest.mark.parametrize(
    ("name", "value"),
    [("view", "ast"), ("kernel", "k"), ("selection", ("blend", "y")), ("what_if", {"cluster": 7})],
)
def test_a_wrong_trait_is_refused(program, name, value):
    with pytest.raises(traitlets.TraitError, match="takes"):
        setattr(clnb.inspect(program), name, value)


def test_inspect_refuses_what_has_no_program():
    for subject in ("saxpy", clnb.DescriptorMap.from_csv("kernel_decl,k")):
        with pytest.raises(clnb.ArgumentError, match="takes a Program"):
            clnb.inspect(subject)


def test_a_closed_inspector_is_small_and_builds_no_module():
    program = clnb.compile(f"{SAXPY}// not built yet")
    inspector = clnb.inspect(program)
    assert len(json.dumps([inspector.get_state(), inspector._repr_mimebundle_()])) < 25_000
    assert "spirv" not in vars(program._compilation)


@pytest.mark.parametrize(
    ("view", "words"),
    [
        ("arguments", "mode 1 | (padding) 15 | tint 12"),
        ("descriptors", "within the limit of 128"),
        ("storage", "CrossWorkgroup"),
        ("code", "OpControlBarrier"),
        ("what_if", "Nothing moves"),
    ],
)
def test_every_view_has_static_html_and_text(program, view, words):
    bundle, _ = clnb.inspect(program, view)._repr_mimebundle_()
    assert words in Page(bundle["text/html"]).text
    assert words in bundle["text/plain"]


def test_a_spirv_file_shows_what_it_can(program, tmp_path):
    (tmp_path / "k.spv").write_bytes(program.spirv)
    loaded = clnb.load(tmp_path / "k.spv")
    source, llvm, spirv = data_of(loaded, "code")["panes"]
    assert "loaded without" in source["note"]
    assert not llvm["lines"]
    assert "OpControlBarrier" in str(spirv["lines"])
    assert (
        "cannot be recompiled" in data_of(loaded, "what_if", what_if={"cluster": False})["problem"]
    )
    assert "pod_pushconstant" in as_text(loaded)
    assert all(title in standalone_page(loaded) for title in TITLES.values())


def test_programs_with_nothing_to_show():
    assert "no kernels" in repr(clnb.inspect(clnb.compile("// empty"), "code"))
    assert "no arguments" in as_text(clnb.compile("kernel void idle() {}"))


def test_code_shows_and_links_included_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hälfte.h").write_text("// halves\nfloat halve(float v) { return v * 0.5f; }\n")
    source = '#include "hälfte.h"\nkernel void k(global float* y) { *y = halve(*y); }'
    inspector = clnb.inspect(clnb.compile(source), "code")
    data = inspector.get_state()["_page"]["data"]
    shown, llvm, spirv = (dict(pane["lines"]) for pane in data["panes"])
    (number,) = shown["float halve(float v) { return v * 0.5f; }"]
    assert data["labels"][str(number)] == ("hälfte.h", 2)
    for pane, word in ((llvm, "fmul"), (spirv, "OpFMul")):
        assert [origin for text, origin in pane.items() if word in text] == [[number, 2]]
    assert "hälfte.h:2" in repr(inspector)


@pytest.mark.parametrize(
    ("attribute", "options", "name", "expected", "in_module"),
    [
        ("", "", "WorkgroupSize", "specialization constant", "%WorkgroupSize = OpSpecConstant"),
        ("__attribute__((reqd_work_group_size(8, 1, 1)))", "", "WorkgroupSize", "constant", "LocalSize 8 1 1"),
        ("", "", "NumWorkgroups", "Input", "BuiltIn NumWorkgroups"),
        ("", "-cl-std=CL2.0", "num_workgroups", "PushConstant", "PushConstantNumWorkgroups"),
    ],
)  # fmt: skip
def test_storage_classes_say_where_sizes_come_from(attribute, options, name, expected, in_module):
    body = "{ *y = get_local_size(0) + get_num_groups(0); }"
    program = clnb.compile(f"kernel {attribute} void k(global int* y) {body}", options)
    assert {row.name: row.vulkan_class for row in program.storage_classes}[name] == expected
    assert in_module in program.disassembly
