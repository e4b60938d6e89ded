"""The part of SPIR-V that compute kernels use: numbers and operands, from the specification."""

from __future__ import annotations

MAGIC = 0x07230203


def _numbered(text: str) -> dict[str, int]:
    """`A B 7 C D` numbers A 0, B 1, C 7 and D 8."""
    table, number = {}, 0
    for word in text.split():
        if word.isdigit():
            number = int(word)
        else:
            table[word], number = number, number + 1
    return table


# Operand patterns: t result type, r result, i id, n number, s string, or a key of ENUMS.
# The last letter repeats. Instructions are grouped by pattern.
_INSTRUCTIONS = {
    "n": "0 Nop 56 FunctionEnd 253 Return 255 Unreachable 317 NoLine",
    "tri": """1 Undef 41 ConstantTrue ConstantFalse 44 ConstantComposite 48 SpecConstantTrue
        SpecConstantFalse 51 SpecConstantComposite 55 FunctionParameter 57 FunctionCall
        46 ConstantNull 65 AccessChain InBoundsAccessChain PtrAccessChain 77 VectorExtractDynamic
        VectorInsertDynamic 80 CompositeConstruct 83 CopyObject 86 SampledImage 100 Image
        103 ImageQuerySizeLod ImageQuerySize 109 ConvertFToU ConvertFToS ConvertSToF ConvertUToF
        UConvert SConvert FConvert 120 ConvertUToPtr 124 Bitcast 126 SNegate FNegate
        IAdd FAdd ISub FSub IMul FMul
        UDiv SDiv FDiv UMod SRem SMod FRem FMod VectorTimesScalar 148 Dot IAddCarry ISubBorrow
        UMulExtended SMulExtended 154 Any All IsNan IsInf 164 LogicalEqual LogicalNotEqual
        LogicalOr LogicalAnd LogicalNot Select IEqual INotEqual UGreaterThan SGreaterThan
        UGreaterThanEqual SGreaterThanEqual ULessThan SLessThan ULessThanEqual SLessThanEqual
        FOrdEqual FUnordEqual FOrdNotEqual FUnordNotEqual FOrdLessThan FUnordLessThan
        FOrdGreaterThan FUnordGreaterThan FOrdLessThanEqual FUnordLessThanEqual
        FOrdGreaterThanEqual FUnordGreaterThanEqual 194 ShiftRightLogical ShiftRightArithmetic
        ShiftLeftLogical BitwiseOr BitwiseXor BitwiseAnd Not 204 BitReverse BitCount
        227 AtomicLoad 229 AtomicExchange AtomicCompareExchange 232 AtomicIIncrement
        AtomicIDecrement AtomicIAdd AtomicISub AtomicSMin AtomicUMin AtomicSMax AtomicUMax
        AtomicAnd AtomicOr AtomicXor 245 Phi 334 GroupNonUniformAll GroupNonUniformAny
        345 GroupNonUniformShuffle GroupNonUniformShuffleXor GroupNonUniformShuffleUp
        GroupNonUniformShuffleDown""",
    "triGi": """349 GroupNonUniformIAdd GroupNonUniformFAdd 353 GroupNonUniformSMin
        GroupNonUniformUMin GroupNonUniformFMin GroupNonUniformSMax GroupNonUniformUMax
        GroupNonUniformFMax""",
    "trn": "43 Constant 50 SpecConstant",
    "trni": "52 SpecConstantOp 54 Function",
    "trin": "61 Load 68 ArrayLength 81 CompositeExtract",
    "trini": "12 ExtInst",
    "triin": "79 VectorShuffle 82 CompositeInsert",
    "triini": "88 ImageSampleExplicitLod 95 ImageFetch 98 ImageRead",
    "trSi": "59 Variable",
    "ri": """19 TypeVoid TypeBool 26 TypeSampler TypeSampledImage TypeArray TypeRuntimeArray
        TypeStruct 33 TypeFunction 248 Label""",
    "rn": "21 TypeInt TypeFloat",
    "rin": "23 TypeVector 25 TypeImage",
    "rSi": "32 TypePointer",
    "rs": "7 String 11 ExtInstImport",
    "i": """224 ControlBarrier MemoryBarrier 228 AtomicStore 249 Branch BranchConditional
        254 ReturnValue""",
    "in": "8 Line 247 SelectionMerge",
    "iin": "62 Store CopyMemory 246 LoopMerge",
    "iiini": "99 ImageWrite",
    "iini": "251 Switch",  # its last two letters repeat
    "is": "5 Name",
    "ins": "6 MemberName",
    "iDn": "71 Decorate",
    "inDn": "72 MemberDecorate",
    "iEn": "16 ExecutionMode",
    "nnis": "3 Source",
    "s": "10 Extension 330 ModuleProcessed",
    "AM": "14 MemoryModel",
    "Xisi": "15 EntryPoint",
    "C": "17 Capability",
}
OPCODES = {name: code for text in _INSTRUCTIONS.values() for name, code in _numbered(text).items()}
PATTERNS = {name: pattern for pattern, text in _INSTRUCTIONS.items() for name in _numbered(text)}

