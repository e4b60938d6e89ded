import re
from itertools import chain

import course
import numpy as np
import pytest
from answer_files import SOLUTIONS
from course import checker
from course.comparison import Comparison
from course.definitions import Definitions
from course.patterns import exact_patterns, loose_patterns
from course_tools import FOLDER, LESSONS
from nbconvert.filters import clean_html

import clnb

START = np.full(32, -7777, np.float32)
RIGHT = (np.random.default_rng(1).permutation(32) + 1.5).astype(np.float32)
INDEX = np.arange(32)


def hint_for(got, expected=RIGHT, group_size=None):
    start = START.reshape(expected.shape)
    result = Comparison("y", got.astype(np.float32), expected, start, 1e-4)
    return next(chain(exact_patterns(result), loose_patterns(result, group_size)), "no pattern")


PATTERNS = {
    "Only one element": np.where(INDEX == 0, RIGHT, START),
    "last element of `y` was not written": np.where(INDEX < 31, RIGHT, START),
    "first element of `y` was not written": np.where(INDEX > 0, RIGHT, START),
    "Only the first 20 of the 32": np.where(INDEX < 20, RIGHT, START),
    "skips 16 elements": np.where(INDEX % 2, RIGHT, START),
    "one place too late": np.roll(RIGHT, 1),
    "one place too early": np.roll(RIGHT, -1),
    "reverse order": RIGHT[::-1],
    "wrong places": np.roll(RIGHT, 5),
    "Only the first work-group": np.tile(RIGHT[:16], 2),
    "where work-groups meet": np.where(np.isin(INDEX, [14, 15, 16]), 0, RIGHT),
    "NaN or infinite": np.where(INDEX == 4, np.nan, RIGHT),
    "added to what `y` held": START + RIGHT,
    "fractions are lost": np.trunc(RIGHT),
    "Every element is 3.": START * 0 + 3,
    "too large by 1.": RIGHT + 1,
    "is 2 times what": RIGHT * 2,
    "only at the edges": np.where(INDEX % 31, RIGHT, 0),
    "no pattern": RIGHT**2,
}


@pytest.mark.parametrize("words", PATTERNS)
def test_each_pattern_is_told_from_the_others(words):
    assert words in hint_for(PATTERNS[words], group_size=16)


def test_patterns_of_two_dimensions():
    right = RIGHT.reshape(4, 8)
    assert "transposed" in hint_for(right.T.reshape(4, 8), right)
    assert "only at the edges" in hint_for(np.pad(right[1:-1, 1:-1], 1), right)


def fahrenheit(body, parameters="global float* f, global float* c"):
    source = f"kernel void k({parameters}) {{ size_t i = get_global_id(0); {body} }}"
    return course.check("fahrenheit", clnb.compile(source)["k"])


def test_a_right_answer_may_name_its_parameters_as_it_likes():
    verdict = fahrenheit("out[i] = in[i] * 9 / 5 + 32;", "global float* out, constant float* in")
    assert repr(verdict) == "✔ fahrenheit is right."


def test_a_wrong_answer_shows_its_first_wrong_element_beside_the_expected_one():
    verdict = fahrenheit("f[i] = i == 5 ? 1234 : c[i] * 1.8f + 32;")
    assert "f[5] is 1234, and should be" in repr(verdict) and "Wrong: 1 of 8" in repr(verdict)
    html = verdict._repr_mimebundle_()[0]["text/html"]
    assert re.findall(r'<td style="[^"]*">([^<]*)', html) == ["1234"]


def test_an_answer_that_fits_only_the_small_case_fails():
    assert "first 8 of the 1,001" in fahrenheit("if (i < 8) f[i] = c[i] * 1.8f + 32;").hint


def test_the_nudge_for_an_empty_answer_is_folded_away():
    html = fahrenheit("")._repr_mimebundle_()[0]["text/html"]
    shown, folded = html.split('<div class="clnb-section">')
    assert "stores nothing" in shown and "<code>get_global_id(0)</code>" in folded


def test_a_sanitized_export_shows_no_tags_of_a_verdict():
    grid = np.arange(12).reshape(3, 4)
    pieces = [fahrenheit(body)._repr_mimebundle_()[0]["text/html"] for body in ("", "f[i] = 1;")]
    pieces.append(Comparison("y", grid + 1, grid, grid, 0).table({}))
    for html in pieces:
        assert clean_html(html).count("&lt;") == html.count("&lt;")


def test_an_input_may_not_change():
    assert "changes `c`" in fahrenheit("f[i] = c[i] * 1.8f + 32; c[i] = 0;").hint


def test_other_parameters_are_explained():
    assert "and it has 1." in fahrenheit("f[i] = 1;", "global float* f").hint
    assert "`f` does not fit" in fahrenheit("f[i] = c[i];", "global int* f, global float* c").hint


def test_an_answer_that_is_missing_or_no_kernel_raises_nothing():
    assert "Nothing is called `fahrenheit`" in course.check("fahrenheit").hint
    assert "not a kernel" in course.check("fahrenheit", np.zeros(3)).hint


RIGHT_CELL = SOLUTIONS["fahrenheit"]
WRONG_CELL = RIGHT_CELL.replace("32.0f", "0")


