"""How views and comparisons name an argument's kind and its place."""

from __future__ import annotations

from clnb.interface.records import POD_KINDS, ArgInfo

_RESOURCES = {
    "buffer": "storage buffer",
    "buffer_ubo": "uniform buffer",
    "pod": "storage buffer",
    "pod_ubo": "uniform buffer",
    "pod_pushconstant": "push constant",
    "local": "work-group memory",
    "ro_image": "sampled image",
    "wo_image": "storage image",
    "sampler": "sampler",
    "uniform_texel_buffer": "uniform texel buffer",
    "storage_texel_buffer": "storage texel buffer",
}


def resource(kind: str) -> str:
    """Vulkan's name for what holds an argument of this kind."""
    return _RESOURCES.get(kind, kind)


def family(kind: str) -> str:
    """Kinds of one family share a colour."""
    if kind in POD_KINDS:
        return "value"
    if kind in ("local", "sampler"):
        return kind
    return "image" if "image" in kind or "texel" in kind else "buffer"


def place(arg: ArgInfo) -> str:
    if arg.kind == "pod_pushconstant":
        return f"push constant at {arg.offset}"
    if arg.spec_id is not None:
        return f"local, spec id {arg.spec_id}"
    if arg.binding is None:
        return "no binding"
    binding = f"set {arg.descriptor_set}, binding {arg.binding}"
    return f"{binding}, at {arg.offset}" if arg.kind in POD_KINDS else binding


def declared_type(arg: ArgInfo) -> str:
    if arg.image:
        return f"{arg.access_qualifier} {arg.type_name}"
    if arg.address_space == "private":
        return arg.type_name
    qualifiers = arg.type_qualifier.split()
    implied = ("restrict", "const") if arg.address_space == "constant" else ("restrict",)
    before = [word for word in qualifiers if word not in implied]
    after = ["restrict"] if "restrict" in qualifiers else []
    return " ".join([arg.address_space, *before, arg.type_name, *after])


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}." if clause else ""
