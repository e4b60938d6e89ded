"""Which marks each instrument needs."""

from __future__ import annotations

from functools import cache

from clnb.errors import Location
from clnb.files.text_files import LINE_END
from clnb.frontend.llvm.call_graph import KERNEL_BODY_PREFIX
from clnb.frontend.llvm.llvm_text import FunctionText, ModuleText
from clnb.frontend.llvm.metadata import Metadata
from clnb.frontend.marking.components import narrow_component_loads
from clnb.frontend.marking.control_flow import mark_branches, mark_entry, mark_lines, mark_turns
from clnb.frontend.marking.editing import Body, MarkedModule
from clnb.frontend.marking.events import mark_events, with_integer_events
from clnb.frontend.marking.indices import mark_indices
from clnb.frontend.marking.operations import mark_operation_counts, mark_quotients, mark_results
from clnb.frontend.marking.variables import mark_variables
from clnb.interface.instruments import Instrument, Instruments
from clnb.interface.marks import Mark
from clnb.interface.source import Source


def mark_source(
    module: ModuleText, metadata: Metadata, source: Source, instruments: Instruments
) -> tuple[ModuleText, list[Mark]]:
    """Expects unoptimised IR. Each mark is a call that LLVM can neither move nor see into."""
    marked = MarkedModule(module, metadata)
    checks, debugs = Instrument.VALUES in instruments, Instrument.DEBUG in instruments
    profiles = Instrument.PROFILE in instruments
    # In users' IR, an index may leave its axis, and an event may be of any type.
    checks_rules = Instrument.VARIABLES in instruments and source.language == "opencl"

    @cache
    def lines_of(file: str) -> list[bytes]:
        return [each.encode(errors="replace") for each in LINE_END.split(source.file_text(file))]

    def is_closing_brace(at: Location) -> bool:
        line = b"".join(lines_of(at.file)[at.line - 1 : at.line])
        return line[at.column - 1 : at.column] == b"}"

    def mark_function(function: FunctionText) -> str:
        if KERNEL_BODY_PREFIX + function.symbol in module.functions:  # it only calls its body
            return function.body
        body = Body(marked, function)
        if debugs or profiles:
            mark_lines(body, is_closing_brace)
        if checks or debugs or profiles:
            mark_branches(body)
        if checks or debugs:
            mark_variables(body, checks, debugs)
        if debugs:
            mark_entry(body)
            mark_turns(body)
        if profiles:
            mark_operation_counts(body)
            narrow_component_loads(body)
        if Instrument.NAN in instruments:
            mark_results(body)
        if checks:
            mark_quotients(body)
        if checks_rules:
            mark_indices(body)
            mark_events(body)
        return body.text()

    text = "\n".join([module.with_bodies(mark_function), *marked.declarations])
    return ModuleText(with_integer_events(marked, text) if checks_rules else text), marked.marks
