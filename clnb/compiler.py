"""The order of the compiler's stages."""

from __future__ import annotations

import gc
import operator
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from clnb.errors import CompileError, DeviceError, Location, compile_error
from clnb.frontend.choose_kernels import chosen_kernels, refuse_unfit_formats
from clnb.frontend.library_cache import library_function
from clnb.frontend.llvm.remap_metadata import with_remap_metadata
from clnb.frontend.read import ImportedProgram, import_marked, import_program
from clnb.interface.checks import spare_binding
from clnb.interface.instruments import Instruments, needing_marks
from clnb.interface.layout import Table, gather_tables, lay_out
from clnb.interface.obligations import Obligations
from clnb.interface.options import Options
from clnb.interface.records import ProgramInterface, Size3
from clnb.interface.source import Source
from clnb.interface.storage_classes import storage_class_rows
from clnb.interface.targets.features import REFLECTION_EXTENSION
from clnb.interface.targets.limits import LOCAL_MEMORY
from clnb.interface.targets.requirements import Need, refuse_unmet
from clnb.interface.variants import Executable, Variant
from clnb.ir.builder import Builder
from clnb.ir.ops import Op
from clnb.ir.printer import format_function
from clnb.ir.types import VOID
from clnb.ir.values import Function, Root, RootKind, copy_together
from clnb.passes.analysis.missing_features import find_missing_feature
from clnb.passes.analysis.needs_int64 import must_split_int64, needs_int64
from clnb.passes.analysis.obligations import KernelObligations, find_obligations
from clnb.passes.analysis.usage import find_usage
from clnb.passes.context import Context
from clnb.passes.memory.specialize_helpers import mark_effects, specialize_helpers
from clnb.passes.optimize.drop_keeps import drop_keeps
from clnb.passes.pipeline import Observer, lower_kernel
from clnb.spirv.emitter import Emitter
from clnb.spirv.needs import find_needs
from clnb.spirv.requirements import without_names
from clnb.spirv.write_reflection import write_reflection
from clnb.target import FEATURE_FIELDS, Target

MAX_SOURCE_BYTES = 32 << 20

# One SPIR-V instruction cannot list more elements than this, so larger tables go in a buffer.
_MAX_INITIALIZER_BYTES = 65_000
# A driver may give each work-item its own copy of a private table; lavapipe does.
_MAX_PRIVATE_TABLE_BYTES = 512
_VARIANT_SPIRV_VERSION = (1, 3)  # what Vulkan 1.1 takes


class _Checked(NamedTuple):
    """The kernels as instrumented variants start from them, with the marks of some instruments."""

    functions: dict[str, Function]
    interface: ProgramInterface
    obligations: dict[str, KernelObligations]  # of those that were asked about


