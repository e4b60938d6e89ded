"""Verify, inline and clean up with llvmlite.

llvmlite aborts the process on some bad input. So for users' IR this file is run as a script, in
a process of its own; that is why it imports nothing of clnb.
"""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Container
from functools import cache
from typing import Any

_ATTRIBUTE_GROUP = re.compile(r"attributes #(?<=^attributes #).*", re.MULTILINE)
_AGAINST_INLINING = re.compile(r" (?:noinline|optnone|alwaysinline)\b(?! *=)")
_WRITABLE = re.compile(
    r'(@(?<=^@)(?!__spirv)(?:"[^"]*"|\S+) = )(?:private|internal|linkonce\w*) '
    r"((?:\w+ )*?(?:addrspace\(1\) )?global )",
    re.MULTILINE,
)


@cache
def _machine() -> Any:
    import llvmlite.binding as llvm

    # The pass builder needs some machine, though none of these passes depends on which.
    llvm.initialize_native_target()
    return llvm.Target.from_default_triple().create_target_machine()


def optimize(text: str, exported: Container[str], out_of_line: Container[str] = ()) -> str:
    """Inline every function but those in `out_of_line`, and turn variables into SSA values.

    The list is short on purpose. instcombine and GVN invent integer widths and merge pointers
    into different buffers, and the driver optimises afterwards anyway.
    """
    import llvmlite.binding as llvm

    # A group must not end up empty, so the attribute is swapped for a harmless one.
    text = _ATTRIBUTE_GROUP.sub(lambda line: _AGAINST_INLINING.sub(" nounwind", line[0]), text)
    text = _WRITABLE.sub(r"\1\2", text)  # none may go, or a program's variants would disagree
    with (
        llvm.create_context() as context,
        llvm.parse_assembly(text, context) as module,
        llvm.create_pipeline_tuning_options(speed_level=0) as tuning,
        llvm.create_pass_builder(_machine(), tuning) as builder,
        llvm.create_new_module_pass_manager() as passes,
    ):
        for function in module.functions:
            if not function.is_declaration:
                function.linkage = "external" if function.name in exported else "internal"
                function.add_function_attribute("null_pointer_is_valid")  # or it is unreachable
                if function.name not in out_of_line:
                    function.add_function_attribute("alwaysinline")
        passes.add_global_dead_code_eliminate_pass()
        passes.add_sroa_pass()
        passes.add_always_inliner_pass()
        passes.add_global_dead_code_eliminate_pass()
        for _ in range(2):  # constants found in one round let the next split more variables
            passes.add_sroa_pass()
            passes.add_sccp_pass()
            passes.add_simplify_cfg_pass()
        passes.run(module, builder)
        return str(module)


def _reprint(module: Any) -> str:
    module.verify()
    return str(module)


def _serve(task: str, request: bytes) -> str:
    import llvmlite.binding as llvm

    if task == "bitcode":
        return _reprint(llvm.parse_bitcode(request))
    if task == "optimize":
        return optimize(*json.loads(request))
    plain, annotated = json.loads(request)
    printed = _reprint(llvm.parse_assembly(plain))
    try:
        return _reprint(llvm.parse_assembly(annotated, llvm.create_context()))
    except RuntimeError:  # its lines are laid out in an unusual way
        return printed


if __name__ == "__main__":
    try:
        sys.stdout.buffer.write(_serve(sys.argv[1], sys.stdin.buffer.read()).encode())
    except (RuntimeError, UnicodeError) as error:
        sys.stderr.buffer.write(str(error).encode())
        sys.exit(1)
