"""What a host must enable, and what its device must have, to run a module."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from clnb.errors import CompileError, Diagnostic, Location
from clnb.interface.tables import html_table, text_table
from clnb.interface.targets.features import FEATURES, core_of
from clnb.target import Target

Kind = Literal["version", "feature", "extension", "property", "limit"]

BASELINE = core_of((1, 1))  # requirements leave this out

_NAME_THE_FORMAT = "name its format, as with --image-format out=rgba8"
# What the source did, and what to do where the target lacks it. Keys are starts of names.
_WORDS = {
    "shaderFloat64": ("double precision", "use float, as in 0.5f"),
    "shaderFloat16": ("half arithmetic", "use vload_half"),
    "shaderInt64": ("64-bit integers", "use int or uint"),
    "shaderInt16": ("16-bit integers", ""),
    "shaderInt8": ("8-bit integers", ""),
    "storageBuffer16BitAccess": ("16-bit values in a buffer", ""),
    "storageBuffer8BitAccess": ("bytes in a buffer", ""),
    "VK_KHR_8bit_storage": ("bytes in a buffer", ""),
    "VK_KHR_shader_float16_int8": ("8-bit integers or half arithmetic", ""),
    "VK_KHR_shader_atomic_int64": ("64-bit atomics", ""),
    "shaderBufferInt64Atomics": ("64-bit atomics", "use 32-bit atomics"),
    "shaderSharedInt64Atomics": ("64-bit atomics on local memory", "use 32-bit atomics"),
    "shaderStorageImageRead": ("to read a read_write image of any format", _NAME_THE_FORMAT),
    "shaderStorageImageWrite": ("to write an image of any format", _NAME_THE_FORMAT),
    "shaderSubgroupExtendedTypes": ("sub-group functions of this type", "use a 32-bit type"),
    "subgroupSize": ("sub-groups of a required size", "ask get_max_sub_group_size() for the size"),
    "VK_SUBGROUP": ("sub-group functions", "use local memory"),
    "shaderSignedZero": ("NaN, infinity and -0 to be kept", ""),
    "VK_KHR_shader_float_controls": ("NaN, infinity and -0 to be kept", ""),
    "VK_KHR_shader_non_semantic_info": ("the module's reflection", "build with --strip"),
    "VK_KHR_spirv_1_4": ("SPIR-V 1.4", "lower -spv-version"),
    "VK_VERSION": ("its version of SPIR-V", "lower -spv-version"),
    "maxBoundDescriptorSets": ("descriptor sets", "drop -distinct-kernel-descriptor-sets"),
    "maxPerStageDescriptorStorageBuffers": ("storage buffers", "put several arrays in one buffer"),
    "maxPerStageDescriptorUniformBuffers": ("uniform buffers", ""),
    "maxPerStageDescriptorSampledImages": ("images to read", ""),
    "maxPerStageDescriptorStorageImages": ("images to write", ""),
    "maxPerStageDescriptorSamplers": ("samplers", ""),
    "maxPushConstantsSize": ("bytes of push constants", "lower -max-pushconstant-size"),
    "maxComputeSharedMemorySize": ("bytes of local memory", "use smaller tiles"),
    "maxComputeWorkGroupInvocations": ("work-items in a group", "use a smaller group"),
    "maxComputeWorkGroupSize": ("work-items along a group's sides", "use a smaller group"),
}


def amount_text(amount: tuple[int, ...]) -> str:
    return " x ".join(f"{each:,}" for each in amount)


@dataclass(frozen=True)
class Need:
    """One thing that one kernel needs, and the first line that does."""

    name: str  # Vulkan's
    kernel: str
    location: Location | None = None
    amount: tuple[int, ...] = ()  # of a limit

    @property
    def kind(self) -> Kind:
        if self.amount:
            return "limit"
        if self.name in FEATURES:
            return "feature"
        if self.name.startswith("VK_VERSION"):
            return "version"
        is_extension = self.name.startswith("VK_") and not self.name.endswith("_BIT")
        return "extension" if is_extension else "property"

    @property
    def _words(self) -> tuple[str, str]:
        return next((v for start, v in _WORDS.items() if self.name.startswith(start)), ("", ""))

    @property
    def purpose(self) -> str:
        """In OpenCL's terms, where there are any."""
        words = self._words[0]
        if self.amount == (1,):
            words = re.sub(r"s\b", "", words, count=1)
        return f"{amount_text(self.amount)} {words}".strip()

    @property
    def advice(self) -> str:
        return self._words[1]

    def is_met_by(self, target: Target) -> bool:
        if not self.amount:
            return target.allows(self.name)
        return all(map(operator.le, self.amount, target.limit(self.name) or self.amount))

    def refusal(self, target: Target) -> str:
        what = f"{self.purpose} ({self.name})" if self.purpose else self.name
        if self.amount:
            limit = amount_text(target.limit(self.name))
            return f"'{self.kernel}' needs {what}, and {target.name} allows {limit}"
        return f"'{self.kernel}' needs {what}, which {target.name} lacks"


def refuse_unmet(needs: Iterable[Need], target: Target) -> None:
    unmet: dict[object, Need] = {}
    for need in needs:
        if not need.is_met_by(target):  # a feature speaks for its extension, which follows it
            unmet.setdefault((need.kernel, need.location, need.amount), need)
    if unmet:
        raise CompileError(
            Diagnostic(*(need.location or ("", 0, 0)), need.refusal(target), hint=need.advice)
            for need in unmet.values()
        )


@dataclass(frozen=True, repr=False)
class Requirements:
    """What a host needs beyond plain Vulkan 1.1, in Vulkan's own names."""

    features: tuple[str, ...]  # to enable
    extensions: tuple[str, ...]  # to enable
    limits: dict[str, int | tuple[int, ...]] = field(hash=False)  # the least that will do
    properties: tuple[str, ...]  # that the device must report
    vulkan_version: tuple[int, int]
    needs: tuple[Need, ...] = field(compare=False)  # for each kernel, with lines

    @classmethod
    def of(cls, needs: Iterable[Need]) -> Requirements:
        kept = tuple(each for each in needs if each.name not in BASELINE)

        def names(kind: Kind) -> tuple[str, ...]:
            return tuple(sorted({each.name for each in kept if each.kind == kind}))

        limits: dict[str, int | tuple[int, ...]] = {}
        for name in names("limit"):
            amounts = (each.amount for each in kept if each.name == name)
            most = tuple(map(max, zip(*amounts, strict=True)))
            limits[name] = most if len(most) > 1 else most[0]
        minor = max((int(name[-1]) for name in names("version")), default=1)
        return cls(
            features=names("feature"),
            extensions=names("extension"),
            limits=limits,
            properties=names("property"),
            vulkan_version=(1, minor),
            needs=kept,
        )

    @property
    def version_name(self) -> str:
        return "Vulkan {}.{}".format(*self.vulkan_version)

    def of_kernel(self, name: str) -> Requirements:
        """As if it were alone in the module."""
        return Requirements.of(each for each in self.needs if each.kernel == name)

    def _rows(self) -> list[tuple[str, str]]:
        return [
            ("version", self.version_name),
            *(("feature", name) for name in self.features),
            *(("extension", name) for name in self.extensions),
            *(("property", name) for name in self.properties),
            *(("limit", f"{name} >= {value}") for name, value in self.limits.items()),
        ]

    def __repr__(self) -> str:
        return text_table(("kind", "requirement"), self._rows())

    def _repr_html_(self) -> str:
        return html_table(("kind", "requirement"), self._rows(), "Requirements")
