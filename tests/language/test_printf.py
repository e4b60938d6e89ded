"""printf, against the C library's."""

import ctypes
import itertools
import re

import numpy as np
import pytest
from language_tools import ENABLE_HALF, FLOATS, TYPES, WIDTHS, samples, weakened

import clnb
from clnb.interface.printf_formats import fill_in

LIBC = ctypes.CDLL(None)
FLAGS = ["".join(each) for count in range(4) for each in itertools.combinations("-+ #0", count)]
SIZES = ("", "1", "14", ".", ".0", ".1", ".3", "12.5", ".20")
LENGTHS = {1: "hh", 2: "h", 4: "hl", 8: "l"}
FLOAT_VALUES = [0.0, -0.0, 0.5, 1.5, -2.5, 0.1, 1 / 3, 1234567.0, 1e-5, -3e38, 1e-40, 1.4e-45]
FLOAT_VALUES += [np.inf, -np.inf, np.nan]


def c_text(format, value):
    if isinstance(value, str):
        value = value.encode()
    else:
        is_float = isinstance(value, float | np.floating)
        value = ctypes.c_double(value) if is_float else ctypes.c_int64(int(value))
    buffer = ctypes.create_string_buffer(512)
    LIBC.snprintf(buffer, len(buffer), format.encode(), value)
    return buffer.value.decode()


@pytest.mark.parametrize("letter", "diouxXfFeEgGaA")
def test_every_flag_width_and_precision(letter):
    is_integer = letter in "diouxX"
    values = np.array([0, 1, -1, 300, -(2**31), 2**63 - 1] if is_integer else FLOAT_VALUES)
    for flags, size in itertools.product(FLAGS, SIZES):
        for length in ("hh", "h", "", "l") if is_integer else ("",):
            format = f"%{flags}{size}{length}{letter}"
            for value in values:
                data = value.tobytes()[: 4 if is_integer and length != "l" else 8]
                assert fill_in(format, [data], str) == c_text(format, value), (format, value)


def test_every_type_and_width(capsys):
    lines, expected, arrays = [], [], []
    for scalar, dtype in TYPES.items():
        data = samples(scalar, 16) / dtype(3) if scalar in FLOATS else samples(scalar, 16)
        arrays.append(data)
        letters = itertools.cycle("feg" if scalar in FLOATS else "uxo" if "u" in scalar else "di")
        for width in WIDTHS:
            length, letter = LENGTHS[data.itemsize], next(letters)
            plain = "" if scalar in FLOATS else length.replace("hl", "")
            format = f"%7.2v{width}{length}{letter}" if width > 1 else f"%7.2{plain}{letter}"
            value = f"vload{width}(0, {scalar}s)" if width > 1 else f"*{scalar}s"
            lines.append(f'printf("[{format}] %d\\n", {value}, {width});')
            texts = (c_text(f"%7.2{plain}{letter}", each) for each in data[:width])
            expected.append(f"[{','.join(texts)}] {width}")
    parameters = ", ".join(f"global {scalar} *{scalar}s" for scalar in TYPES)
    program = clnb.compile(f"{ENABLE_HALF} kernel void k({parameters}) {{ {''.join(lines)} }}")
    program.k(*arrays, global_size=1)
    assert capsys.readouterr().out.splitlines() == expected


@pytest.mark.parametrize("compiled_for", ["any device", "this device"])
@pytest.mark.parametrize("missing", [(), ("float64", "int64", "int64_atomics")])
def test_floats_print_exactly_with_or_without_doubles(capsys, missing, compiled_for):
    source = """kernel void k(global float *x) {
        float v = x[get_global_id(0)];
        printf("%a %.9g %v2hle %.2f\\n", v, v, (float2)(1, v), 0.25);
    }"""
    values = np.array(FLOAT_VALUES, np.float32)
    with weakened(*missing) as device:
        clnb.compile(source, device=device if compiled_for == "this device" else None).k(values)
    expected = [f"{c_text('%a', v)} {v:.9g} 1.000000e+00,{v:e} 0.25" for v in values.tolist()]
    assert capsys.readouterr().out.splitlines() == expected


@pytest.mark.parametrize("standard", ["CL1.1", "CL1.2", "CL2.0", "CL3.0"])
def test_strings_and_characters(capsys, standard):
    source = r"""
        constant char days[3][4] = {"Mon", "Tue", "Wed"};
        constant char *constant numbers[] = {"one", "two", ""};
        kernel void k(void) {
            int i = get_global_id(0);
            printf("%-5s|%4.2s|%s|%s|", i % 2 ? "odd" : "even", days[i], numbers[i], "%d é");
            printf("%c%3c\t100%%", 'a' + i, "xyz"[i]);
            printf("\n");
        }"""
    clnb.compile(source, f"-cl-std={standard}").k(global_size=3)
    assert capsys.readouterr().out.splitlines() == [
        "even |  Mo|one|%d é|a  x\t100%",
        "odd  |  Tu|two|%d é|b  y\t100%",
        "even |  We||%d é|c  z\t100%",
    ]


def c_string(text):
    return np.frombuffer(text.encode() + b"\0", np.int8).copy()


@pytest.mark.parametrize("check", [False, True])
@pytest.mark.parametrize("space", ["constant", "global const"])
def test_strings_in_arguments_take_widths_and_precisions(capsys, space, check):
    formats, text = ["%s", "%9s", "%-9s", "%.2s", "%4.2s", "%.0s", "%-3.9s"], "é%d, cd"
    source = f"""kernel void k({space} char* s) {{
        int i = get_global_id(0) * 2;
        printf("%d<{"|".join(formats)}>%d%%\\n", i, {", ".join(["s + i"] * len(formats))}, -i);
    }}"""
    clnb.compile(source, check=check).k(c_string(text), global_size=5)
    rests = {i: text.encode()[i:].decode() for i in range(0, 10, 2)}
    assert capsys.readouterr().out.splitlines() == [
        f"{i}<{'|'.join(c_text(each, rest) for each in formats)}>{-i}%" for i, rest in rests.items()
    ]


