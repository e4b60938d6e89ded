"""Wrong answers that a program makes from the solutions: each has one small change.

The tests try a sample. To try them all, or those of some exercises, from the project's folder:

    PYTHONPATH=notebooks python tests/course/mutants.py [EXERCISE...]
"""

import re
import sys
import time
from collections import Counter
from contextlib import nullcontext
from typing import NamedTuple
from unittest import mock

import course
from answer_files import SOLUTIONS, define, read_files
from course.verdicts import NotYet

PATIENT_SECONDS, ENDLESS_SECONDS = 600, 4


def _table(text):
    """From `old:new,new` words."""
    pairs = (word.split(":") for word in text.split())
    return {old: new.split(",") for old, new in pairs}


_OPERATORS = _table("""
    +:- -:+ *:/ /:* %:/ //:/ ^:| +=:-=,= /=:*= *=:+= ==:!= &&:|| ||:&&
    <:<=,> <=:< >:>=,< >=:>,<""")
_NAMES = _table("""
    get_global_id:get_local_id get_local_id:get_global_id get_group_id:get_local_id
    get_global_size:get_local_size get_local_size:get_num_groups
    fmin:fmax fmax:fmin atomic_inc:atomic_dec atomic_add:atomic_xchg INFINITY:1e30f
    CLK_LOCAL_MEM_FENCE:CLK_GLOBAL_MEM_FENCE CLK_FILTER_NEAREST:CLK_FILTER_LINEAR
    CLK_NORMALIZED_COORDS_FALSE:CLK_NORMALIZED_COORDS_TRUE
    CLK_ADDRESS_CLAMP_TO_EDGE:CLK_ADDRESS_CLAMP,CLK_ADDRESS_NONE
    add:sub mul:add fsub:fadd fadd:fsub fmul:fdiv ult:ule,ugt olt:ogt reversed:list int:str
    None:0 StorageBuffer:Uniform PushConstant:Function Workgroup:Private Function:Private""")
# Names that are mixed up with each other, where a solution has both.
_TWINS = """i:l x:y dx:dy a:b width:height row:column rows:depth depth:columns columns:rows
    source:target position:velocity from:normal left:top left:right low:high k:next_k
    product:base product:next_product in_a:in_b n:group"""
_NUMBER = r"\d+(?:\.\d+f?)?"
_TOKEN = re.compile(rf"(?<![\w.]){_NUMBER}(?![\w.])|\w+|(?<= )[-+*/%^<>=!&|]{{1,2}}(?= )")
_DECLARED = re.compile(r"\b(?:u?int|float\d?|size_t|bool|for|def)\b \(?$")
_DELETIONS = (
    r"(?<=\w) = [^;,()%]+(?=[;,](?!.*%\w))",  # an initialiser
    r"\bif \((?:[^()]|\([^()]*\))*\) (?!return)",  # a guard
    r" (?:&&|\|\|) [^&|;,()]+(?=[;,)]| [&|])",  # a part of a condition
    r"(?<=[ (\[])-(?=\w)",  # a sign
)
_HEAD = re.compile(r"(?s).*?(?:\) \{\n|(?=constant sampler_t)|(?=\w+ = )|\):\n)")


class Mutant(NamedTuple):
    exercise: str
    number: int  # of the changed line
    line: str

    @property
    def id(self):
        return f"{self.exercise} {self.number}: {self.line.strip() or '(deleted)'}"

    @property
    def cell(self):
        lines = SOLUTIONS[self.exercise].split("\n")
        lines[self.number - 1] = self.line
        return "\n".join(lines)


def _replacements(token, solution):
    if re.fullmatch(_NUMBER, token):
        whole, point, rest = token.partition(".")
        return [f"{each}{point}{rest}" for each in (int(whole) + 1, int(whole) - 1) if each >= 0]
    twins = [pair.split(":") for pair in _TWINS.split()]
    others = [b for pair in twins for a, b in (pair, pair[::-1]) if a == token]
    present = [each for each in others if re.search(rf"\b{each}\b", solution)]
    is_type = token == "int" and solution.startswith("%%")
    return [*_OPERATORS.get(token, ()), *(() if is_type else _NAMES.get(token, ())), *present]


def _changed_lines(line, solution):
    for match in _TOKEN.finditer(line):
        before, after = line[: match.start()], line[match.end() :]
        is_defined = _DECLARED.search(before) or (before.strip() == "%" and after[:2] == " =")
        if not is_defined and not before.endswith("addrspace("):
            yield from (before + new + after for new in _replacements(match[0], solution))
    if solution.startswith("%%") and not line.strip().startswith("local "):
        for match in re.finditer(r"(?<=\w)\[[^\[\]]*(?=\])", line):
            yield f"{line[: match.end()]} + 1{line[match.end() :]}"
    for pattern in _DELETIONS:
        yield from (line[: m.start()] + line[m.end() :] for m in re.finditer(pattern, line))
    if not re.search(r"[{}:,(]$|^\s*(?:const|local|size_t|u?int|float|bool|Body|%\w+ =)", line):
        yield ""


def mutants(exercise):
    solution = SOLUTIONS[exercise]
    first = _HEAD.match(solution)[0].count("\n")
    found = (
        Mutant(exercise, number, new)
        for number, line in enumerate(solution.split("\n")[first:], first + 1)
        if line.strip() and not line.startswith("kernel void")
        for new in _changed_lines(line, solution)
    )
    return list(dict.fromkeys(found))


def equivalents():
    """The ids of the mutants that are right answers, each with the reason."""
    groups = (each.strip().splitlines() for each in read_files("equivalent").strip().split("\n\n"))
    return {line: reason for reason, *lines in groups for line in lines}


def status(mutant, is_equivalent):
    if is_equivalent:
        return _status(mutant, PATIENT_SECONDS)
    start = time.process_time()
    found = _status(mutant, ENDLESS_SECONDS)
    if found == "timed out" and time.process_time() - start < ENDLESS_SECONDS / 2:
        return _status(mutant, 5 * ENDLESS_SECONDS)  # the machine may only have been busy
    return found


def _status(mutant, seconds):
    """Hints take most of a check's time, and have no say in its verdict."""
    try:
        answer = define(mutant.exercise, mutant.cell)
    except Exception:  # a compile error, or anything from Python
        return "not built"
    explainers = dict.fromkeys(("explain_results", "explain_fault"), lambda *_: NotYet(""))
    with (
        mock.patch.multiple("course.trials", **explainers),
        mock.patch("course.checker.weighing_all_trials", nullcontext),
    ):
        return course.check(mutant.exercise, answer, seconds=seconds).status


def main(exercises):
    known, counts = equivalents(), Counter()
    for mutant in (each for name in exercises for each in mutants(name)):
        is_listed = mutant.id in known
        found = status(mutant, is_listed)
        is_expected = (found == "passed") == is_listed
        counts[found if is_expected else "unexpected"] += 1
        if not is_expected or found == "timed out":
            print(f"{found:10} {mutant.id}", flush=True)
    print(dict(counts))
    return bool(counts["unexpected"])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or SOLUTIONS))
