"""Put kernels, and the functions that they call, together as one module."""

from __future__ import annotations

from collections.abc import Mapping

from clnb.interface.records import Size3
from clnb.ir.types import I32, vector
from clnb.ir.values import Function
from clnb.spirv.functions import FunctionWriter
from clnb.spirv.grammar import BUILT_INS, ENUMS, EXECUTION_MODES
from clnb.spirv.names import helper_name
from clnb.spirv.variables import Variables
from clnb.spirv.words import ModuleWords, string


class Emitter:
    def __init__(
        self, version: tuple[int, int], float_modes: Mapping[str, tuple[int, ...]], with_lines: bool
    ) -> None:
        """`float_modes` has the widths for which each execution mode is wanted."""
        self.module = ModuleWords(version)
        self._float_modes = float_modes
        self._with_lines = with_lines
        self._variables = Variables(self.module)
        self._written: dict[Function, tuple[int, FunctionWriter]] = {}

    def _write(self, function: Function, name: str) -> tuple[int, FunctionWriter]:
        """The function's id, and a writer that knows all that it and its callees use."""
        if function not in self._written:
            writer = FunctionWriter(
                self._variables, lambda f: self._written[f][0], self._with_lines
            )
            for callee in function.callees():
                _, other = self._write(callee, helper_name(callee.name))
                writer.global_variables |= other.global_variables
                writer.float_widths |= other.float_widths
            self._written[function] = self.module.new_id(), writer
            self.module.name(self._written[function][0], name)
            writer.write(function, self._written[function][0])
        return self._written[function]

    def add_kernel(self, kernel: Function, local_size: Size3 | None) -> int:
        """Without a size, specialization constants 0 to 2 give it."""
        module, (id, writer) = self.module, self._write(kernel, kernel.name)
        # From SPIR-V 1.4 on, an entry point lists all its variables, not just its inputs.
        listed = [
            variable
            for variable, storage_class in writer.global_variables.items()
            if storage_class == "Input" or module.version >= (1, 4)
        ]
        model = ENUMS["X"]["GLCompute"]
        module.entry_points.add("EntryPoint", model, id, *string(kernel.name), *listed)
        if local_size:
            module.execution_modes.add(
                "ExecutionMode", id, EXECUTION_MODES["LocalSize"], *local_size
            )
        for mode, widths in self._float_modes.items():
            for width in sorted(writer.float_widths.intersection(widths)):
                module.require(mode, "SPV_KHR_float_controls")
                module.execution_modes.add("ExecutionMode", id, EXECUTION_MODES[mode], width)
        return id

    def add_specialized_group_size(self) -> None:
        module = self.module
        sizes = [module.spec_constant(axis, 1) for axis in range(3)]
        id = module.shared_value("SpecConstantComposite", module.type(vector(I32, 3)), *sizes)
        module.name(id, "WorkgroupSize")
        module.decorate(id, "BuiltIn", BUILT_INS["WorkgroupSize"])