CAPABILITIES = _numbered(
    """1 Shader 9 Float16 Float64 Int64 Int64Atomics 22 Int16 39 Int8 43 Sampled1D Image1D
    46 SampledBuffer ImageBuffer 50 ImageQuery 55 StorageImageReadWithoutFormat
    StorageImageWriteWithoutFormat 61 GroupNonUniform GroupNonUniformVote
    GroupNonUniformArithmetic GroupNonUniformBallot GroupNonUniformShuffle
    GroupNonUniformShuffleRelative 4433 StorageBuffer16BitAccess
    UniformAndStorageBuffer16BitAccess StoragePushConstant16 4441 VariablePointersStorageBuffer
    VariablePointers 4448 StorageBuffer8BitAccess UniformAndStorageBuffer8BitAccess
    StoragePushConstant8 4464 DenormPreserve DenormFlushToZero SignedZeroInfNanPreserve
    RoundingModeRTE 5347 PhysicalStorageBufferAddresses"""
)
STORAGE_CLASSES = _numbered(
    """UniformConstant Input Uniform Output Workgroup CrossWorkgroup Private Function Generic
    PushConstant 11 Image StorageBuffer 5349 PhysicalStorageBuffer"""
)
DECORATIONS = _numbered(
    """1 SpecId Block 6 ArrayStride 11 BuiltIn 19 Restrict Aliased Volatile 23 Coherent
    NonWritable NonReadable 33 Binding DescriptorSet Offset 42 NoContraction"""
)
BUILT_INS = _numbered(
    """24 NumWorkgroups WorkgroupSize WorkgroupId LocalInvocationId GlobalInvocationId
    LocalInvocationIndex 36 SubgroupSize 38 NumSubgroups 40 SubgroupId SubgroupLocalInvocationId"""
)
EXECUTION_MODES = _numbered(
    "17 LocalSize 4459 DenormPreserve DenormFlushToZero SignedZeroInfNanPreserve RoundingModeRTE"
)
GROUP_OPERATIONS = _numbered("Reduce InclusiveScan ExclusiveScan")
ENUMS = {
    "A": _numbered("Logical 5348 PhysicalStorageBuffer64"),
    "B": BUILT_INS,
    "C": CAPABILITIES,
    "D": DECORATIONS,
    "E": EXECUTION_MODES,
    "G": GROUP_OPERATIONS,
    "M": _numbered("Simple GLSL450 OpenCL Vulkan"),
    "S": STORAGE_CLASSES,
    "X": _numbered("5 GLCompute Kernel"),
}

GLSL = _numbered(
    """1 Round RoundEven Trunc FAbs SAbs FSign SSign Floor Ceil Fract Radians Degrees Sin Cos Tan
    Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Atan2 Pow Exp Log Exp2 Log2 Sqrt InverseSqrt
    37 FMin UMin SMin FMax UMax SMax FClamp UClamp SClamp FMix 48 Step SmoothStep Fma 53 Ldexp
    58 PackHalf2x16 62 UnpackHalf2x16 66 Length Distance Cross Normalize 73 FindILsb FindSMsb
    FindUMsb 79 NMin NMax NClamp"""
)
REFLECTION_PREFIX = "NonSemantic.ClspvReflection."
REFLECTION = _numbered(
    """1 Kernel ArgumentInfo ArgumentStorageBuffer ArgumentUniform ArgumentPodStorageBuffer
    ArgumentPodUniform ArgumentPodPushConstant ArgumentSampledImage ArgumentStorageImage
    ArgumentSampler ArgumentWorkgroup SpecConstantWorkgroupSize SpecConstantGlobalOffset
    SpecConstantWorkDim PushConstantGlobalOffset PushConstantEnqueuedLocalSize
    PushConstantGlobalSize PushConstantRegionOffset PushConstantNumWorkgroups
    PushConstantRegionGroupOffset ConstantDataStorageBuffer ConstantDataUniform LiteralSampler
    PropertyRequiredWorkgroupSize SpecConstantSubgroupMaxSize
    30 ImageArgumentInfoChannelOrderPushConstant ImageArgumentInfoChannelDataTypePushConstant
    34 ArgumentStorageTexelBuffer ArgumentUniformTexelBuffer 38 PrintfInfo
    PrintfBufferStorageBuffer 41 NormalizedSamplerMaskPushConstant WorkgroupVariableSize"""
)
