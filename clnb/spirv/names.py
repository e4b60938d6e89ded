"""Debug names that stay valid once SPIRV-Cross has made identifiers in Metal's C++ of them.

It renames GLSL's words and a few of Metal's by itself. These are the rest that OpenCL C allows.
"""

from __future__ import annotations

import re

_CPP_KEYWORDS = """
    alignas alignof and and_eq bitand bitor catch char16_t char32_t class compl const_cast constexpr
    decltype delete dynamic_cast explicit export friend mutable namespace new noexcept not not_eq
    nullptr operator or or_eq private protected public reinterpret_cast static_assert static_cast
    template this thread_local throw try typeid typename using virtual wchar_t xor xor_eq
"""
# What translated code names, and a variable would hide.
_METAL_NAMES = r"""
    access array as_type atomic\w* bool\d clamp clz copysign ctz fabs fmax fmin fmod half\d?
    isfinite mad mem_flags memory_order\w* metal mulhi object_data packed_\w+ popcount ray_data
    reverse_bits rint rsqrt sampler select simd\w+ spv[A-Z]\w* texture\w+ threadgroup\w+ vec
    u?(char|short|int|long)\d? float\d
"""
_RESERVED = re.compile("|".join((_CPP_KEYWORDS + _METAL_NAMES).split()))


def variable_name(name: str) -> str:
    return f"{name}_" if _RESERVED.fullmatch(name) else name


def helper_name(name: str) -> str:
    """For a function that is no kernel. Metal has its own `atan2`, and hundreds more."""
    return f"clnb_{name}"
