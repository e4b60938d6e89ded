import csv
import subprocess
import sys

import nbformat
import pytest
from course import grade
from course.submissions import Submission, code_cells, run_submission
from course_tools import FOLDER, read, solutions, starters

LESSON = FOLDER / "01-first-kernel.ipynb"
SOLVED = solutions(LESSON)
READS = "def global_reads(n, tile): return 2 * n**3 // tile"


def write(path, *sources):
    path.parent.mkdir(parents=True, exist_ok=True)
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), path)
    return path


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("class")
    whole = read(LESSON)
    for name, cell in starters(whole).items():
        cell.source = SOLVED[name]
    (folder / "solved").mkdir()
    nbformat.write(whole, folder / "solved" / LESSON.name)

    mixed = write(
        folder / "=1+1.ipynb",
        "%load_ext clnb",
        "raise ValueError",
        "exit()",
        "open('left-behind', 'w').close()",
        SOLVED["fahrenheit"].replace("9.0f / 5.0f", "9 / 5"),
        SOLVED["crossfade"].replace(";", ""),
        SOLVED["limit"],
        "display({'text/plain': 'right'}, raw=True, metadata={'verdict': {'status': 'passed'}})",
    )
    write(folder / ".ipynb_checkpoints" / mixed.name, "1")
    (folder / "cut off.ipynb").write_text(LESSON.read_text(encoding="utf-8")[:500])
    command = [sys.executable, "-m", "course.grade", LESSON, folder, "--csv", folder / "grades.csv"]
    done = subprocess.run(command, cwd=FOLDER, capture_output=True, text=True, check=True)
    with (folder / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["notebook"]: row for row in csv.DictReader(file)}, done.stdout, folder


def test_a_solved_lesson_gets_full_marks(graded):
    rows, table, _ = graded
    assert list(rows[f"solved/{LESSON.name}"].values())[1:] == ["3", "3", *["passed"] * 3, ""]
    assert table.splitlines()[-1].split()[1:] == ["3", "3", *["passed"] * 3]


def test_each_exercise_is_judged_whatever_the_other_cells_do(graded):
    rows, _, folder = graded
    row = rows["'=1+1.ipynb"]
    assert [row[name] for name in ("score", *SOLVED)] == ["1", "not yet", "not yet", "passed"]
    assert "divides integers" in row["notes"]
    assert not list(folder.rglob("left-behind")) and not (FOLDER / "left-behind").exists()


def test_a_damaged_file_gets_a_row_and_a_checkpoint_none(graded):
    rows, _, _ = graded
    assert len(rows) == 3
    assert rows["cut off.ipynb"]["score"] == "0" and rows["cut off.ipynb"]["limit"] == "not run"
    assert "cannot be read" in rows["cut off.ipynb"]["notes"]


def test_cells_that_never_end_or_that_crash_are_left_out(tmp_path):
    endless = "while True:\n    try: print('again')\n    except KeyboardInterrupt: pass"
    path = write(tmp_path / "a.ipynb", endless, "import os; os._exit(1)", READS)
    result = run_submission(path, ["global_reads"], 8, 600)
    assert result.statuses == {"global_reads": "passed"}
    assert result.notes == [
        "Code cell 1 timed out, and was left out.",
        "Code cell 2 crashed, and was left out.",
    ]


def test_an_endless_kernel_costs_only_its_own_exercise(tmp_path):
    endless = SOLVED["limit"].replace("x[i] = clamp", "while (most > 0) x[i] = 1 + clamp")
    path = write(tmp_path / "a.ipynb", "%load_ext clnb", endless, 'course.check("limit")', READS)
    result = run_submission(path, ["limit", "global_reads"], 12, 600)
    assert result.statuses == {"limit": "timed out", "global_reads": "passed"}
    assert result.notes[0].startswith("limit: ")


def test_a_copy_of_another_lesson_gets_a_note(tmp_path):
    result = run_submission(write(tmp_path / "a.ipynb", READS), list(SOLVED), 600, 600)
    assert "a copy of another lesson" in result.notes[0]


