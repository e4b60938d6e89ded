"""The C with which a generated host tests a device, and enables what its module needs."""

from __future__ import annotations

import re
from collections.abc import Iterator

from clnb.interface.targets.features import FEATURES, SUB_GROUP_SIZE
from clnb.interface.targets.requirements import Requirements

_CORE = "Features"
_FLOAT_CONTROL = re.compile(r"shader(SignedZero|Denorm|RoundingMode)\w+")


def device_code(requirements: Requirements) -> str:
    """Defines `vulkanVersion`, `extensions`, `features` and `unmetRequirement`."""
    extensions = "".join(f'"{name}", ' for name in requirements.extensions)
    structures: dict[str, list[str]] = {}
    for name in requirements.features:
        structures.setdefault(FEATURES[name].structure, []).append(name)
    return "\n".join(
        [
            "static const uint32_t vulkanVersion = VK_MAKE_VERSION({}, {}, 0);".format(
                *requirements.vulkan_version
            ),
            f"static const char *const extensions[] = {{{extensions}NULL}};",
            *_feature_chain(structures),
            "",
            "static const char *unmetRequirement(VkPhysicalDevice gpu) {",
            *(f"    {line}" for line in _tests(requirements, structures)),
            "    return NULL;",
            "}",
        ]
    )


def _type_member(structure: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z]|2F)|(?<=\d)(?=[A-Z])(?!Bit)", "_", structure)
    return f".sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_{spaced.upper()}"


def _feature_chain(structures: dict[str, list[str]]) -> Iterator[str]:
    following = "NULL"
    for structure, names in structures.items():
        if structure != _CORE:
            yield f"static VkPhysicalDevice{structure} enabled{structure} = {{"
            yield f"    {_type_member(structure)},"
            yield f"    .pNext = {following},"
            yield from (f"    .{name} = VK_TRUE," for name in names)
            yield "};"
            following = f"&enabled{structure}"
    yield "static VkPhysicalDeviceFeatures2 features = {"
    yield "    .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,"
    yield f"    .pNext = {following},"
    yield from (f"    .features.{name} = VK_TRUE," for name in structures.get(_CORE, ()))
    yield "};"


def _tests(requirements: Requirements, structures: dict[str, list[str]]) -> Iterator[str]:
    yield "VkPhysicalDeviceProperties properties;"
    yield "vkGetPhysicalDeviceProperties(gpu, &properties);"
    yield f'if (properties.apiVersion < vulkanVersion) return "{requirements.version_name}";'
    yield "for (const char *const *name = extensions; *name; name++)"
    yield "    if (!hasExtension(gpu, *name)) return *name;"
    for name, value in requirements.limits.items():
        by_member = (
            {name: value}
            if isinstance(value, int)
            else {f"{name}[{axis}]": each for axis, each in enumerate(value)}
        )
        for member, least in by_member.items():
            yield f'if (properties.limits.{member} < {least}) return "{member} of {least}";'
    for structure, names in structures.items():
        if structure == _CORE:
            yield "VkPhysicalDeviceFeatures offeredFeatures = queryFeatures(gpu, NULL);"
        else:
            yield f"VkPhysicalDevice{structure} offered{structure} = {{{_type_member(structure)}}};"
            yield f"queryFeatures(gpu, &offered{structure});"
        yield from (f'if (!offered{structure}.{name}) return "{name}";' for name in names)
    if names := list(filter(_FLOAT_CONTROL.fullmatch, requirements.properties)):
        yield from _query_properties("FloatControlsProperties", "floats")
        yield from (f'if (!floats.{name}) return "{name}";' for name in names)
    if names := [each for each in requirements.properties if each.startswith("VK_SUBGROUP")]:
        yield from _query_properties("SubgroupProperties", "subgroups")
        yield from (f'if (!(subgroups.supportedOperations & {n})) return "{n}";' for n in names)
    for name in requirements.properties:
        if name.startswith(SUB_GROUP_SIZE):
            size = name.removeprefix(SUB_GROUP_SIZE)
            yield f"if (!canAskForSubgroups(gpu, {size}) && usualSubgroupSize(gpu) != {size})"
            yield f'    return "sub-groups of {size}";'


def _query_properties(structure: str, variable: str) -> Iterator[str]:
    yield f"VkPhysicalDevice{structure} {variable} = {{{_type_member(structure)}}};"
    yield f"queryProperties(gpu, &{variable});"
