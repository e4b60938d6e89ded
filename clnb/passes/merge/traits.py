"""What a kernel does, as far as that decides whether merging along an axis would pay."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple

from clnb.ir.graph import Dominators
from clnb.ir.ops import CONVERGENT, Op
from clnb.ir.types import F64
from clnb.ir.values import Block, Constant, Function, Instruction, Value, Variable
from clnb.passes.analysis.linear import LinearForms
from clnb.passes.analysis.loops import Loop, find_loops, is_convergent
from clnb.passes.analysis.uniformity import Uniformity, id_axis, is_private
from clnb.passes.optimize.flatten_loops import unrolled_sizes

_GLOBAL = ("StorageBuffer", "PhysicalStorageBuffer", "UniformConstant")
_DIVISIONS, _DIVISION_SIZE = (Op.SDIV, Op.UDIV, Op.UREM, Op.FDIV), 20


class Pattern(Enum):
    """How the places that neighbouring work-items reach differ."""

    SAME = auto()
    ADJACENT = auto()
    STRIDED = auto()  # by a fixed distance, other than one element
    SCATTERED = auto()


class MemoryAccess(NamedTuple):
    instruction: Instruction
    is_global: bool  # or else local
    pattern: Pattern
    step_bytes: int | None  # from one work-item to the next, where that is a known number
    loops: list[Loop]  # around it, the innermost first
    is_aligned: bool  # its index is the id plus a multiple of 4

    @property
    def depth(self) -> int:
        return len(self.loops)

    @property
    def is_load(self) -> bool:
        return self.instruction.op in (Op.READ, Op.TEXEL_FETCH, Op.TEXEL_SAMPLE)


class KernelTraits:
    """Those that are the same along every axis."""

    def __init__(self, function: Function, exit: Block, promoted_elements: int) -> None:
        self.function, self.exit, self.promoted_elements = function, exit, promoted_elements
        dominators = Dominators(function.blocks[0])
        code = [each for block in dominators.order for each in block.instructions]
        loops = find_loops(dominators)
        self.forms, self.from_memory = LinearForms(code, distributes=True), from_memory(function)
        self.size = sum(50 if each.op is Op.CALL else 1 for each in code)
        self.unrolled_size = max(unrolled_sizes(loops, _device_size).values(), default=0)
        # A GPU divides doubles in a function too.
        self.calls_with_doubles = any(
            each.op in (Op.CALL, Op.FDIV) and each.type is F64 for each in code
        )
        self.loops_over_doubles = any(
            each.type is F64 for block in loops for each in block.instructions
        )
        self.has_barriers = any(each.op in CONVERGENT for each in code)
        self.has_loops = bool(loops)
        self.has_private_arrays = any(
            is_private(variable := each.operands[0]) and _is_array(variable)
            for each in code
            if each.op is Op.WRITE
        )
        self.has_images = any(each.op in (Op.TEXEL_FETCH, Op.TEXEL_SAMPLE) for each in code)
        self.loops_around = {
            each: loops[block].outwards() if block in loops else []
            for block in dominators.order
            for each in block.instructions
            if reaches_memory(each) and not _is_for_checks(each)
        }


class Traits:
    """Of a kernel along one axis."""

    def __init__(self, kernel: KernelTraits, axis: int) -> None:
        self.kernel, self._axis = kernel, axis
        self._forms, self._from_memory = kernel.forms, kernel.from_memory
        self.uniformity = uniformity = Uniformity(kernel.function, kernel.exit, [axis])
        self.accesses = [self._describe(*each) for each in kernel.loops_around.items()]
        parted = (block for region in uniformity.regions.values() for block in region.blocks)
        self.parts_before_barrier = any(map(is_convergent, parted))
        repeated = [b for b, region in uniformity.regions.items() if b in region.blocks]
        # A loop that each work-item leaves in its own time, as data decides.
        self.has_divergent_loops = any(
            block.terminator.operands[0] in self._from_memory for block in repeated
        )

    def _describe(self, access: Instruction, loops: list[Loop]) -> MemoryAccess:
        variable, index, *_ = access.operands
        assert isinstance(variable, Variable)
        is_global = variable.storage_class in _GLOBAL
        if variable.image:
            is_same = access not in self.uniformity.varying
            pattern = Pattern.SAME if is_same else Pattern.ADJACENT
            return MemoryAccess(access, is_global, pattern, None, loops, is_aligned=False)
        terms, constant, _ = self._forms[index]
        pattern, is_aligned = self._pattern(index), constant % 4 == 0
        step_bytes = None
        for atom, coefficient in terms:
            if self._is_id(self._forms.atoms.get(atom)):
                step_bytes = abs(coefficient) * variable.element.size
            else:
                is_aligned &= coefficient % 4 == 0
        return MemoryAccess(access, is_global, pattern, step_bytes, loops, is_aligned)

    def _is_id(self, value: Value | None) -> bool:
        return isinstance(value, Instruction) and id_axis(value) == self._axis

    def _pattern(self, index: Value) -> Pattern:
        if index not in self.uniformity.varying:
            return Pattern.SAME
        pattern, atoms = Pattern.ADJACENT, self._forms.atoms
        for atom, coefficient in self._forms[index].terms:
            factors = [atoms.get(each) for each in self._forms.factors(atom)]
            varying = [each for each in factors if each in self.uniformity.varying]
            if any(each in self._from_memory for each in varying):
                return Pattern.SCATTERED
            # Any other function of an id, such as a clamp or a loop's counter, keeps its pace.
            if varying and (len(factors) > 1 or abs(coefficient) > 1):
                pattern = Pattern.STRIDED
        return pattern


def _device_size(instruction: Instruction) -> int:
    """A division by a constant becomes a product."""
    is_long = instruction.op in _DIVISIONS and not isinstance(instruction.operands[1], Constant)
    return _DIVISION_SIZE if is_long else 1


def _is_array(variable: Value) -> bool:
    return isinstance(variable, Variable) and variable.length is not None


def _is_for_checks(access: Instruction) -> bool:
    variable = access.operands[0]
    return isinstance(variable, Variable) and variable.is_internal


def reaches_memory(instruction: Instruction) -> bool:
    """Whether it is a load, a store or an atomic, on global or local memory."""
    variable = instruction.operands[0] if len(instruction.operands) > 1 else None
    return isinstance(variable, Variable) and variable.storage_class in (*_GLOBAL, "Workgroup")


def from_memory(function: Function) -> set[Value]:
    """The values that depend on data, or on a float, and so may differ in any way."""
    users = function.users()
    todo: list[Value] = [
        each
        for each in function.instructions()
        if reaches_memory(each)
        or each.op is Op.FCMP
        or (each.op is Op.READ and is_private(each.operands[0]))
        or (each.op is Op.PHI and any(_is_choice(value, each) for value in each.operands))
    ]
    found: set[Value] = set()
    while todo:
        if (value := todo.pop()) not in found:
            found.add(value)
            todo += users[value]
    return found


def _is_choice(value: Value, phi: Instruction) -> bool:
    """Whether a loop picks its variable's next value from several, as Collatz's does."""
    if not isinstance(value, Instruction) or value.op not in (Op.PHI, Op.SELECT):
        return False
    return any(isinstance(arm, Instruction) and phi in arm.operands for arm in value.operands)
