"""Translate one lowered, structured function, instruction by instruction."""

from __future__ import annotations

from collections.abc import Callable

from clnb.errors import Location
from clnb.interface.images import ImageInfo
from clnb.ir.ops import CALLS, Atomic, Cases, Fence, GroupOperation, Op, SpecConstant
from clnb.ir.types import BOOL, F32, I32, I64, VOID, Type, record
from clnb.ir.values import Block, Constant, Function, Instruction, Value, Variable
from clnb.spirv.grammar import GLSL, GROUP_OPERATIONS
from clnb.spirv.variables import BLOCK_CLASSES, Variables
from clnb.spirv.words import ModuleWords, Section

_SIGNED_ORDERS = ("SMin", "SMax", "SClamp")
_PLAIN = {
    **{Op.ADD: "IAdd", Op.SUB: "ISub", Op.MUL: "IMul"},
    **{Op.UDIV: "UDiv", Op.SDIV: "SDiv", Op.UREM: "UMod"},
    **{Op.AND: "BitwiseAnd", Op.OR: "BitwiseOr", Op.XOR: "BitwiseXor"},
    **{Op.SHL: "ShiftLeftLogical", Op.LSHR: "ShiftRightLogical", Op.ASHR: "ShiftRightArithmetic"},
    **{Op.BIT_COUNT: "BitCount", Op.BIT_REVERSE: "BitReverse"},
    **{Op.TRUNC: "UConvert", Op.ZEXT: "UConvert", Op.SEXT: "SConvert"},
    **{Op.FTOS: "ConvertFToS", Op.FTOU: "ConvertFToU"},
    Op.UTOF: "ConvertUToF",
    **{Op.BITCAST: "Bitcast", Op.SELECT: "Select", Op.PACK: "CompositeConstruct"},
}
_LOGICAL = {Op.AND: "LogicalAnd", Op.OR: "LogicalOr", Op.XOR: "LogicalNotEqual"}
_FLOAT = {
    **{Op.FADD: "FAdd", Op.FSUB: "FSub", Op.FMUL: "FMul", Op.FDIV: "FDiv", Op.FNEG: "FNegate"},
    Op.FCONVERT: "FConvert",  # without NoContraction, lavapipe takes (double)(float)x for x
}
_RELATIONS = {
    **{"eq": "Equal", "ne": "NotEqual", "lt": "LessThan", "gt": "GreaterThan"},
    **{"le": "LessThanEqual", "ge": "GreaterThanEqual"},
}
_ATOMICS = {
    **{"load": "Load", "store": "Store", "exchange": "Exchange", "add": "IAdd", "sub": "ISub"},
    **{"and": "And", "or": "Or", "xor": "Xor", "compare_exchange": "CompareExchange"},
    **{"smin": "SMin", "smax": "SMax", "umin": "UMin", "umax": "UMax"},
    **{"fadd": "FAddEXT", "fmin": "FMinEXT", "fmax": "FMaxEXT"},
}
# The end of the capability's name, and of the extension's.
_FLOAT_ATOMICS = {
    "fadd": ("Add", "add"),
    **dict.fromkeys(("fmin", "fmax"), ("MinMax", "min_max")),
}
_DOT_PRODUCTS = {"ss": "SDot", "su": "SUDot", "uu": "UDot"}
_FOUR_BYTES = 0  # the packed format of a dot product's operands
_SUBGROUP_CAPABILITIES = {
    **{"All": "Vote", "Any": "Vote", "Shuffle": "Shuffle", "ShuffleXor": "Shuffle"},
    **{"ShuffleUp": "ShuffleRelative", "ShuffleDown": "ShuffleRelative"},
}
_SCOPES = {"device": 1, "work_group": 2, "sub_group": 3}
_LOOP_CONTROLS = {None: 0, "dont_unroll": 2}
_ACQUIRE, _RELEASE, _ACQUIRE_RELEASE = 0x2, 0x4, 0x8
_BUFFER_MEMORY, _WORKGROUP_MEMORY, _IMAGE_MEMORY = 0x40, 0x100, 0x800
_VOLATILE, _ALIGNED, _LOD = 0x1, 0x2, 0x2
_BY_ADDRESS = "PhysicalStorageBuffer"  # such a variable only describes the address after it