@pytest.mark.parametrize("check", [False, True])
def test_strings_anywhere_and_chosen_at_run_time(capsys, check):
    source = r"""
        constant char table[] = "first\0second";
        constant struct { int n; char name[6]; } rows[] = {{1, "one"}, {2, "two"}};
        kernel void k(constant char* given) {
            int i = get_global_id(0);
            char own[3] = {'p', '0' + i, 0};
            local char shared[2][2];
            shared[i][0] = 'x' + i, shared[i][1] = 0;
            printf("%s %s %s ", table + 1 + 6 * i, rows[i].name, i ? given : "literal");
            printf("%s%s\n", own, shared[i]);
        }"""
    clnb.compile(source, check=check).k(c_string("given"), global_size=2, local_size=2)
    assert capsys.readouterr().out == "irst one literal p0x\necond two given p1y\n"


def test_a_stored_module_keeps_each_call_in_one_piece(capsys, tmp_path):
    source = r'kernel void k(constant char* s) { printf("<%s>\n", s + get_global_id(0) % 4); }'
    clnb.compile(source).save(tmp_path / "k.clnb")
    clnb.load(tmp_path / "k.clnb", check=False).k(c_string("abcdef"), global_size=256)
    expected = [f"<{'abcdef'[i % 4 :]}>" for i in range(256)]
    assert sorted(capsys.readouterr().out.splitlines()) == sorted(expected)


def test_a_string_without_an_end_is_a_fault_unless_a_precision_ends_it(capsys):
    source = 'kernel void k(constant char* s) {\n printf("%FORMATs", s); }'
    unended = c_string("abcd")[:4]
    clnb.compile(source.replace("FORMAT", ".4"), check=True).k(unended, global_size=1)
    assert capsys.readouterr().out == "abcd"
    with pytest.raises(clnb.KernelFault, match=r"line 2: .* read s\[4\]"):
        clnb.compile(source.replace("FORMAT", ""), check=True).k(unended, global_size=1)


def test_a_string_can_fill_the_buffer(capsys):
    source = 'kernel void k(global int* r, constant char* s) { *r = printf("%s", s); }'
    result = np.zeros(1, np.int32)
    clnb.compile(source, "-printf-buffer-size=70").k(result, c_string("abcdef"), global_size=1)
    assert result[0] == -1
    assert capsys.readouterr().out.startswith("abc\n[printf: the buffer")


@pytest.mark.parametrize("missing", [(), ("int64", "int64_atomics")])
def test_size_t_prints_under_any_length(capsys, missing):
    source = r"""kernel void k(global int* p) {
        size_t i = get_global_id(0);
        printf("%zu %lu %d %u %zx %td\n", i, i, i, i, i << 32, p - (p + i));
    }"""
    with weakened(*missing):
        clnb.compile(source, "-w").k(np.zeros(4, np.int32), global_size=1, global_offset=3)
    assert capsys.readouterr().out == "3 3 3 3 300000000 -3\n"


def test_pointers_and_the_result(capsys):
    kernel = clnb.compile('kernel void k(global int *p) { *p = printf("%p %p", p, p + 3); }').k
    assert kernel(np.ones(1, np.int32)).outputs["p"] == 0
    first, second = (int(each, 16) for each in capsys.readouterr().out.split())
    assert second - first == 12


def test_work_item_order(capsys):
    kernel = clnb.compile(r"""kernel void k(void) {
        for (int turn = 0; turn < 2; turn++) {
            printf("%zu %zu %zu %d\n", get_global_id(2), get_global_id(1), get_global_id(0), turn);
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    }""").k
    expected = [f"{z + 1} {y} {x + 7} {turn}" for z, y, x, turn in np.ndindex(2, 6, 20, 2)]
    for _ in range(2):  # nothing is left over from the first launch
        kernel(global_size=(20, 6, 2), local_size=(5, 3, 2), global_offset=(7, 0, 1))
        assert capsys.readouterr().out.splitlines() == expected


@pytest.mark.parametrize("size", [4, 24, 996, 1000, 1004, 1008])
def test_a_full_buffer_says_what_was_lost(capsys, size):
    source = 'kernel void k(global int *r) { int i = get_global_id(0); r[i] = printf("%d\\n", i); }'
    results = np.ones(300, np.int32)
    clnb.compile(source, f"-printf-buffer-size={size}").k(results)
    text, _, notice = capsys.readouterr().out.partition("[printf")
    kept = (size - 4) // 20  # a counter, then five words a call
    assert list(map(int, text.split())) == np.flatnonzero(results == 0).tolist()
    assert (results == -1).sum() == 300 - kept
    assert f"{20 * (300 - kept):,} bytes" in notice
    assert not kept or f"about {300 - kept} calls" in notice


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ('printf("%d %d", n);', "no argument for '%d'"),
        ('printf("%*d", 2, n);', "no conversion '%*'"),
        ('printf("%v4d", (int2)n);', "a vector of 2"),
        ('printf("%d", 1.0f * n);', "one floating-point value"),
        ('printf(n ? "a" : "b");', "must be a string literal"),
    ],
)
def test_what_cannot_be_printed_is_refused(statement, words):
    with pytest.raises(clnb.CompileError, match=re.escape(words)) as raised:
        clnb.compile(f"kernel void k(int n) {{\n{statement} }}")
    assert raised.value.diagnostics[0].line == 2