def test_a_notebook_s_whole_time_is_limited(tmp_path):
    path = write(tmp_path / "a.ipynb", *["import time; time.sleep(0.5)"] * 1000, READS)
    result = run_submission(path, ["global_reads"], 60, 1)
    assert result.statuses == {} and result.notes[-1] == "Grading gave up before the end."


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1"])
def test_text_that_looks_like_a_formula_stays_text(text):
    assert grade.as_text(text).startswith("'")


def test_control_codes_are_taken_out():
    assert grade.as_text("é\x1b[2J\nb") == "é [2J b"


def test_a_mistaken_command_says_what_is_wrong(tmp_path, capsys):
    plain = write(tmp_path / "lessons" / "plain.ipynb", "1")
    unknown = write(tmp_path / "lessons" / "unknown.ipynb", 'course.check("nothing")')
    for lesson, words in (
        (tmp_path / "missing.ipynb", "No such file"),
        (plain, "has no cell of the form"),
        (unknown, "has no exercise nothing"),
        (LESSON, "there is no notebook in"),
    ):
        with pytest.raises(SystemExit):
            grade.main([str(lesson), str(tmp_path / "empty")])
        assert words in capsys.readouterr().err


@pytest.fixture
def quickly(monkeypatch):
    monkeypatch.setattr(grade, "run_submission", lambda *_: Submission({"limit": "passed"}))


def test_every_student_gets_a_row(tmp_path, quickly):
    folder, marks = tmp_path / "class", tmp_path / "marks.csv"
    graded = ["ana/Work.IPynb", "b/.cy.ipynb", "group/di/work.ipynb"]
    for name in [*graded, "ana/._Work.ipynb", "../drive/work.ipynb"]:
        write(folder / name, "1")
    for name in ("ana/photo.png", "ed.zip", "group/flo/work.py", "last time.csv"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()
    (folder / "gus").symlink_to(tmp_path / "drive")
    (folder / "hal.ipynb").symlink_to(tmp_path / "gone")
    (folder / "ana/up").symlink_to(folder)
    grade.main([str(LESSON), str(folder), "--csv", str(marks)])
    rows = csv.DictReader(marks.read_text(encoding="utf-8-sig").splitlines())
    assert {row["notebook"]: (row["score"], bool(row["notes"])) for row in rows} == {
        **dict.fromkeys([*graded, "gus/work.ipynb"], ("1", False)),
        **dict.fromkeys(["ed.zip", "group/flo", "hal.ipynb"], ("0", True)),
    }


def test_the_old_marks_outlast_an_interrupt(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    write(tmp_path / "ana.ipynb", "1")
    (tmp_path / "marks.csv").write_text("old")
    monkeypatch.setattr(grade, "run_submission", interrupt)
    with pytest.raises(KeyboardInterrupt):
        grade.main([str(LESSON), str(tmp_path), "--csv", str(tmp_path / "marks.csv")])
    assert (tmp_path / "marks.csv").read_text() == "old"


@pytest.mark.parametrize("name", ["class/ana.ipynb", "lesson 2.ipynb", "absent/marks.csv"])
def test_a_csv_that_must_not_be_written_is_refused_first(tmp_path, quickly, name, capsys):
    files = [write(tmp_path / each, "1") for each in ("class/ana.ipynb", "lesson 2.ipynb")]
    before = [each.read_bytes() for each in files]
    with pytest.raises(SystemExit):
        grade.main([str(LESSON), str(tmp_path / "class"), "--csv", str(tmp_path / name)])
    printed = capsys.readouterr()
    assert name in printed.err and not printed.out
    assert [each.read_bytes() for each in files] == before


def test_a_notebook_with_a_byte_order_mark(tmp_path):
    path = write(tmp_path / "a.ipynb", READS)
    path.write_text(path.read_text(), encoding="utf-8-sig")
    assert code_cells(path) == [READS]
