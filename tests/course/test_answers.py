"""Every exercise passes right answers, and fails wrong ones, with their hints, and mutants.

Typical mistakes and mutants are sampled. `CLNB_TEST_SAMPLE=1000` tries them all.
"""

import os
import random
from collections import Counter

import course
import pytest
from answer_files import SOLUTIONS, define, read_entries
from mutants import PATIENT_SECONDS, equivalents, mutants, status

import clnb

RIGHT, WRONG = read_entries("right"), read_entries("wrong")
REPORTED = read_entries("wrong-reported")
SAMPLE = int(os.environ.get("CLNB_TEST_SAMPLE", "1"))  # for each exercise


def sample(items, exercise):
    own = [each for each in items if each.exercise == exercise]
    return random.Random(exercise).sample(own, min(SAMPLE, len(own)))


def each_of(items):
    return pytest.mark.parametrize("entry", items, ids=lambda each: each.id)


@each_of(RIGHT)
def test_another_right_answer_passes(entry):
    course.require(entry.exercise, define(entry.exercise, entry.cell), seconds=PATIENT_SECONDS)


OTHERS = [each for each in WRONG if each not in REPORTED]


@each_of(REPORTED + [each for name in SOLUTIONS for each in sample(OTHERS, name)])
def test_a_wrong_answer_gets_its_hint(entry):
    try:
        answer = define(entry.exercise, entry.cell)
    except clnb.CompileError as error:
        text = str(error)
    else:
        verdict = course.check(entry.exercise, answer, seconds=PATIENT_SECONDS)
        assert not verdict
        text = repr(verdict)
    assert entry.hint in text


@each_of([each for name in SOLUTIONS for each in sample(mutants(name), name)])
def test_a_mutant_passes_only_if_it_is_listed_as_equivalent(entry):
    is_listed = entry.id in equivalents()
    assert (status(entry, is_listed) == "passed") == is_listed


def test_the_listed_mutants_exist():
    assert equivalents().keys() <= {each.id for name in SOLUTIONS for each in mutants(name)}


def test_each_exercise_has_two_other_right_answers_and_a_wrong_one():
    counts = Counter(each.exercise for each in RIGHT)
    assert [name for name in SOLUTIONS if counts[name] < 2] == []
    assert {each.exercise for each in WRONG} == set(SOLUTIONS)
