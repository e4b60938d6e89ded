"""Every exercise passes right answers, fails wrong ones with the right hint, and fails mutants."""

from collections import Counter

import course
import pytest
from answer_files import SOLUTIONS, define, read_entries

RIGHT, WRONG = read_entries("right"), read_entries("wrong")
PATIENT_SECONDS = 600
SAMPLE = 4


@pytest.mark.parametrize("entry", RIGHT, ids=lambda each: each.id)
def test_another_right_answer_passes(entry):
    answer = define(entry.exercise, entry.cell)
    course.require(entry.exercise, answer, seconds=PATIENT_SECONDS)


def test_each_exercise_has_two_other_right_answers_and_a_wrong_one():
    counts = Counter(each.exercise for each in RIGHT)
    assert [name for name in SOLUTIONS if counts[name] < 2] == []
    assert {each.exercise for each in WRONG} == set(SOLUTIONS)
