"""A host is set up for one module, and is given another. If its result changes, diff must say so.

`python tests/export/test_diff_against_a_host.py N` tries N seeds.
"""

import sys
from collections import Counter

import numpy as np
from interface import reflection_host as reflection
from random_interfaces import GROUP, SIZE, edited, random_design

import clnb


class OldHost(reflection.Host):
    def __init__(self, old, new):
        super().__init__(old, "k")
        self.module = new

    def dispatch(self, groups):
        self.spirv = self.module
        super().dispatch(groups)


def bindings(spirv, counts):
    """Set, binding and whether the buffer is uniform, for each argument that counts."""
    records = reflection.read_records(spirv)
    own = next(id for id, number, each in records if number == reflection.KERNEL and each[1] == "k")
    found = {(*each[:2], False) for _, n, each in records if n == reflection.CONSTANT_DATA}
    for _, number, each in records:
        is_bound = reflection.STORAGE <= number <= reflection.POD_UNIFORM
        if is_bound and each[0] == own and counts(each[1]):
            found.add((*each[2:4], number in (reflection.UNIFORM, reflection.POD_UNIFORM)))
    return found


def result(design, old, new, seed):
    """None where the host would leave a binding empty, which no driver need survive."""
    given = bindings(old.spirv, lambda ordinal: True)
    if not bindings(new.spirv, lambda ordinal: new.k.args[ordinal].used) <= given:
        return None
    rng, out = np.random.default_rng(seed), np.zeros(1024, "f4")
    args = [*(each.value(rng) for each in design.arguments), out]
    OldHost(old.spirv, new.spirv).launch(args, (SIZE, 1, 1), (GROUP, 1, 1))
    return out.tobytes()


def outcomes(seeds):
    counts = Counter()
    for seed in seeds:
        rng = np.random.default_rng(seed)
        before = random_design(rng)
        after, edit = edited(before, rng)
        old, new = (clnb.compile(each.source, f"-w {each.options}") for each in (before, after))
        is_same = result(before, old, old, seed) == result(before, old, new, seed)
        changes = clnb.diff(old, new)
        assert is_same or changes.breaks, (seed, edit, before.source, after.source, changes)
        assert not (edit.startswith("rename") and changes.breaks), (seed, changes)
        counts["same" if is_same else "differs", "breaks" if changes.breaks else "holds"] += 1
    return counts


def test_a_host_that_goes_wrong_was_warned_of():
    counts = outcomes(range(50))
    assert counts["differs", "breaks"] >= 10
    assert counts["same", "holds"] >= 10


if __name__ == "__main__":
    print(outcomes(range(int(sys.argv[1]))))