class FunctionWriter:
    def __init__(
        self, variables: Variables, function_id: Callable[[Function], int], with_lines: bool
    ) -> None:
        self.module: ModuleWords = variables.module
        self.variables = variables
        self.function_id = function_id
        self.with_lines = with_lines
        self.global_variables: dict[int, str] = {}  # those used, with their storage classes
        self.float_widths: set[int] = set()
        self._ids: dict[Value | Block, int] = {}
        self._locals = Section()
        self._code = Section()

    def write(self, function: Function, id: int) -> None:
        module, head = self.module, Section()
        result = module.type(function.return_type)
        parameters = [module.type(each.type) for each in function.parameters]
        head.add("Function", result, id, 0, module.shared_type("TypeFunction", result, *parameters))
        self._ids.update({each: module.new_id() for each in function.parameters})
        self._ids.update({each: module.new_id() for each in function.blocks})
        for parameter, type in zip(function.parameters, parameters, strict=True):
            head.add("FunctionParameter", type, self._ids[parameter])
        for block in function.blocks:
            (head if block is function.blocks[0] else self._code).add("Label", self._ids[block])
            self._block(block)
        self._code.add("FunctionEnd")
        module.functions += head + self._locals + self._code

    def _block(self, block: Block) -> None:
        line: Location | None = None
        for instruction in block.instructions:
            at = instruction.location
            if self.with_lines and at and (not line or at[:2] != line[:2]):
                self._code.add("Line", self.module.file(at.file), at.line, at.column)
                line = at
            op, type = instruction.op, instruction.type
            if type.is_float:
                self.float_widths.add(type.bits)
            if op in _PLAIN:
                name = _LOGICAL[op] if type is BOOL and op in _LOGICAL else _PLAIN[op]
                self._ids[instruction] = self._op(name, type, *self._operands(instruction))
            elif instruction is block.terminator:
                self._terminator(block, instruction)
            else:
                self._ids[instruction] = _WRITERS[op](self, instruction) or 0

    def _id(self, value: Value) -> int:
        if value in self._ids:
            return self._ids[value]
        if isinstance(value, Constant):
            return self.module.constant(value.bits, value.type)
        assert isinstance(value, Variable)
        self._ids[value] = id = self.variables.declare(value, self._locals)
        if value.storage_class != "Function":
            self.global_variables[id] = value.storage_class
        return id

    def _operands(self, instruction: Instruction) -> list[int]:
        return [self._id(each) for each in instruction.operands]

    def _op(self, name: str, type: Type | int, *operands: int) -> int:
        id = self.module.new_id()
        self._code.add(
            name, type if isinstance(type, int) else self.module.type(type), id, *operands
        )
        return id

    def _terminator(self, block: Block, instruction: Instruction) -> None:
        code, operands = self._code, self._operands(instruction)
        targets = [self._ids[each] for each in instruction.blocks]
        if block.merge and block.continue_target:
            control = _LOOP_CONTROLS[block.loop_hint]
            code.add("LoopMerge", self._ids[block.merge], self._ids[block.continue_target], control)
        elif block.merge:
            code.add("SelectionMerge", self._ids[block.merge], 0)
        match instruction.op:
            case Op.JUMP:
                code.add("Branch", *targets)
            case Op.BRANCH:
                code.add("BranchConditional", *operands, *targets)
            case Op.SWITCH:
                cases = zip(instruction.detail_as(Cases).values, targets[1:], strict=True)
                code.add(
                    "Switch", *operands, targets[0], *(word for case in cases for word in case)
                )
            case Op.RETURN:
                code.add("ReturnValue" if operands else "Return", *operands)
            case _:
                code.add("Unreachable")

    # Arithmetic

    def _float(self, instruction: Instruction) -> int:
        id = self._op(_FLOAT[instruction.op], instruction.type, *self._operands(instruction))
        if not instruction.detail:  # or drivers reassociate
            self.module.decorate(id, "NoContraction")
        return id

    def _signed(self, type: Type) -> int:
        """SPIRV-Tools' optimizer, which is in SwiftShader, folds some operations by their type's
        sign, and not by their own.
        """
        return self.module.shared_type("TypeInt", type.bits, 1)

    def _signed_to_float(self, instruction: Instruction) -> int:
        (value,) = instruction.operands
        signed = self._op("Bitcast", self._signed(value.type), self._id(value))
        return self._op("ConvertSToF", instruction.type, signed)

    def _glsl(self, instruction: Instruction) -> int:
        operands = self.module.instruction_set("GLSL.std.450"), GLSL[instruction.name]
        if instruction.name in _SIGNED_ORDERS:
            signed = self._signed(instruction.type)
            id = self._op("ExtInst", signed, *operands, *self._operands(instruction))
            return self._op("Bitcast", instruction.type, id)
        id = self._op("ExtInst", instruction.type, *operands, *self._operands(instruction))
        if instruction.detail == "Fma":
            self.module.decorate(id, "NoContraction")
        return id

    def _compare_integers(self, instruction: Instruction) -> int:
        sign, relation = instruction.name[:-2].upper(), _RELATIONS[instruction.name[-2:]]
        return self._op((sign or "I") + relation, BOOL, *self._operands(instruction))

    def _compare_floats(self, instruction: Instruction) -> int:
        predicate, operands = instruction.name, self._operands(instruction)
        self.float_widths.add(instruction.operands[0].type.bits)
        if predicate not in ("ord", "uno"):
            family = "FOrd" if predicate[0] == "o" else "FUnord"
            return self._op(family + _RELATIONS[predicate[1:]], BOOL, *operands)
        either = self._op("LogicalOr", BOOL, *(self._op("IsNan", BOOL, each) for each in operands))
        return either if predicate == "uno" else self._op("LogicalNot", BOOL, either)

    def _multiply_high(self, instruction: Instruction) -> int:
        name = "UMulExtended" if instruction.op is Op.UMUL_HI else "SMulExtended"
        halves = self._op(name, record((I32, I32)), *self._operands(instruction))
        return self._op("CompositeExtract", I32, halves, 1)

    def _packed_dot(self, instruction: Instruction) -> int:
        for capability in ("DotProduct", "DotProductInput4x8BitPacked"):
            self.module.require(capability, "SPV_KHR_integer_dot_product")
        name = _DOT_PRODUCTS[instruction.name] + ("AccSat" if instruction.operands[2:] else "")
        return self._op(name, I32, *self._operands(instruction), _FOUR_BYTES)

    def _extract(self, instruction: Instruction) -> int:
        operands = *self._operands(instruction), instruction.detail_as(int)
        return self._op("CompositeExtract", instruction.type, *operands)

    def _call(self, instruction: Instruction) -> int:
        callee = self.function_id(instruction.callee)
        return self._op("FunctionCall", instruction.type, callee, *self._operands(instruction))

    def _spec_constant(self, instruction: Instruction) -> int:
        return self.module.spec_constant(*instruction.detail_as(SpecConstant))

    # Memory

    def _pointer(self, type: Type, variable: Value, *indices: Value) -> int:
        assert isinstance(variable, Variable)
        if variable.storage_class == _BY_ADDRESS:
            block = self.variables.pointer_type_of(variable)
            ids = [self._op("ConvertUToPtr", block, self._id(indices[0])), self.module.constant(0)]
        else:
            ids = [self._id(each) for each in (variable, *indices)]
        if variable.storage_class in BLOCK_CLASSES and variable.length is not None:
            ids.insert(1, self.module.constant(0))
        if len(ids) == 1:
            return ids[0]
        pointer = self.module.pointer(variable.storage_class, self.module.type(type))
        return self._op("AccessChain", pointer, *ids)

    @staticmethod
    def _memory_operands(access: Instruction) -> list[int]:
        variable, mask = access.operands[0], _VOLATILE if access.detail else 0
        assert isinstance(variable, Variable)
        if variable.storage_class == _BY_ADDRESS:
            return [mask | _ALIGNED, variable.element.size]
        return [mask] if mask else []

    def _read(self, instruction: Instruction) -> int:
        pointer = self._pointer(instruction.type, *instruction.operands)
        return self._op("Load", instruction.type, pointer, *self._memory_operands(instruction))

    def _write(self, instruction: Instruction) -> None:
        *place, value = instruction.operands
        pointer = self._pointer(value.type, *place)
        self._code.add("Store", pointer, self._id(value), *self._memory_operands(instruction))

    def _array_length(self, instruction: Instruction) -> int:
        return self._op("ArrayLength", I32, *self._operands(instruction), 0)

    def _atomic(self, instruction: Instruction) -> int | None:
        atomic = instruction.detail_as(Atomic)
        variable, index, *values = instruction.operands
        assert isinstance(variable, Variable)
        if variable.element is I64:
            self.module.require("Int64Atomics")
        if atomic.operation in _FLOAT_ATOMICS:
            kind, extension = _FLOAT_ATOMICS[atomic.operation]
            self.module.require(
                f"AtomicFloat{variable.element.bits}{kind}EXT",
                f"SPV_EXT_shader_atomic_float_{extension}",
            )
        orders = {
            "load": [_ACQUIRE],
            "store": [_RELEASE],
            "compare_exchange": [_ACQUIRE_RELEASE, _ACQUIRE],
        }
        semantics = [
            order | _BUFFER_MEMORY | _WORKGROUP_MEMORY if atomic.is_ordered else 0
            for order in orders.get(atomic.operation, [_ACQUIRE_RELEASE])
        ]
        scope = _SCOPES["work_group" if variable.storage_class == "Workgroup" else "device"]
        operands = [
            self._pointer(variable.element, variable, index),
            *map(self.module.constant, (scope, *semantics)),
            *map(self._id, values),
        ]
        name = f"Atomic{_ATOMICS[atomic.operation]}"
        if instruction.type is not VOID:
            return self._op(name, instruction.type, *operands)
        self._code.add(name, *operands)
        return None

    def _barrier(self, instruction: Instruction) -> None:
        fence = instruction.detail_as(Fence)
        memory = _BUFFER_MEMORY if fence.global_memory else 0
        if fence.images:
            memory |= _IMAGE_MEMORY
        if fence.local_memory or not memory:
            memory |= _WORKGROUP_MEMORY
        if fence.scope == "sub_group":
            self.variables.require_subgroups()
        scope, semantics = map(
            self.module.constant, (_SCOPES[fence.scope], memory | _ACQUIRE_RELEASE)
        )
        if instruction.op is Op.BARRIER:
            self._code.add("ControlBarrier", scope, scope, semantics)
        else:
            self._code.add("MemoryBarrier", scope, semantics)

    def _subgroup(self, instruction: Instruction) -> int:
        name, scan, cluster_size = instruction.detail_as(GroupOperation)
        self.variables.require_subgroups()
        family = "Clustered" if cluster_size else _SUBGROUP_CAPABILITIES.get(name, "Arithmetic")
        self.module.require(f"GroupNonUniform{family}")
        operands = [GROUP_OPERATIONS[scan]] if scan else []
        scope = self.module.constant(_SCOPES["sub_group"])
        operands = [scope, *operands, *self._operands(instruction)]
        operands += [self.module.constant(cluster_size)] if cluster_size else []
        return self._op(f"GroupNonUniform{name}", instruction.type, *operands)

    # Images

    def _image(self, instruction: Instruction) -> tuple[ImageInfo, int, int]:
        """The first operand's description, its loaded handle, and the type of its texels."""
        variable = instruction.operands[0]
        assert isinstance(variable, Variable)
        assert variable.image
        image = variable.image
        handle = self._op(
            "Load", self.variables.image_type(image, variable.format), self._id(variable)
        )
        return (
            image,
            handle,
            self.module.shared_type("TypeVector", self.variables.texel_scalar(image), 4),
        )

    def _require_without_format(self, access: Instruction, action: str) -> None:
        variable = access.operands[0]
        assert isinstance(variable, Variable)
        if not variable.format:
            self.module.require(f"StorageImage{action}WithoutFormat")

    def _lod(self, image: ImageInfo) -> list[int]:
        return [self.module.constant(0)] if image.sampled and not image.buffer else []

    def _read_texel(self, instruction: Instruction) -> int:
        module, (image, handle, texel) = self.module, self._image(instruction)
        where = self._id(instruction.operands[-1])
        if instruction.op is Op.TEXEL_SAMPLE:
            sampler = self._op(
                "Load", module.shared_type("TypeSampler"), self._id(instruction.operands[1])
            )
            pair = module.shared_type("TypeSampledImage", self.variables.image_type(image))
            both = self._op("SampledImage", pair, handle, sampler)
            id = self._op(
                "ImageSampleExplicitLod", texel, both, where, _LOD, module.constant(0, F32)
            )
        elif image.sampled:
            lod = self._lod(image)
            id = self._op("ImageFetch", texel, handle, where, *[_LOD] * len(lod), *lod)
        else:
            self._require_without_format(instruction, "Read")
            id = self._op("ImageRead", texel, handle, where)
        return self._op("Bitcast", instruction.type, id) if image.element == "int" else id

    def _write_texel(self, instruction: Instruction) -> None:
        image, handle, texel = self._image(instruction)
        _, where, value = self._operands(instruction)
        self._require_without_format(instruction, "Write")
        value = self._op("Bitcast", texel, value) if image.element == "int" else value
        self._code.add("ImageWrite", handle, where, value)

    def _image_size(self, instruction: Instruction) -> int:
        image, handle, _ = self._image(instruction)
        self.module.require("ImageQuery")
        lod = self._lod(image)
        return self._op(
            "ImageQuerySizeLod" if lod else "ImageQuerySize", instruction.type, handle, *lod
        )