@pytest.fixture
def notebook(shell, monkeypatch):
    """Runs cells, each given with its id, and then checks `fahrenheit`."""
    monkeypatch.setattr(checker, "definitions", Definitions(shell))

    def run(*cells):
        for cell_id, code in cells:
            shell.run_cell(code, store_history=True, cell_id=cell_id)
        return course.check("fahrenheit")

    return run


@pytest.mark.parametrize(
    ("edited", "words"),
    [
        (WRONG_CELL.replace(";", "", 1), "failed to compile"),
        (WRONG_CELL.partition("\n")[2], "must be `%%clkernel`"),
        (WRONG_CELL.replace("fahrenheit", "farenheit"), "no longer defines"),
        (RIGHT_CELL.replace("kernel void", "void"), "kernel"),
    ],
)
def test_a_kernel_that_has_left_its_cell_is_not_judged(notebook, edited, words):
    assert notebook(("a", RIGHT_CELL))
    verdict = notebook(("a", edited))
    assert verdict.status == "not yet" and words in verdict.hint
    assert notebook(("a", RIGHT_CELL))


def test_a_compile_error_is_told_from_a_blank(notebook):
    verdict = notebook((None, RIGHT_CELL.replace(";", "", 1)))
    assert verdict.status == "not yet" and "expected ';'" in verdict.details


def test_a_name_that_another_cell_reuses_keeps_its_mark(notebook):
    assert notebook(("a", RIGHT_CELL), ("b", "fahrenheit = ones * 9 / 5 + 32"))


def test_the_offered_call_opens_the_debugger_at_the_wrong_element(notebook):
    verdict = notebook(("a", RIGHT_CELL.replace("f[i] =", "f[i] = i == 5 ? 0 :")))
    assert "Work-item 5 wrote it." in verdict.details
    assert 'course.debug("fahrenheit")' in verdict.details
    assert [row.value for row in course.debug("fahrenheit").history("i")] == [5]


def test_only_a_pass_is_true_and_require_raises_at_the_rest():
    assert course.require("global_reads", lambda n, tile: 2 * n**3 // tile)
    for answer, words in ((lambda n, tile: n**3 // tile, "one matrix"), (..., "waiting")):
        assert not course.check("global_reads", answer)
        with pytest.raises(AssertionError, match=words):
            course.require("global_reads", answer)


def test_a_hidden_exercise_runs_only_in_a_grader(monkeypatch):
    monkeypatch.setattr(checker, "_exercises", dict(checker.all_exercises()))
    seen = []

    @course.exercise(answer="limit", points=4, hidden=True)
    def secret(answer):
        seen.append(answer)

    assert course.check("secret", 1).status == "hidden" and not course.check("secret", 2)
    monkeypatch.setenv(checker.GRADING, "1")
    assert course.check("secret", 3) and seen == [3]


def test_an_endless_answer_is_stopped():
    def endless(*_):
        while True:
            pass

    verdict = course.check("global_reads", endless, seconds=0.1)
    assert verdict.status == "timed out" and not verdict


def test_the_stop_button_shows_none_of_the_checker():
    def interrupted(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as stop:
        course.check("global_reads", interrupted)
    assert stop.value._render_traceback_() == ["The check of global_reads was stopped."]


def test_the_course_uses_only_public_names():
    files = [*FOLDER.glob("course/**/*.py"), *LESSONS]
    text = "\n".join(path.read_text(encoding="utf-8") for path in files)
    assert not re.findall(r"from clnb\S* import|import clnb\.", text)
    assert set(re.findall(r"(?<![\w./-])clnb\.(\w+)", text)) <= set(clnb.__all__)


def test_what_a_student_s_function_raises_is_shown_as_text():
    def group_counts(*_):
        raise ValueError("<script>")

    verdict = course.check("group_counts", group_counts)
    assert verdict.status == "not yet"
    assert "ValueError: &lt;script&gt;" in verdict._repr_mimebundle_()[0]["text/html"]


def test_an_unknown_exercise_is_an_error():
    with pytest.raises(ValueError, match="no exercise 'farenheit'"):
        course.check("farenheit")


def test_solutions_are_found_by_name():
    assert "kernel void fahrenheit" in course.solution("fahrenheit").data
    assert "crossfade" not in course.solution("fahrenheit").data
    assert "no solution" in course.solution("farenheit").data


def test_show_error_hides_only_clnb_s_errors(capsys):
    with pytest.raises(ZeroDivisionError), course.show_error():
        print(1 / 0)
    with course.show_error():
        clnb.compile("kernel void k() {}")
    assert capsys.readouterr().out == "No error this time.\n"


def test_the_manual_s_own_exercise_works(monkeypatch):
    monkeypatch.setattr(checker, "_exercises", dict(checker.all_exercises()))
    page = (FOLDER.parent / "docs/course.md").read_text(encoding="utf-8")
    exec(re.search(r"(?s)```py\n([^`]*@exercise.*?)```", page)[1], {"__name__": "mine"})
    source = "kernel void cube(global float* y, global const float* x) {{ {} }}"

    def verdict(power):
        body = f"y[get_global_id(0)] = pown(x[get_global_id(0)], {power});"
        return course.check("cube", clnb.compile(source.format(body))["cube"])

    assert verdict(3).status == "passed"
    assert "square" in verdict(2).hint
