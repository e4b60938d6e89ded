"""Everything that a host must bind or set, with the reason for its place."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from clnb.export.wording import family, resource, sentence
from clnb.interface.descriptor_map import rows_in_module_order
from clnb.interface.images import sampler_expression
from clnb.interface.records import POD_KINDS, ArgInfo, KernelInterface, ProgramInterface
from clnb.notebook.views.blocks import Block, Notes, Table

_WHY_KIND = {
    "buffer": "a pointer to {space} memory is a storage buffer",
    "buffer_ubo": "-constant-args-ubo makes a constant pointer a uniform buffer",
    "ro_image": "an image that is only read is a sampled image",
    "wo_image": "an image that can be written is a storage image",
    "sampler": "a sampler has a descriptor of its own",
    "uniform_texel_buffer": "a buffer image that is only read is a uniform texel buffer",
    "storage_texel_buffer": "a buffer image that can be written is a storage texel buffer",
}
_WHY_SPECIALIZED = {
    "workgroup_size": "The host chooses the work-group size when it makes the pipeline.",
    "global_offset": "Vulkan has no global offset, so the host sets one in the pipeline.",
    "work_dim": "Vulkan always has three dimensions, so the host says how many are in use.",
}


@dataclass(frozen=True)
class Entry:
    """A line of the descriptor map, or something that the map leaves out."""

    kernel: str | None  # None if it belongs to the whole program
    name: str
    kind: str
    resource: str
    why: str
    family: str = "host"
    is_argument: bool = False
    descriptor_set: int | None = None
    binding: int | None = None
    offset: int | None = None
    size: int | None = None
    spec_id: int | None = None
    type: str = ""  # an argument's

    @property
    def place(self) -> list[str]:
        """In parts, so that a view can mark the ones that differ."""
        numbers = {
            "set": self.descriptor_set,
            "binding": self.binding,
            "offset": self.offset,
            "spec id": self.spec_id,
        }
        return [self.resource, *(f"{name} {n}" for name, n in numbers.items() if n is not None)]


def entries(program: ProgramInterface) -> list[Entry]:
    found: list[Entry] = []
    for kernel in program.kernels:
        found += _kernel_entries(kernel, program.keeps_unused)
    return found + list(_program_entries(program))


def _kernel_entries(kernel: KernelInterface, keeps_unused: bool) -> Iterator[Entry]:
    kept = rows_in_module_order(kernel, keeps_unused)
    for row in kept:
        arg = kernel.args[row.old_index]
        is_value = arg.kind in POD_KINDS
        yield Entry(
            kernel.name,
            arg.name,
            arg.kind,
            resource(arg.kind),
            _why(kernel, arg, row.new_index),
            family(arg.kind),
            is_argument=True,
            descriptor_set=arg.descriptor_set,
            binding=arg.binding,
            offset=arg.offset if is_value else None,
            size=row.size if is_value else arg.element_size if arg.kind == "local" else None,
            spec_id=arg.spec_id,
            type=arg.type_name,
        )
    for row in kernel.remap:
        if row not in kept:
            why = "The kernel never uses it, so it is left out of the module and the map."
            yield Entry(kernel.name, row.name, row.kind, "unused", why, family(row.kind), True)
    for each in kernel.push_constants:
        if each.ordinal is not None:
            name = f"{each.name} of {kernel.args[each.ordinal].name}"
            why = "A Vulkan shader cannot ask for this, so the host pushes it."
            yield _pushed(kernel.name, name, why, each.offset, each.size)


def _why(kernel: KernelInterface, arg: ArgInfo, new_index: int) -> str:
    if arg.kind in POD_KINDS:
        return sentence(kernel.pod_reason) or "It is passed by value."
    if arg.kind == "local":
        return (
            "Local memory needs no descriptor; specialization constant "
            f"{arg.spec_id} holds its number of elements."
        )
    why = _WHY_KIND[arg.kind].format(space=arg.address_space)
    if new_index != arg.binding:
        why += (
            f"; its binding is {arg.binding}, though its new index is {new_index}, because a "
            "set hands out bindings in the order in which its kernels first need each new index"
        )
    return sentence(why)


def _pushed(kernel: str | None, name: str, why: str, offset: int, size: int) -> Entry:
    return Entry(kernel, name, "pushconstant", "push constant", why, offset=offset, size=size)


def _program_entries(program: ProgramInterface) -> Iterator[Entry]:
    for each in program.push_constants:
        why = "Vulkan has no built-in variable for this, so the host pushes it."
        yield _pushed(None, each.name, why, each.offset, each.size)
    for sampler in program.literal_samplers:
        yield Entry(
            None,
            f"sampler_{sampler.mask}",
            "literal_sampler",
            "literal sampler",
            "A Vulkan shader cannot make a sampler, so the host binds one, in the first set: "
            f"{sampler_expression(sampler.mask).replace('|', ' | ')}.",
            "sampler",
            descriptor_set=sampler.descriptor_set,
            binding=sampler.binding,
        )
    if printf := program.printf:
        yield Entry(
            None,
            "printf",
            "printf_buffer",
            "storage buffer",
            "printf appends its records to a buffer, which has a set of its own.",
            descriptor_set=printf.descriptor_set,
            binding=printf.binding,
            size=printf.size,
        )
    if data := program.constant_data:
        yield Entry(
            None,
            "constants",
            "constant",
            resource(data.kind),
            "The program's constant tables share a buffer, which has a set of its own.",
            descriptor_set=data.descriptor_set,
            binding=data.binding,
            size=len(data.hexbytes) // 2,
        )
    if data := program.variables:
        yield Entry(
            None,
            "variables",
            "variables",
            resource(data.kind),
            "The writable variables at program scope share a buffer, which the host fills once, "
            "and keeps between launches.",
            descriptor_set=data.descriptor_set,
            binding=data.binding,
            size=len(data.hexbytes) // 2,
        )
    for name, spec_id in program.spec_constants:
        reasons = (why for prefix, why in _WHY_SPECIALIZED.items() if name.startswith(prefix))
        why = next(reasons, "The host sets it when it makes the pipeline.")
        yield Entry(None, name, "spec_constant", "specialization constant", why, spec_id=spec_id)


def descriptor_blocks(program: ProgramInterface, kernels: set[str]) -> list[Block]:
    """The reasons follow the table as numbered notes, so that it fits a terminal."""
    notes: dict[str, str] = {}
    rows = []
    for e in entries(program):
        if e.kernel is None or e.kernel in kernels:
            note = notes.setdefault(e.why, f"({len(notes) + 1})")
            numbers = e.descriptor_set, e.binding, e.offset, e.size, e.spec_id
            rows.append((e.kernel, e.name, e.kind, *numbers, note))
    header = ("kernel", "name", "kind", "set", "binding", "offset", "size", "spec id", "why")
    return [Table(header, rows), Notes([f"{note} {why}" for why, note in notes.items()])]
