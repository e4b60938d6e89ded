"""What a device offers to the compiler."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    """The defaults describe a device with every feature that clnb can use."""

    name: str = "this device"
    # The narrow types count only where they can be both computed with and stored.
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
    flushes_doubles: bool = False  # takes denormal doubles for zero
    miscompiles_idioms: bool = True  # see passes/legalize/hide_idioms.py
    may_be_lavapipe: bool = True  # see the same, and passes/legalize/touch_descriptors.py
    is_old_lavapipe: bool = False  # it cuts loops short, and takes fences for barriers
    is_metal: bool = False  # SPIRV-Cross translates its modules
    is_old_metal: bool = False  # before 3.2, which has no fences
    confines_accesses: bool = True  # its robustBufferAccess can be relied on
    divides_large_floats: bool = False  # see passes/legalize/scale_divisions.py
    # Float widths for which each execution mode may be asked for.
    preserves_specials: tuple[int, ...] = (16, 32, 64)
    rounds_to_even: tuple[int, ...] = ()
    preserves_denormals: tuple[int, ...] = ()
    max_push_constant_bytes: int = 128
    spirv_version: tuple[int, int] = (1, 6)
    # Of those that only modules from other compilers use.
    missing_capabilities: tuple[str, ...] = ()