_WRITERS: dict[Op, Callable[[FunctionWriter, Instruction], int | None]] = {
    **dict.fromkeys(_FLOAT, FunctionWriter._float),
    **dict.fromkeys((Op.UMUL_HI, Op.SMUL_HI), FunctionWriter._multiply_high),
    **dict.fromkeys((Op.BARRIER, Op.FENCE), FunctionWriter._barrier),
    **dict.fromkeys((Op.TEXEL_FETCH, Op.TEXEL_SAMPLE), FunctionWriter._read_texel),
    **dict.fromkeys(CALLS, FunctionWriter._call),
    Op.GLSL: FunctionWriter._glsl,
    Op.STOF: FunctionWriter._signed_to_float,
    Op.ICMP: FunctionWriter._compare_integers,
    Op.FCMP: FunctionWriter._compare_floats,
    Op.PACKED_DOT: FunctionWriter._packed_dot,
    Op.EXTRACT: FunctionWriter._extract,
    Op.SPEC_CONSTANT: FunctionWriter._spec_constant,
    Op.READ: FunctionWriter._read,
    Op.WRITE: FunctionWriter._write,
    Op.ARRAY_LENGTH: FunctionWriter._array_length,
    Op.ATOMIC_ELEMENT: FunctionWriter._atomic,
    Op.SUBGROUP: FunctionWriter._subgroup,
    Op.TEXEL_WRITE: FunctionWriter._write_texel,
    Op.IMAGE_SIZE: FunctionWriter._image_size,
}
