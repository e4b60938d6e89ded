"""The range of an integer at a place in a kernel, as a formula that each launch evaluates.

    if (x + dx < width) ... in[y * width + x + dx]

Here the index is at most (height - 1) * width + width - 1: a value's formula is made afresh under
the comparisons that hold where it is used, and those may bear on any part of a sum.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import NamedTuple

from clnb.interface.obligations import Formula
from clnb.ir.graph import Dominators
from clnb.ir.ops import INTEGER_ARITHMETIC, ArgumentPart, Op, Query
from clnb.ir.types import BOOL, POINTER
from clnb.ir.values import Block, Constant, Instruction, Root, Value, pointer_steps
from clnb.passes.analysis.conditions import Comparison, conditions, edge_conditions
from clnb.passes.analysis.linear import PURE, Linear, LinearForms, Terms

_MAX_FACTS = 48  # that are known at one place
_MAX_DEPTH = 60
_MAX_CONDITION_DEPTH = 12
_MAX_CHOICES = 16
_MAX_STEPS = 40_000  # for a whole kernel; what is left after them can be anything
_EXTENSIONS = (Op.SEXT, Op.ZEXT)


class Fact(NamedTuple):
    """`left predicate right`, of integers."""

    left: Linear
    predicate: str
    right: Value
    earlier: Facts  # those that were known before, which `right` is judged by


class Facts:
    """All that is known at one place. Places that know the same share one."""

    def __init__(self, known: tuple[Fact, ...] = ()) -> None:
        self.known = known


class SymbolicRanges:
    """Formulas for one function. They are shared, and are named by their places in `formulas`."""

    def __init__(self, dominators: Dominators) -> None:
        self.formulas: dict[Formula, int] = {}
        self._dominators = dominators
        self._home = {each: block for block in dominators.order for each in block.instructions}
        self._forms = LinearForms(self._home)
        self._made: dict[Hashable, int] = {}
        self._open_phis: set[Instruction] = set()
        self._depth = self._steps = self._circles = 0
        self._edges: dict[tuple[Block, Block], Facts] = {}
        self.facts = {dominators.order[0]: Facts()}
        for block in dominators.order[1:]:
            source, parent = dominators.only_entry(block), dominators.parent[block]
            self.facts[block] = self._on_edge(source, block) if source else self.facts[parent]

    def _on_edge(self, source: Block, target: Block) -> Facts:
        if (source, target) not in self._edges:
            learnt = edge_conditions(source, target)
            self._edges[source, target] = self._learn(self.facts[source], learnt)
        return self._edges[source, target]

    def _learn(self, earlier: Facts, comparisons: Sequence[Comparison]) -> Facts:
        new = tuple(
            Fact(self._forms[left], predicate, right, earlier)
            for left, predicate, right in comparisons
            if left.type.is_int and not isinstance(left, Constant)
        )
        return Facts((*earlier.known, *new)[-_MAX_FACTS:]) if new else earlier

    def _formula(
        self, op: str, bits: int, *operands: int, numbers: tuple[int, ...] = (), name: str = ""
    ) -> int:
        formula = Formula(op, bits, operands, numbers, name)
        return self.formulas.setdefault(formula, len(self.formulas))

    def _once(self, key: Hashable, bits: int, make: Callable[[], int]) -> int:
        if key in self._made:
            return self._made[key]
        if self._depth > _MAX_DEPTH or self._steps > _MAX_STEPS:
            return self._formula("any", bits)
        self._depth, self._steps, circles = self._depth + 1, self._steps + 1, self._circles
        result = make()
        self._depth -= 1
        # What met an open phi knew nothing of it, and can be done better once that is closed.
        if circles == self._circles or not self._open_phis:
            self._made[key] = result
        return result

    def _scaled(self, formula: int, bits: int, factor: int, constant: int = 0) -> int:
        if (factor, constant) == (1, 0):
            return formula
        return self._formula("sum", bits, formula, numbers=(factor, constant))

    # Sums

    def of(self, value: Value, facts: Facts) -> int:
        """An integer's range, or a pointer's offset in bytes from its root."""
        if value.type is not POINTER:
            return self._of_form(self._forms[value], facts)
        base, steps = pointer_steps(value)
        if isinstance(base, Root):
            return self._total(steps, facts)
        if not isinstance(base, Instruction):
            return self._formula("any", 64)
        start = self._once((base, facts), 64, lambda: self._of_instruction(base, facts))
        return self._formula("sum", 64, start, self._total(steps, facts), numbers=(1, 1, 0))

    def _total(self, steps: Sequence[tuple[Value, int]], facts: Facts) -> int:
        indices = [self.of(index, facts) for index, _ in steps]
        return self._formula("sum", 64, *indices, numbers=(*(stride for _, stride in steps), 0))

    def _of_form(self, form: Linear, facts: Facts) -> int:
        terms, constant, bits = form
        if not terms:
            return self._formula("sum", bits, numbers=(constant,))
        total = self._once((terms, facts), bits, lambda: self._of_terms(terms, bits, facts))
        return self._scaled(total, bits, 1, constant)

    def _of_terms(self, terms: Terms, bits: int, facts: Facts) -> int:
        form = Linear(terms, 0, bits)
        if form.atom is None:
            result = self._sum(form, (), facts)
            if parts := self._compared_parts(form, facts):
                result = self._formula("meet", bits, result, self._sum(form, parts, facts))
        else:
            value, result = self._forms.atoms[form.atom], self._formula("any", bits)
            if isinstance(value, Instruction) and value.type is not BOOL:
                result = self._of_instruction(value, facts)
        for fact in facts.known:
            result = self._refined(result, form, fact, facts)
        return result

    def _sum(self, form: Linear, parts: Sequence[tuple[Linear, int]], facts: Facts) -> int:
        """The form as these multiples of its parts, and then the rest atom by atom."""
        for part, factor in parts:
            form = form.plus(part, -factor)
        parts = [*parts, *((Linear(((atom, 1),), 0, form.bits), n) for atom, n in form.terms)]
        operands = [self._of_form(part, facts) for part, _ in parts]
        return self._formula("sum", form.bits, *operands, numbers=(*(n for _, n in parts), 0))

    def _compared_parts(self, form: Linear, facts: Facts) -> list[tuple[Linear, int]]:
        """Smaller sums inside this one that a comparison bears on, each with its factor."""
        sides = [fact.left for fact in facts.known if fact.left.bits == form.bits]
        sides += [self._difference(fact) for fact in facts.known if fact.left.bits == form.bits]
        found, rest = [], form
        for terms in sorted(dict.fromkeys(each.terms for each in sides), key=len, reverse=True):
            part, left = Linear(terms, 0, form.bits), dict(rest.terms)
            if not terms or terms == form.terms or part.atom is not None:
                continue
            factor = left.get(terms[0][0], 0) // terms[0][1]
            is_inside = all(left.get(atom) == factor * each for atom, each in terms)
            is_negation = factor == -1 and len(terms) == len(form.terms)
            if is_inside and not is_negation:  # or each of the two would lead to the other
                found.append((part, factor))
                rest = rest.plus(part, -factor)
        return found

    def _difference(self, fact: Fact) -> Linear:
        return fact.left.plus(self._forms[fact.right], -1)

    def _refined(self, formula: int, form: Linear, fact: Fact, facts: Facts) -> int:
        """Narrow the range of a sum of terms by what the fact says of it."""
        left, predicate, right, earlier = fact
        bits, extension = form.bits, self._extension(left)
        if left.terms == form.terms:
            subject, known = left, self._scaled(formula, bits, 1, left.constant)
            known = self._formula("where", bits, known, self.of(right, earlier), name=predicate)
        elif extension and (subject := self._forms[extension.operands[0]]).terms == form.terms:
            known = self._scaled(formula, bits, 1, subject.constant)
            known = self._formula(extension.op.name, left.bits, known, numbers=(bits,))
            known = self._formula(
                "where", left.bits, known, self.of(right, earlier), name=predicate
            )
        elif len(form.terms) > 1 and (subject := self._difference(fact)).terms == form.terms:
            sides = self._of_form(left, earlier), self.of(right, earlier)
            known = self._formula("difference", bits, *sides, name=predicate)
        else:
            return formula
        known = self._formula("sum", bits, known, numbers=(1, -subject.constant))
        return self._formula("meet", bits, formula, known)

    def _extension(self, form: Linear) -> Instruction | None:
        value = None if form.atom is None or form.constant else self._forms.atoms[form.atom]
        return value if isinstance(value, Instruction) and value.op in _EXTENSIONS else None

    # Conditions, whose values are 0 and 1

    def truth(self, value: bool) -> int:
        return self._formula("sum", 32, numbers=(int(value),))

    def any_of(self, formulas: Sequence[int]) -> int:
        first, *others = dict.fromkeys(formulas)
        return self._formula("join", 32, first, *others) if others else first

    def choice(self, condition: int, if_true: int, if_false: int) -> int:
        is_same = if_true == if_false
        return if_true if is_same else self._formula("choice", 32, condition, if_true, if_false)

    def of_condition(self, value: Value, facts: Facts, depth: int = _MAX_CONDITION_DEPTH) -> int:
        if isinstance(value, Constant):
            return self.truth(bool(value.bits))
        yes, no = self.truth(True), self.truth(False)
        if not isinstance(value, Instruction) or not depth:
            return self.any_of([yes, no])
        if value.op is Op.ICMP and value.operands[0].type.is_int:
            sides = (self.of(each, facts) for each in value.operands)
            return self._formula("comparison", 32, *sides, name=value.name)
        if value.op not in (Op.SELECT, Op.AND, Op.OR, Op.XOR):
            return self.any_of([yes, no])

        def combine() -> int:
            assert isinstance(value, Instruction)
            first, second, *rest = (self.of_condition(v, facts, depth - 1) for v in value.operands)
            inverse = self.choice(second, no, yes)
            arms = {Op.AND: [second, no], Op.OR: [yes, second], Op.XOR: [inverse, second]}
            return self.choice(first, *arms.get(value.op, [second, *rest]))

        if ("condition", value, facts) not in self._made:
            self._made["condition", value, facts] = combine()
        return self._made["condition", value, facts]

    # Atoms

    def _of_instruction(self, instruction: Instruction, facts: Facts) -> int:
        op, operands = instruction.op, instruction.operands
        bits = 64 if instruction.type is POINTER else instruction.type.bits

        def of_all(values: Sequence[Value]) -> list[int]:
            return [self.of(each, facts) for each in values]

        if op is Op.PHI:
            return self._of_phi(instruction, bits, facts)
        if op is Op.SELECT:
            arms = (
                self.of(value, self._learn(facts, conditions(operands[0], is_true)))
                for value, is_true in zip(operands[1:], (True, False), strict=True)
            )
            return self._formula("join", bits, *arms)
        if op is Op.ARGUMENT:
            return self._formula("argument", bits, numbers=instruction.detail_as(ArgumentPart))
        if op is Op.WORK_ITEM:
            name, axis = instruction.detail_as(Query)
            return self._formula("query", bits, numbers=(axis,), name=name)
        if op in (Op.TRUNC, *_EXTENSIONS):
            return self._formula(op.name, bits, *of_all(operands), numbers=(operands[0].type.bits,))
        if division := self._forms.remainder(instruction):
            name = "SREM" if division.op is Op.SDIV else "UREM"
            return self._formula(name, bits, *of_all(division.operands))
        if op in INTEGER_ARITHMETIC:
            return self._formula(op.name, bits, *of_all(operands))
        if op is Op.GLSL and all(each.type is instruction.type for each in operands):
            return self._formula("GLSL", bits, *of_all(operands), name=instruction.name)
        return self._formula("any", bits)

    def _of_phi(self, phi: Instruction, bits: int, facts: Facts) -> int:
        if phi in self._open_phis:
            self._circles += 1
            return self._formula("any", bits)
        block = self._home[phi]
        incoming = list(zip(phi.operands, phi.blocks, strict=True))
        if not self.latches(block):
            return self._once(phi, bits, lambda: self._join(incoming, block, bits))
        # Where an exit test is known to have passed, this turn is not the last one.
        passed = tuple(fact in facts.known for fact in self._exit_tests(block))
        return self._once((phi, passed), bits, lambda: self._of_loop_phi(phi, bits, passed))

    def _join(self, incoming: Sequence[tuple[Value, Block]], block: Block, bits: int) -> int:
        arms = [self.of(value, self._on_edge(source, block)) for value, source in incoming]
        return self._formula("join", bits, *arms)

    # Loops

    def latches(self, block: Block) -> list[Block]:
        position = self._dominators.position
        return [s for s in self._dominators.predecessors[block] if position[s] >= position[block]]

    def _exit_tests(self, header: Block) -> list[Fact]:
        """What must hold in a turn for there to be another."""
        latches = self.latches(header)
        if not all(self._dominators.dominates(header, each) for each in latches):
            return []
        first, *others = (self._on_edge(each, header).known for each in latches)
        before = self.facts[header].known
        return [f for f in first if f not in before and all(f in each for each in others)]

    def _recurrence(self, phi: Instruction) -> tuple[list[tuple[Value, Block]], Value | None]:
        """What enters the loop, and the one value that comes round it, if there is just one."""
        header = self._home[phi]
        latches, incoming = self.latches(header), list(zip(phi.operands, phi.blocks, strict=True))
        first, *others = (value for value, source in incoming if source in latches)
        is_single = all(self._forms[each] == self._forms[first] for each in others)
        is_natural = all(self._dominators.dominates(header, each) for each in latches)
        entering = [each for each in incoming if each[1] not in latches]
        return entering, first if is_single and is_natural else None

    def _while_open(self, phi: Instruction, make: Callable[[], int]) -> int:
        """Work out a part of the phi's own recurrence, in which the phi can be anything."""
        outer, self._open_phis = self._open_phis, self._open_phis | {phi}
        result = make()
        self._open_phis = outer
        return result

    def _step(self, phi: Instruction, following: Value) -> int | None:
        """The range of what each turn adds, for a phi that only has something added."""
        facts = self.facts[self._home[phi]]
        if phi.type is POINTER:
            base, steps = pointer_steps(following)
            return self._while_open(phi, lambda: self._total(steps, facts)) if base is phi else None
        step = self._forms[following].plus(self._forms[phi], -1)
        if self._forms[phi].atom in dict(step.terms):
            return None
        return self._while_open(phi, lambda: self._of_form(step, facts))

    def _factor(self, phi: Instruction, following: Value) -> int:
        """What each turn multiplies the phi by, or else 0."""
        terms, constant, _ = self._forms[following]
        is_multiple = not constant and [atom for atom, _ in terms] == [self._forms[phi].atom]
        return terms[0][1] if is_multiple and terms[0][1] > 1 else 0

    def _of_loop_phi(self, phi: Instruction, bits: int, passed: Sequence[bool]) -> int:
        header, (entering, following) = self._home[phi], self._recurrence(phi)
        if following is None:
            return self._formula("any", bits)
        start = self._join(entering, header, bits)
        if _is_halved(phi, following):
            return self._formula("shrinking", bits, start)
        if phi.type is not POINTER and (factor := self._factor(phi, following)):
            for fact in self._exit_tests(header):
                if self._counter(fact, header) == (phi, 0):
                    limit = self._limit(phi, fact)
                    name = self._relation(fact)
                    return self._formula(
                        "growing", bits, start, limit, numbers=(factor,), name=name
                    )
        if (step := self._step(phi, following)) is None:
            return self._of_choices(phi, following, start, bits)
        turns = self._while_open(phi, lambda: self.trips(header, passed))
        return self._formula("stepping", bits, start, step, turns)

    def _of_choices(self, phi: Instruction, following: Value, start: int, bits: int) -> int:
        """For a phi that keeps its value or takes another's, as the best index so far does."""
        if phi.type is POINTER:
            return self._formula("any", bits)
        header, arms = self._home[phi], [start]
        (first, *others) = self.latches(header)
        todo = [(following, self.facts[header] if others else self._on_edge(first, header))]
        for value, facts in todo:
            if value is phi:
                continue
            if len(todo) > _MAX_CHOICES:
                return self._formula("any", bits)
            if isinstance(value, Instruction) and value.op is Op.SELECT:
                todo += [(arm, facts) for arm in value.operands[1:]]
            elif isinstance(value, Instruction) and self._is_join(value, header):
                edges = (self._on_edge(source, self._home[value]) for source in value.blocks)
                todo += zip(value.operands, edges, strict=True)
            else:
                arms.append(self._while_open(phi, partial(self.of, value, facts)))
        return self._formula("join", bits, *arms)

    def _is_join(self, value: Instruction, header: Block) -> bool:
        """Whether it is a phi after the header that joins the sides of a branch."""
        home = self._home[value]
        is_after = self._dominators.dominates(header, home)
        return value.op is Op.PHI and is_after and not self.latches(home)

    def trips(self, header: Block, passed: Sequence[bool] = ()) -> int:
        """How often the loop goes back to its header; less one by each test that has passed."""
        counts, lessened = [], []
        for index, fact in enumerate(self._exit_tests(header)):
            if (count := self._passes(fact, header)) is not None:
                counts.append(count)
                lessened.append(int(index < len(passed) and passed[index]))
        return self._formula("fewest", 64, *counts, numbers=tuple(lessened))

    def _counter(self, fact: Fact, header: Block) -> tuple[Instruction, int] | None:
        """The header's phi that the fact compares, and the constant that is added to it first."""
        extension = self._extension(fact.left)
        form = self._forms[extension.operands[0]] if extension else fact.left
        phi = None if form.atom is None else self._forms.atoms[form.atom]
        if isinstance(phi, Instruction) and phi.op is Op.PHI and self._home[phi] is header:
            return phi, form.constant
        return None

    def _relation(self, fact: Fact) -> str:
        """The fact's predicate, unsigned if the counter is read so on its way there."""
        extension = self._extension(fact.left)
        is_unsigned = extension and extension.op is Op.ZEXT
        return f"u{fact.predicate[-2:]}" if is_unsigned else fact.predicate

    def _limit(self, phi: Instruction, fact: Fact) -> int:
        return self._while_open(phi, lambda: self.of(fact.right, self.facts[self._home[phi]]))

    def _passes(self, fact: Fact, header: Block) -> int | None:
        """How many turns in a row an exit test can pass, if it tests a counter."""
        if (counter := self._counter(fact, header)) is None:
            return None
        phi, constant = counter
        (entering, following), bits, name = (
            self._recurrence(phi),
            phi.type.bits,
            self._relation(fact),
        )
        is_fixed = self._is_invariant(fact.right, header)
        if following is None or (name.endswith("ne") and not is_fixed):
            return None
        start = self._scaled(self._join(entering, header, bits), bits, 1, constant)
        limit = self._limit(phi, fact)
        if _is_halved(phi, following) and not constant:
            keeps_sign = isinstance(following, Instruction) and following.op is Op.ASHR
            return self._formula(
                "halvings", 64, start, limit, numbers=(bits, int(keeps_sign)), name=name
            )
        if (factor := self._factor(phi, following)) and not constant:
            return self._formula("doublings", 64, start, limit, numbers=(factor, bits), name=name)
        if (step := self._step(phi, following)) is None:
            return None

        def steps(start: int, limit: int, distance: int) -> int:
            operands = start, limit, step, distance
            return self._formula("steps", 64, *operands, numbers=(bits,), name=name)

        if not is_fixed or len(entering) > 1 or fact.right.type is not phi.type:
            return steps(start, limit, self._formula("any", 64))

        # As in `for (j = i - r; j <= i + r; j++)`, the two ends may move together.
        def distance(first: Value, last: Value) -> int:
            gap = self._forms[last].plus(self._forms[first], -1)
            return self._of_form(gap.plus(Linear((), constant, bits), -1), facts)

        first, facts = entering[0][0], self.facts[header]
        counts = [steps(start, limit, distance(first, fact.right))]
        if name in ("slt", "sle") and not constant:
            # From `max(a, b)` up to `min(c, d)` is no further than from either to either.
            ends = itertools.product(_operands_of("SMax", first), _operands_of("SMin", fact.right))
            for a, b in ends:
                counts.append(steps(self.of(a, facts), self.of(b, facts), distance(a, b)))
        counts = list(dict.fromkeys(counts))
        return self._formula("fewest", 64, *counts, numbers=(0,) * len(counts))

    def _is_invariant(self, value: Value, header: Block, depth: int = 6) -> bool:
        if not isinstance(value, Instruction):
            return True
        if not self._dominators.dominates(header, self._home[value]):
            return True
        is_pure = depth > 0 and value.op in PURE
        return is_pure and all(
            self._is_invariant(each, header, depth - 1) for each in value.operands
        )


def _operands_of(name: str, value: Value) -> list[Value]:
    """Those of the value if it is that function's result, or else the value itself."""
    if isinstance(value, Instruction) and value.op is Op.GLSL and value.name == name:
        return value.operands
    return [value]


def _is_halved(phi: Instruction, following: Value) -> bool:
    """Or divided by more than two."""
    least = {Op.LSHR: 1, Op.ASHR: 1, Op.UDIV: 2, Op.SDIV: 2}
    if not isinstance(following, Instruction) or following.op not in least:
        return False
    value, amount = following.operands
    return (
        value is phi
        and isinstance(amount, Constant)
        and least[following.op] <= amount.signed < phi.type.bits
    )
