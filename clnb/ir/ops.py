"""The one table of operations: what each takes and gives, what it does, and where it may stand.

The verifier reads it. To add an operation, add a row here, and lower it in a pass or the emitter.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, Flag, auto
from types import NoneType, UnionType
from typing import NamedTuple

from clnb.interface.checks import Site
from clnb.interface.marks import Mark


class Access(NamedTuple):
    align: int
    volatile: bool = False
    # A block copy moves words whatever the memory holds, so says nothing about its type.
    is_copy: bool = False


class Atomic(NamedTuple):
    # load, store, exchange, compare_exchange (new, then expected), add, sub, and, or, xor,
    # smin, smax, umin, umax, or on a float's bits fadd, fmin or fmax
    operation: str
    is_ordered: bool = False  # stronger than relaxed


class Fence(NamedTuple):
    local_memory: bool
    global_memory: bool
    images: bool = False
    scope: str = "work_group"  # or "sub_group" or "device"


class ArgumentPart(NamedTuple):
    ordinal: int
    offset_bytes: int


class Query(NamedTuple):
    name: str  # of the work-item function, without `get_`
    axis: int = 0


class GroupOperation(NamedTuple):
    name: str  # SPIR-V's, without OpGroupNonUniform
    scan: str | None = None
    cluster_size: int = 0  # of a ClusteredReduce


class SpecConstant(NamedTuple):
    spec_id: int
    default: int


class Interval(NamedTuple):
    """Signed, and both ends are included."""

    low: int
    high: int


class Cases(NamedTuple):
    values: tuple[int, ...]  # for each target but the first, which is the default


class Callee:
    """The base of Function, which is itself made of these operations."""


Detail = (bool | int | str | Callee | Site | Mark | Access | Atomic | Fence | None) | (
    ArgumentPart | Query | GroupOperation | SpecConstant | Interval | Cases
)


class Kind(Enum):
    """What the type of an operand or of a result may be."""

    NONE = auto()
    BOOL = auto()
    WORD = auto()  # i32
    INTEGER = auto()  # of any width
    FLOAT = auto()
    NUMBER = auto()  # a float, or an integer that is no bool
    NUMBERS = auto()  # one, or a vector of them
    POINTER = auto()
    VARIABLE = auto()
    VALUE = auto()  # anything but a variable
    RESULT = auto()  # the result's own type
    FIRST = auto()  # the first operand's type


class Effect(Enum):
    NONE = auto()  # it can go if its result is not used
    WRITES = auto()
    SYNCHRONIZES = auto()  # several work-items must reach it together
    COMMUNICATES = auto()  # likewise, but only its result matters
    ENDS_BLOCK = auto()


class Stage(Flag):
    IMPORTED = auto()  # as the front end leaves a function
    LOWERING = auto()  # between passes
    FINAL = auto()  # as the emitter takes it


@dataclass(frozen=True, eq=False)
class Rule:
    result: Kind
    operands: tuple[Kind, ...] = ()
    more: Kind | None = None  # of any number of further operands
    detail: type | UnionType = NoneType
    effect: Effect = Effect.NONE
    stages: Stage = Stage.IMPORTED | Stage.LOWERING | Stage.FINAL


_NONE, _BOOL, _WORD, _INTEGER, _FLOAT = Kind.NONE, Kind.BOOL, Kind.WORD, Kind.INTEGER, Kind.FLOAT
_NUMBER, _NUMBERS, _POINTER, _VARIABLE = Kind.NUMBER, Kind.NUMBERS, Kind.POINTER, Kind.VARIABLE
_VALUE, _RESULT, _FIRST = Kind.VALUE, Kind.RESULT, Kind.FIRST
_WRITES, _ENDS = Effect.WRITES, Effect.ENDS_BLOCK
_EARLY, _LATE = Stage.IMPORTED | Stage.LOWERING, Stage.LOWERING | Stage.FINAL
_PAIR = (_RESULT, _RESULT)


class Op(Enum):
    """An operation. Its value is its Rule, and a comment names operands and then the detail."""

    # Enum's own hash is written in Python, and passes look operations up constantly.
    __hash__ = object.__hash__

    ADD = Rule(_INTEGER, _PAIR)
    SUB = Rule(_INTEGER, _PAIR)
    MUL = Rule(_INTEGER, _PAIR)
    UDIV = Rule(_INTEGER, _PAIR)
    SDIV = Rule(_INTEGER, _PAIR)
    UREM = Rule(_INTEGER, _PAIR)
    AND = Rule(_INTEGER, _PAIR)
    OR = Rule(_INTEGER, _PAIR)
    XOR = Rule(_INTEGER, _PAIR)
    SHL = Rule(_INTEGER, _PAIR)
    LSHR = Rule(_INTEGER, _PAIR)
    ASHR = Rule(_INTEGER, _PAIR)
    UMUL_HI = Rule(_WORD, _PAIR)
    SMUL_HI = Rule(_WORD, _PAIR)
    BIT_COUNT = Rule(_WORD, (_RESULT,))
    BIT_REVERSE = Rule(_WORD, (_RESULT,))
    # Two words of four bytes, and any word to add with saturation; their signs: ss, su or uu.
    PACKED_DOT = Rule(_WORD, _PAIR, _RESULT, str)
    # True if the driver may contract or reorder it.
    FADD = Rule(_FLOAT, _PAIR, detail=bool | None)
    FSUB = Rule(_FLOAT, _PAIR, detail=bool | None)
    FMUL = Rule(_FLOAT, _PAIR, detail=bool | None)
    FDIV = Rule(_FLOAT, _PAIR, detail=bool | None)
    FNEG = Rule(_FLOAT, (_RESULT,))
    GLSL = Rule(_NUMBERS, (_NUMBERS,), _NUMBER, str)  # the name of a GLSL.std.450 instruction
    ICMP = Rule(_BOOL, (_VALUE, _FIRST), detail=str)  # integers or pointers; LLVM's predicate
    FCMP = Rule(_BOOL, (_FLOAT, _FIRST), detail=str)
    SELECT = Rule(_VALUE, (_BOOL, *_PAIR))
    TRUNC = Rule(_INTEGER, (_INTEGER,))
    ZEXT = Rule(_INTEGER, (_INTEGER,))
    SEXT = Rule(_INTEGER, (_INTEGER,))
    FCONVERT = Rule(_FLOAT, (_FLOAT,))
    FTOS = Rule(_INTEGER, (_FLOAT,))
    FTOU = Rule(_INTEGER, (_FLOAT,))
    STOF = Rule(_FLOAT, (_INTEGER,))
    UTOF = Rule(_FLOAT, (_INTEGER,))
    BITCAST = Rule(_NUMBERS, (_NUMBERS,))
    PACK = Rule(_VALUE, more=_VALUE)
    EXTRACT = Rule(_VALUE, (_VALUE,), detail=int)  # the member's index
    PHI = Rule(_VALUE, more=_RESULT, stages=_EARLY)  # `blocks` has each operand's predecessor
    CALL = Rule(_VALUE, more=_VALUE, detail=Callee)  # which has no effects
    # Of a helper that may do whatever its kernel may, and so even meet a barrier.
    CALL_WITH_EFFECTS = Rule(_VALUE, more=_VALUE, detail=Callee, effect=Effect.SYNCHRONIZES)
    BARRIER = Rule(_NONE, detail=Fence, effect=Effect.SYNCHRONIZES)
    FENCE = Rule(_NONE, detail=Fence, effect=_WRITES)
    SUBGROUP = Rule(_VALUE, (_RESULT,), _INTEGER, GroupOperation, Effect.COMMUNICATES)

    # From the front end. Passes lower all of these.
    ARGUMENT = Rule(_NUMBER, detail=ArgumentPart, stages=_EARLY)
    WORK_ITEM = Rule(_WORD, detail=Query, stages=_EARLY)
    FMA_IS_FUSED = Rule(_BOOL, stages=_EARLY)
    MATHS_IS_ACCURATE = Rule(_BOOL, stages=_EARLY)
    FLUSHES_DOUBLES = Rule(_BOOL, stages=_EARLY)
    POINTER_ADD = Rule(_POINTER, (_POINTER, _INTEGER), detail=int, stages=_EARLY)  # the stride
    POINTER_TO_INT = Rule(_INTEGER, (_POINTER,), stages=_EARLY)
    # An address, and the roots that it may be in, where other functions alone show that.
    INT_TO_POINTER = Rule(_POINTER, (_INTEGER,), _POINTER, stages=_EARLY)
    POINTS_INTO = Rule(_BOOL, (_POINTER,), detail=str, stages=_EARLY)  # an address space
    LOAD = Rule(_NUMBERS, (_POINTER,), detail=Access, stages=_EARLY)
    STORE = Rule(_NONE, (_POINTER, _NUMBERS), None, Access, _WRITES, _EARLY)
    ATOMIC = Rule(_VALUE, (_POINTER,), _INTEGER, Atomic, _WRITES, _EARLY)
    # The image, a sampler or null (or else the texel), coordinates; the texel type's name.
    IMAGE_READ = Rule(_NUMBERS, (_POINTER, _POINTER), _NUMBER, str, stages=_EARLY)
    IMAGE_WRITE = Rule(_NONE, (_POINTER, _NUMBERS), _WORD, str, _WRITES, _EARLY)
    IMAGE_QUERY = Rule(_WORD, (_POINTER,), detail=str, stages=_EARLY)  # what follows `get_image_`
    # How many words, in how many records. It gives the first one's place.
    PRINTF_RESERVE = Rule(_WORD, _PAIR, effect=_WRITES, stages=_EARLY)
    PRINTF = Rule(_WORD, (_WORD,), _WORD, effect=_WRITES, stages=_EARLY)  # a place, and a record
    # It holds a load that may be faulty, even if nothing uses its value. Only checks need that.
    KEEP = Rule(_NONE, (_VALUE,), effect=_WRITES, stages=_EARLY)
    # It gives its first operand, whose use is a fault unless the second is true.
    GUARDED = Rule(_VALUE, (_RESULT, _BOOL), detail=Site, stages=_EARLY)
    # What the source does here, for the instruments that follow it. MARKED gives its first operand.
    MARK = Rule(_NONE, more=_VALUE, detail=Mark, effect=_WRITES, stages=_EARLY)
    MARKED = Rule(_VALUE, (_RESULT,), _RESULT, Mark, stages=_EARLY)

    # Made by one pass, for a later one.
    # Which of the roots after it a pointer is in, from 1 or else 0; and its bytes from their start.
    POINTER_ROOT = Rule(_WORD, (_POINTER,), _POINTER, stages=_EARLY)
    POINTER_OFFSET = Rule(_INTEGER, (_POINTER,), stages=_EARLY)
    CLAMP_INDEX = Rule(_INTEGER, _PAIR, stages=Stage.LOWERING)  # an index, and the last valid one
    BOUNDED = Rule(_WORD, (_RESULT,), detail=Interval, stages=_EARLY)  # gives its operand

    # For the emitter. Indices follow the variable, and then any value. True means volatile.
    READ = Rule(_VALUE, (_VARIABLE,), _INTEGER, bool | None, stages=_LATE)
    WRITE = Rule(_NONE, (_VARIABLE, _VALUE), _VALUE, bool | None, _WRITES, _LATE)
    ATOMIC_ELEMENT = Rule(_VALUE, (_VARIABLE, _INTEGER), _NUMBER, Atomic, _WRITES, _LATE)
    ARRAY_LENGTH = Rule(_WORD, (_VARIABLE,), stages=_LATE)
    SPEC_CONSTANT = Rule(_WORD, detail=SpecConstant, stages=_LATE)
    # The image, any sampler, the coordinates, and any texel.
    TEXEL_FETCH = Rule(_NUMBERS, (_VARIABLE, _NUMBERS), stages=_LATE)
    TEXEL_SAMPLE = Rule(_NUMBERS, (_VARIABLE, _VARIABLE, _NUMBERS), stages=_LATE)
    TEXEL_WRITE = Rule(_NONE, (_VARIABLE, _NUMBERS, _NUMBERS), effect=_WRITES, stages=_LATE)
    IMAGE_SIZE = Rule(_NUMBERS, (_VARIABLE,), stages=_LATE)

    # `blocks` has the targets. On a back edge, the detail may be "dont_unroll".
    JUMP = Rule(_NONE, detail=str | None, effect=_ENDS)
    BRANCH = Rule(_NONE, (_BOOL,), detail=str | None, effect=_ENDS)
    SWITCH = Rule(_NONE, (_WORD,), detail=Cases, effect=_ENDS)
    RETURN = Rule(_NONE, more=_VALUE, effect=_ENDS)
    UNREACHABLE = Rule(_NONE, effect=_ENDS, stages=_LATE)


def _having(*effects: Effect) -> frozenset[Op]:
    return frozenset(op for op in Op if op.value.effect in effects)


TERMINATORS = _having(Effect.ENDS_BLOCK)
CONVERGENT = _having(Effect.SYNCHRONIZES, Effect.COMMUNICATES)
EFFECTS = _having(Effect.WRITES, Effect.SYNCHRONIZES, Effect.ENDS_BLOCK)
INTEGER_ARITHMETIC = frozenset(
    {Op.ADD, Op.SUB, Op.MUL, Op.UDIV, Op.SDIV, Op.UREM}
    | {Op.AND, Op.OR, Op.XOR, Op.SHL, Op.LSHR, Op.ASHR}
)
CALLS = frozenset({Op.CALL, Op.CALL_WITH_EFFECTS})
MEMORY_ACCESSES = frozenset({Op.LOAD, Op.STORE, Op.ATOMIC})
IMAGE_ACCESSES = frozenset({Op.IMAGE_READ, Op.IMAGE_WRITE, Op.IMAGE_QUERY})
