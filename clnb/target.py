"""What a device offers to the compiler."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

# Each of these fields of `Target` is true where a device has all that is named, in Vulkan's words.
FEATURE_FIELDS = {
    "int8": ("shaderInt8", "storageBuffer8BitAccess"),
    "int16": ("shaderInt16", "storageBuffer16BitAccess"),
    "int64": ("shaderInt64",),
    "float16": ("shaderFloat16",),
    "float64": ("shaderFloat64",),
    "int64_atomics": ("shaderBufferInt64Atomics", "shaderSharedInt64Atomics", "shaderInt64"),
    "subgroups": (
        *(
            f"VK_SUBGROUP_FEATURE_{each}_BIT"
            for each in ("ARITHMETIC", "VOTE", "SHUFFLE", "SHUFFLE_RELATIVE", "BASIC")
        ),
        "shaderSubgroupExtendedTypes",
    ),
}
OPTIONAL_INSTRUCTIONS = (
    "shaderIntegerDotProduct",
    *(
        f"shader{memory}Float{bits}Atomic{kind}"
        for memory in ("Buffer", "Shared")
        for bits in (32, 64)
        for kind in ("Add", "MinMax")
    ),
    "VK_SUBGROUP_FEATURE_CLUSTERED_BIT",
)
# Each of these fields has the widths for which it has the execution mode.
FLOAT_MODE_FIELDS = {
    "preserves_specials": "SignedZeroInfNanPreserve",
    "rounds_to_even": "RoundingModeRTE",
    "preserves_denormals": "DenormPreserve",
}


@dataclass(frozen=True)
class VulkanProfile:
    """What every device of some kind has. `interface/targets/profiles.py` reads one."""

    name: str
    offers: tuple[str, ...]  # Vulkan's names of versions, features, extensions and properties
    limits: tuple[tuple[str, tuple[int, ...]], ...]


@dataclass(frozen=True)
class Target:
    """The defaults describe a device with every feature that clnb can use."""

    name: str = "this device"
    # The narrow integers count only where they can be both computed with and stored.
    int8: bool = True
    int16: bool = True
    int64: bool = True
    float16: bool = True
    float64: bool = True
    int64_atomics: bool = True
    subgroups: bool = True
    # Vulkan's names for the optional instructions that it has. Without one, it is emulated.
    instructions: tuple[str, ...] = ()
    fused_fma: bool = False
    # Beyond what Vulkan promises: Exp2 of floats is within 2.1 ULP, and FDiv of halves and
    # doubles and Sqrt of doubles round correctly.
    accurate_maths: bool = False
    flushes_doubles: bool = False  # takes denormal doubles for zero
    miscompiles_idioms: bool = True  # see passes/legalize/hide_idioms.py
    may_be_lavapipe: bool = True  # see the same, and passes/legalize/touch_descriptors.py
    is_old_lavapipe: bool = False  # it cuts loops short, and takes fences for barriers
    is_metal: bool = False  # SPIRV-Cross translates its modules
    is_old_metal: bool = False  # before 3.2, which has no fences
    confines_accesses: bool = True  # its robustBufferAccess can be relied on
    spoils_large_half_texels: bool = False  # NaN, and numbers far past a half's range
    divides_large_floats: bool = False  # see passes/legalize/mend_divisions.py
    # Float widths for which each execution mode may be asked for.
    preserves_specials: tuple[int, ...] = (16, 32, 64)
    rounds_to_even: tuple[int, ...] = ()
    preserves_denormals: tuple[int, ...] = ()
    max_push_constant_bytes: int = 128
    spirv_version: tuple[int, int] = (1, 6)
    # Of those that only modules from other compilers use.
    missing_capabilities: tuple[str, ...] = ()
    # What the user restricted a build to. A device's own target has neither.
    profile: VulkanProfile | None = None
    disabled_features: tuple[str, ...] = ()

    @property
    def is_restricted(self) -> bool:
        return bool(self.profile or self.disabled_features)

    def allows(self, name: str) -> bool:
        """Whether the restrictions leave what Vulkan calls so."""
        is_offered = self.profile is None or name in self.profile.offers
        return is_offered and name not in self.disabled_features

    def limit(self, name: str) -> tuple[int, ...]:
        """Empty where nothing restricts it."""
        return dict(self.profile.limits).get(name, ()) if self.profile else ()

    def restricted_to(self, other: Target) -> Target:
        """Without the features that the other's restrictions rule out."""
        if not other.is_restricted:
            return self
        changes: dict[str, Any] = {
            field: getattr(self, field) and all(map(other.allows, names))
            for field, names in FEATURE_FIELDS.items()
        }
        for field, mode in FLOAT_MODE_FIELDS.items():
            widths = getattr(self, field)
            changes[field] = tuple(n for n in widths if other.allows(f"shader{mode}Float{n}"))
        if changes["rounds_to_even"] != self.rounds_to_even:  # these hold only under that mode
            changes["divides_large_floats"] = changes["accurate_maths"] = False
        return replace(self, instructions=tuple(filter(other.allows, self.instructions)), **changes)

    def without(self, features: tuple[str, ...]) -> Target:
        """As clspv's feature flags edit it."""
        new = tuple(each for each in features if each not in self.disabled_features)
        if not new:
            return self
        name = f"{self.name if self.profile else 'the target'} with these flags"
        edited = replace(
            self,
            name=self.name if self.disabled_features else name,
            disabled_features=(*self.disabled_features, *new),
        )
        return edited.restricted_to(edited)