class Compilation:
    """A program up to its interface. SPIR-V is made on demand, for one launch or for any host."""

    def __init__(self, source: Source, options: Options, target: Target) -> None:
        if len(source.text) > MAX_SOURCE_BYTES:
            raise compile_error(f"the source is longer than {MAX_SOURCE_BYTES:,} characters")
        self.source = source
        self.options = options
        self.target = target
        # The module for any host must not lean on what one device was found to do.
        self._portable_target = replace(
            target,
            instructions=target.instructions if target.profile else (),
            fused_fma=False,
            accurate_maths=False,
            flushes_doubles=False,
            miscompiles_idioms=True,
            may_be_lavapipe=True,
            is_old_lavapipe=False,
            divides_large_floats=False,
            rounds_to_even=(),
            preserves_denormals=(),
        )
        with self._working():
            imported = import_program(source, options, target)
            self._imported = imported = replace(imported, kernels=chosen_kernels(imported, options))
            self.source, self.log = imported.source, imported.log
            for kernel in imported.kernels:
                specialize_helpers(kernel.function)
            self._plain = {k.signature.name: _without_keeps(k.function) for k in imported.kernels}
            self.interface = self._lay_out(imported, self._plain)
        self._checked_by_marks: dict[Instruments, _Checked] = {}

    def _checked(self, instruments: Instruments) -> _Checked:
        marks = needing_marks(instruments)
        if marks not in self._checked_by_marks:
            with self._working():
                imported = self._imported
                if marks:
                    imported = import_marked(imported, self.options, marks)
                    for kernel in imported.kernels:
                        specialize_helpers(kernel.function)
                functions = {each.signature.name: each.function for each in imported.kernels}
                interface = self._lay_out(imported, functions)
            self._checked_by_marks[marks] = _Checked(functions, interface, {})
        return self._checked_by_marks[marks]

    def interface_for(self, instruments: Instruments) -> ProgramInterface:
        return self._checked(instruments).interface

    @cached_property
    def llvm_ir(self) -> str:
        return with_remap_metadata(self._imported.llvm_ir, self.interface.kernels)

    def obligations(self, name: str, instruments: Instruments) -> Obligations:
        functions, _, known = self._checked(instruments)
        if name not in known:
            with self._working():
                known[name] = find_obligations(functions[name])
        return known[name].obligations

    @contextmanager
    def _working(self) -> Iterator[None]:
        """Give errors their source lines, and keep the garbage collector from walking the IR."""
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        except CompileError as error:
            raise self.source.explain(error) from None
        except RecursionError:
            raise compile_error("types, constants or calls are nested too deeply") from None
        finally:
            if was_collecting:
                gc.enable()

    def _lay_out(
        self, imported: ImportedProgram, functions: Mapping[str, Function]
    ) -> ProgramInterface:
        signatures = []
        variables: list[tuple[str | None, str, str]] = []
        tables: dict[Root, None] = {}
        samplers: dict[int, None] = {}
        for kernel in imported.kernels:
            name = kernel.signature.name
            signatures.append(find_usage(functions[name], kernel.signature))
            refuse_unfit_formats(signatures[-1])
            roots = _all_roots(functions[name])
            tables |= {root: None for root in roots if root.kind is RootKind.TABLE}
            variables += [(name, each, "private") for each in kernel.private_variables]
            samplers |= {
                r.sampler_mask: None
                for r in roots
                if r.kind is RootKind.SAMPLER and r.ordinal is None
            }
            variables += [(name, r.name, "local") for r in roots if r.kind is RootKind.LOCAL]
        if any(each.usage.has_variables for each in signatures):
            variables += [(None, each.name, "global") for each in imported.variables]
        variables += [(None, table.name, "constant") for table in tables]
        variables += [(None, f"literal sampler {mask}", "sampler") for mask in samplers]

        # A table of pointers depends on each kernel's addresses, so it cannot be shared.
        shared = [Table(t.symbol, t.data, t.align) for t in tables if not t.relocations]
        shared.sort(key=lambda table: imported.global_order.get(table.symbol, -1))
        is_large = any(len(table.data) > _MAX_INITIALIZER_BYTES for table in shared)
        options = replace(self.options, constants_in_buffer=True) if is_large else self.options
        # Whole words, since a device may lack narrower stores.
        writable = [
            Table(each.symbol, each.data + bytes(-each.size % 4), each.align)
            for each in imported.variables
        ]
        interface = lay_out(signatures, options, shared, imported.printf_formats, writable)
        if (
            not interface.constant_data
            and sum(len(t.data) for t in shared) > _MAX_PRIVATE_TABLE_BYTES
        ):
            gathered = gather_tables(shared, 0)
            assert gathered
            interface = replace(
                interface, launch_tables=replace(gathered, binding=spare_binding(interface))
            )
        return replace(interface, storage_classes=storage_class_rows(interface, variables))

    def _lower(
        self, name: str, variant: Variant | None = None, observe: Observer | None = None
    ) -> tuple[Function, Context]:
        """For a launch, or without a variant, for any host."""
        program, function = self.interface, self._plain[name]
        if variant and variant.instruments:
            checked = self._checked(variant.instruments)
            program, function = checked.interface, checked.functions[name]
        if variant and program.launch_tables:
            program = replace(program, constant_data=program.launch_tables)
        target = self._launch_target(variant) if variant else self._portable_target
        if not variant and not needs_int64(function, self._imported.names_long):
            target = replace(target, int64=False)
        if variant and must_split_int64(function, variant):
            target = replace(target, int64=False)
        if self.options.denorms_are_zero:
            target = replace(target, flushes_doubles=False)  # so nothing is done about it
        context = Context(
            program, program.kernel(name), self.options, target, library_function, variant
        )
        if variant and variant.instruments:
            self.obligations(name, variant.instruments)
            context.obligations = checked.obligations[name]
        with self._working():
            lowered = lower_kernel(function, context, observe)
        self._refuse_missing_feature(lowered, context)
        return lowered, context

    def _launch_target(self, variant: Variant) -> Target:
        target = variant.target.restricted_to(self.target)
        # An address is the launch's own need, as the checks' buffers are.
        return replace(target, int64=variant.target.int64) if variant.by_address else target

    def _refuse_missing_feature(self, lowered: Function, context: Context) -> None:
        target = context.target
        if self.target.profile:  # a profile may have part of these, so the module is judged instead
            device = context.variant.target if context.variant else Target()
            target = replace(target, subgroups=device.subgroups, int64_atomics=device.int64_atomics)
        if missing := find_missing_feature(lowered, target):
            names = FEATURE_FIELDS[missing.field]
            needs = [Need(name, lowered.name, missing.location) for name in names]
            refuse_unmet(needs, self.target)
            message = needs[0].refusal(target)
            raise DeviceError(self.source.describe(missing.location, message, needs[0].advice))

    def _with_declaration(self, need: Need) -> Need:
        """Too much local memory is the fault of the largest array."""
        roots = _all_roots(self._plain[need.kernel]) if need.name == LOCAL_MEMORY else []
        arrays = [each for each in roots if each.kind is RootKind.LOCAL and each.location]
        largest = max(arrays, key=lambda root: root.size, default=None)
        return replace(need, location=largest.location) if largest else need

    def _emitter(self, version: tuple[int, int], target: Target, with_lines: bool) -> Emitter:
        is_finite = {"-cl-fast-relaxed-math", "-cl-finite-math-only"} & {*self.options.clang_flags}
        # Without this mode, Metal would reorder the library's sums too.
        needs_specials = target.is_metal or not is_finite
        modes = {
            "SignedZeroInfNanPreserve": target.preserves_specials if needs_specials else (),
            "RoundingModeRTE": target.rounds_to_even,
            "DenormPreserve": () if self.options.denorms_are_zero else target.preserves_denormals,
        }
        return Emitter(version, modes, with_lines)

    @cached_property
    def spirv(self) -> bytes:
        """Every kernel in one module, with clspv's reflection where the target takes it."""
        has_vulkan_1_1 = self.target.profile and self.target.allows("VK_VERSION_1_1")
        version = self.options.spirv_version or ("1.3" if has_vulkan_1_1 else "1.0")
        major, minor = map(int, version.split("."))
        emitter = self._emitter((major, minor), self._portable_target, with_lines=True)
        emitter.module.file_names = self.source.short_names()
        if "workgroup_size_x" in dict(self.interface.spec_constants):
            emitter.add_specialized_group_size()
        with self._working():
            lowered = map(self._lower, self._plain)
            ids = [emitter.add_kernel(kernel, context.local_size) for kernel, context in lowered]
        if not ids:  # Vulkan has no module without an entry point
            emitter.add_kernel(_empty_kernel(), (1, 1, 1))
        if self.target.allows(REFLECTION_EXTENSION) and not self.options.strips:
            write_reflection(emitter.module, self.interface, ids)
        spirv = emitter.module.to_bytes()
        if self.target.profile:
            with self._working():
                needs = find_needs(spirv, self.interface, self.source)
                refuse_unmet(map(self._with_declaration, needs), self.target)
        return without_names(spirv) if self.options.strips else spirv

    def executable(self, name: str, variant: Variant) -> Executable:
        """One kernel, specialised for a launch."""
        target = self._launch_target(variant)
        emitter = self._emitter(_VARIANT_SPIRV_VERSION, target, with_lines=False)
        with self._working():
            lowered, context = self._lower(name, variant)
            if target.is_metal:  # SPIRV-Cross would keep a name like `delete`, which is no C++
                lowered.name = "main"
            emitter.add_kernel(lowered, context.invocations)
        return Executable(
            spirv=emitter.module.to_bytes(),
            entry_point=lowered.name,
            push_constants=tuple(context.push_constants.values()),
            push_constant_bytes=context.push_constant_bytes,
            normalized_samplers=tuple(sorted(context.normalized_samplers)),
            filtered_images=tuple(sorted(context.filtered_images)),
            printf=context.program.printf,
            printf_has_ids=True,
            tile=_tile(context) if variant.may_regroup else None,
            merging=context.merging,
            invocations=context.invocations,
            polled_loops=_polled_loops(context),
            checks=context.instruments.describe() if context.instruments else None,
            has_loops_or_atomics=any(block.continue_target for block in lowered.blocks)
            or any(each.op is Op.ATOMIC_ELEMENT for each in lowered.instructions()),
        )

    def stages(self, name: str, variant: Variant | None = None) -> list[tuple[str, str]]:
        """The kernel's IR as imported and after each pass, with the pass's name."""
        stages: list[tuple[str, str]] = []
        self._lower(
            name, variant, lambda step, kernel: stages.append((step, format_function(kernel)))
        )
        return stages


def _tile(context: Context) -> Size3:
    assert context.invocations
    x, y, z = map(operator.mul, context.invocations, context.merge_factors)
    return x, y, z


def _polled_loops(context: Context) -> tuple[Location | None, ...]:
    if not (context.instruments and context.variant and context.obligations):
        return ()
    short, headers = context.variant.proof.short_loops, context.obligations.headers
    return tuple(each.terminator.location for n, each in enumerate(headers) if not short >> n & 1)


def _without_keeps(kernel: Function) -> Function:
    """A copy of the kernel and of its helpers, for all but checked variants."""
    copies = copy_together(kernel.with_helpers())
    for copy in copies.values():
        drop_keeps(copy)
    mark_effects(copies[kernel])
    return copies[kernel]


def _all_roots(kernel: Function) -> list[Root]:
    """The roots of the kernel, and of the user's helpers that stayed functions."""
    return [root for each in kernel.with_helpers() for root in each.roots()]


def _empty_kernel() -> Function:
    function = Function("clnb.no_kernels")
    Builder(function).append(Op.RETURN, VOID)
    return function
