"""Read Vulkan profiles, in Khronos's JSON, and make targets of them."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from clnb.errors import ArgumentError, Location, compile_error
from clnb.files.text_files import decode, read_bytes
from clnb.interface.targets.features import SUB_GROUP_SIZE, core_of
from clnb.target import OPTIONAL_INSTRUCTIONS, Target, VulkanProfile

NAMED_TARGETS = ("vulkan1.1", "android", "apple")

TargetName = str | os.PathLike[str]

_FOLDER = Path(__file__).with_name("profiles")
_MOLTENVK = "VK_DRIVER_ID_MOLTENVK"
_COMPUTE_STAGES = {"VK_SHADER_STAGE_COMPUTE_BIT"}
_SUBGROUP_OPERATIONS = ("supportedOperations", "subgroupSupportedOperations")


def find_target(name: TargetName) -> Target:
    """A named target, or the profile in a file. `FILE#NAME` picks one of several."""
    profile = _find_profile(name)
    is_metal = _MOLTENVK in profile.offers
    target = Target(
        profile.name,
        instructions=OPTIONAL_INSTRUCTIONS,
        is_metal=is_metal,
        confines_accesses=not is_metal,
        profile=profile,
    )
    return target.restricted_to(target)


def profile_file(name: TargetName) -> tuple[Path, str]:
    """And the profile in it that is named, if one is."""
    if name in NAMED_TARGETS:
        return _FOLDER / f"{name}.json", str(name)
    path, chosen = os.path.expanduser(name), ""
    if "#" in path and not os.path.exists(path):
        path, _, chosen = path.rpartition("#")
    return Path(path), chosen


def _find_profile(name: TargetName) -> VulkanProfile:
    if not isinstance(name, str | os.PathLike):
        message = f"target takes a name or a path; it got a {type(name).__name__}."
        raise ArgumentError(message, "target")
    if name in NAMED_TARGETS:
        return _named_profile(str(name))
    path, chosen = profile_file(name)
    if not os.path.exists(path) or not os.fspath(name):
        raise compile_error(
            f"there is no target '{os.fspath(name)}'",
            hint=f"name {', '.join(NAMED_TARGETS)}, or a Vulkan profile's JSON file",
        )
    return _read_profile(path, chosen, dict(guaranteed().limits))


def guaranteed() -> VulkanProfile:
    """What every device that clnb builds for has."""
    return _named_profile(NAMED_TARGETS[0])


@cache
def _named_profile(name: str) -> VulkanProfile:
    least = None if name == NAMED_TARGETS[0] else dict(guaranteed().limits)
    return _read_profile(*profile_file(name), least)


@dataclass
class _Offer:
    names: set[str] = field(default_factory=set)
    limits: dict[str, tuple[int, ...]] = field(default_factory=dict)


def _read_profile(
    path: Path, chosen: str, least: dict[str, tuple[int, ...]] | None
) -> VulkanProfile:
    """`least` has the limits that matter, with their values where the profile is silent."""
    file = str(path)
    text = decode(read_bytes(path, file), file)
    try:
        document = json.loads(text)
        names = list(document["profiles"].keys())
        chosen = chosen or (names[0] if len(names) == 1 else "")
        if chosen not in names:
            hint = f"name one, as in {file}#{names[0]}"
            raise compile_error(f"its profiles are {', '.join(names)}", Location(file, 0), hint)
        major, minor = map(int, document["profiles"][chosen]["api-version"].split(".")[:2])
        offer = _union(_offers(document, chosen, set()))
        limits = offer.limits if least is None else _over(least, offer.limits)
    except json.JSONDecodeError as error:
        at = Location(file, error.lineno, error.colno)
        raise compile_error(f"this is not JSON: {error.msg}", at) from None
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        hint = "vulkaninfo --json writes one"
        raise compile_error(
            f"this is no Vulkan profile: {cause}", Location(file, 0), hint
        ) from None
    offered = tuple(sorted(offer.names | core_of((major, minor))))
    return VulkanProfile(chosen, offered, tuple(limits.items()))


def _over(
    least: dict[str, tuple[int, ...]], stated: dict[str, tuple[int, ...]]
) -> dict[str, tuple[int, ...]]:
    limits = {name: stated.get(name, value) for name, value in least.items()}
    for name, value in limits.items():
        if len(value) != len(least[name]):
            raise ValueError(f"{name} has {len(value)} numbers")
    return limits


def _offers(document: Any, name: str, seen: set[str]) -> Iterator[_Offer]:
    """A profile has its own capabilities, and those of the profiles that it requires."""
    seen.add(name)
    profile, blocks = document["profiles"][name], document["capabilities"]
    for each in profile["capabilities"]:
        choices = [each] if isinstance(each, str) else each
        yield _intersection([_read_capabilities(blocks[choice]) for choice in choices])
    for required in profile.get("profiles", ()):
        if required in document["profiles"] and required not in seen:
            yield from _offers(document, required, seen)


def _read_capabilities(block: Any) -> _Offer:
    offer = _Offer(set(block.get("extensions", ())))
    for structure in (*block.get("features", {}).values(), *block.get("properties", {}).values()):
        for name, value in structure.items():
            if value is True:
                offer.names.add(name)
            elif name in _SUBGROUP_OPERATIONS:
                offer.names.update(map(str, value))
            elif name == "subgroupSize":
                offer.names.add(f"{SUB_GROUP_SIZE}{value}")
            elif name == "requiredSubgroupSizeStages" and not _COMPUTE_STAGES.isdisjoint(value):
                least, most = structure["minSubgroupSize"], structure["maxSubgroupSize"]
                offer.names |= {
                    f"{SUB_GROUP_SIZE}{1 << n}" for n in range(8) if least <= 1 << n <= most
                }
            elif name == "driverID":
                offer.names.add(str(value))
        for name, value in structure.get("limits", {}).items():
            if re.match(r"max(Bound|Compute|PerStage|Push|StorageBuffer|UniformBuffer)", name):
                offer.limits[name] = tuple(map(int, value if isinstance(value, list) else [value]))
    return offer


def _union(offers: Iterable[_Offer]) -> _Offer:
    union = _Offer()
    for offer in offers:
        union.names |= offer.names
        for name, value in offer.limits.items():
            union.limits[name] = tuple(map(max, value, union.limits.get(name, value)))
    return union


def _intersection(choices: list[_Offer]) -> _Offer:
    """A device need meet only one of the choices, so only what they all have is sure."""
    limits = {
        name: tuple(map(min, zip(*(each.limits[name] for each in choices), strict=True)))
        for name in choices[0].limits
        if all(name in each.limits for each in choices)
    }
    return _Offer(set.intersection(*(each.names for each in choices)), limits)
