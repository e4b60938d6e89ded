"""The operations, and the fixed details that some of them carry in `Instruction.detail`."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple


class Op(Enum):
    # Enum's own hash is written in Python, and passes look operations up constantly.
    __hash__ = object.__hash__

    ADD = auto()
    SUB = auto()
    MUL = auto()
    UDIV = auto()
    SDIV = auto()
    UREM = auto()
    AND = auto()
    OR = auto()
    XOR = auto()
    SHL = auto()
    LSHR = auto()
    ASHR = auto()
    UMUL_HI = auto()
    SMUL_HI = auto()
    BIT_COUNT = auto()
    BIT_REVERSE = auto()
    # Detail: true if the driver may contract or reorder it.
    FADD = auto()
    FSUB = auto()
    FMUL = auto()
    FDIV = auto()
    FNEG = auto()
    GLSL = auto()  # detail: the name of a GLSL.std.450 instruction
    # Detail: LLVM's name for the predicate.
    ICMP = auto()
    FCMP = auto()
    SELECT = auto()
    TRUNC = auto()
    ZEXT = auto()
    SEXT = auto()
    FCONVERT = auto()
    FTOS = auto()
    FTOU = auto()
    STOF = auto()
    UTOF = auto()
    BITCAST = auto()
    PACK = auto()
    EXTRACT = auto()  # detail: the member's index
    PHI = auto()  # `blocks` has the predecessor of each operand
    CALL = auto()  # detail: the Function, which has no effects
    BARRIER = auto()  # detail: Fence
    FENCE = auto()  # detail: Fence
    SUBGROUP = auto()  # detail: SPIR-V's name for it without OpGroupNonUniform, and its scan

    # From the front end. Passes lower all of these.
    ARGUMENT = auto()  # detail: a by-value argument's ordinal, and a byte offset in it
    WORK_ITEM = auto()  # detail: the function's name without `get_`, and the dimension
    FMA_IS_FUSED = auto()
    FLUSHES_DOUBLES = auto()
    POINTER_ADD = auto()  # pointer, index; detail: the stride in bytes
    POINTER_TO_INT = auto()
    INT_TO_POINTER = auto()
    POINTS_INTO = auto()  # pointer; detail: an address space
    LOAD = auto()  # pointer; detail: Access
    STORE = auto()  # pointer, value; detail: Access
    ATOMIC = auto()  # pointer, operands; detail: Atomic
    IMAGE_READ = auto()  # image, sampler or null, coordinates; detail: the texel type's name
    IMAGE_WRITE = auto()  # image, texel, coordinates; detail: the texel type's name
    IMAGE_QUERY = auto()  # image; detail: the function's name without `get_image_`
    PRINTF_RESERVE = auto()  # how many words, in how many records; gives the first one's place
    PRINTF = auto()  # a place, the words of a record; gives the next one's place
    CLAMP_INDEX = auto()  # index, the last valid index
    BOUNDED = auto()  # its operand; detail: the least and the most that this can be
    # Its first operand, whose use is a fault unless the second is true. Detail: the Site.
    GUARDED = auto()

    # For the emitter. The first operand of most is a Variable, and indices follow it.
    READ = auto()  # detail: true if volatile
    WRITE = auto()  # the value comes last; detail: true if volatile
    ATOMIC_ELEMENT = auto()  # variable, index, operands; detail: Atomic
    ARRAY_LENGTH = auto()
    SPEC_CONSTANT = auto()  # detail: its id, and its default
    TEXEL_FETCH = auto()  # image, coordinates
    TEXEL_SAMPLE = auto()  # image, sampler, coordinates
    TEXEL_WRITE = auto()  # image, coordinates, texel
    IMAGE_SIZE = auto()

    # Terminators. `blocks` has the targets.
    JUMP = auto()  # detail of JUMP and BRANCH on a back edge: "dont_unroll" or None
    BRANCH = auto()
    SWITCH = auto()  # the first target is the default; detail: the values of the others
    RETURN = auto()
    UNREACHABLE = auto()


TERMINATORS = frozenset({Op.JUMP, Op.BRANCH, Op.SWITCH, Op.RETURN, Op.UNREACHABLE})
# Several work-items must reach these together.
CONVERGENT = frozenset({Op.BARRIER, Op.SUBGROUP})
EFFECTS = TERMINATORS | {
    *(Op.BARRIER, Op.FENCE, Op.PRINTF_RESERVE, Op.PRINTF),
    *(Op.STORE, Op.ATOMIC, Op.IMAGE_WRITE),
    *(Op.WRITE, Op.ATOMIC_ELEMENT, Op.TEXEL_WRITE),
}
INTEGER_ARITHMETIC = frozenset(
    {Op.ADD, Op.SUB, Op.MUL, Op.UDIV, Op.SDIV, Op.UREM}
    | {Op.AND, Op.OR, Op.XOR, Op.SHL, Op.LSHR, Op.ASHR}
)
MEMORY_ACCESSES = frozenset({Op.LOAD, Op.STORE, Op.ATOMIC})
IMAGE_ACCESSES = frozenset({Op.IMAGE_READ, Op.IMAGE_WRITE, Op.IMAGE_QUERY})


class Access(NamedTuple):
    align: int
    volatile: bool = False
    # A block copy moves words whatever the memory holds, so says nothing about its type.
    is_copy: bool = False


class Atomic(NamedTuple):
    # load, store, exchange, compare_exchange (new, then expected), add, sub, and, or, xor,
    # smin, smax, umin or umax
    operation: str
    is_ordered: bool = False  # stronger than relaxed


class Fence(NamedTuple):
    local_memory: bool
    global_memory: bool
    images: bool = False
    scope: str = "work_group"  # or "sub_group" or "device"
