"""A kernel as users call it: what joins the compiler to the runtime."""

from __future__ import annotations

import itertools
import sys
import threading
from collections.abc import Sequence
from functools import lru_cache
from inspect import getdoc
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from clnb.errors import ArgumentError, ClnbError, KernelFault
from clnb.interface.arg_queries import answer
from clnb.interface.compiled import Compiled
from clnb.interface.instruments import (
    DEBUGGING,
    PROFILING,
    TRACING,
    Check,
    Instruments,
    combined,
    instruments_for,
    unpickled,
)
from clnb.interface.records import ArgInfo, KernelInterface
from clnb.interface.tables import Remap
from clnb.runtime.devices import Device
from clnb.runtime.instruments.debug_call import use_callers_words
from clnb.runtime.launcher import Launch, Launcher
from clnb.runtime.signatures import call_signature, describe_call, signature_text
from clnb.runtime.timing import Benchmark

if TYPE_CHECKING:
    from clnb.interface.targets.requirements import Requirements
    from clnb.recording.debug import Recording
    from clnb.recording.profile import Profile
    from clnb.recording.trace import Trace

Size = int | Sequence[int] | None


class _Launchers(dict[Instruments, Launcher]):
    """By instruments. A cell that is rerun unchanged takes over those of its old kernels."""


_launchers_in_use: WeakValueDictionary[object, _Launchers] = WeakValueDictionary()
_sharing = threading.Lock()


class Kernel:
    """One kernel of a program. Call it to launch it."""

    def __init__(
        self,
        compilation: Compiled,
        interface: KernelInterface,
        device: Device | None,
        instruments: Instruments,
    ) -> None:
        self._compilation = compilation
        self._interface = interface
        self._out_of_date: dict[str, str] = {}  # the reasons why it must not run, by cause
        self._device = device
        self._instruments = instruments
        self._launch_numbers = itertools.count(1)
        with _sharing:
            key = compilation, interface.name, device
            self._launchers = _launchers_in_use.setdefault(key, _Launchers())
        self.__name__ = interface.name
        self.__signature__ = call_signature(interface)
        self.__doc__ = f"{describe_call(interface)}\n\n{getdoc(Kernel.__call__)}"

    @property
    def name(self) -> str:
        return self._interface.name

    @property
    def args(self) -> list[ArgInfo]:
        """The parameters, in source order."""
        return list(self._interface.args)

    @property
    def source(self) -> str:
        """The text of the whole program."""
        return self._compilation.source.text

    @property
    def remap(self) -> Remap:
        """Where each argument went: resources first, then the by-value ones."""
        return Remap(self._interface.remap, self)

    @property
    def requirements(self) -> Requirements:
        """What a Vulkan host needs for a module that has only this kernel."""
        from clnb.spirv.needs import requirements_of

        return requirements_of(self._compilation).of_kernel(self.name)

    def arg_info(self, index: int, query: int | str) -> int | str:
        """What clGetKernelArgInfo would answer. `query` is its number, or its name."""
        args = self._interface.args
        if index not in range(len(args)):
            raise ArgumentError(
                f"'{self.name}' has {len(args)} parameters; there is no index {index!r}.", "index"
            )
        return answer(args[index], query)

    def mark_out_of_date(self, cause: str, reason: str) -> None:
        """Refuse launches, giving the reason, until that cause is cleared."""
        self._out_of_date[cause] = reason

    def clear_out_of_date(self, cause: str) -> None:
        self._out_of_date.pop(cause, None)

    def _launcher(self, instruments: Instruments) -> Launcher:
        if self._out_of_date:
            reason = next(reversed(self._out_of_date.values()))
            raise ClnbError(f"'{self.name}' is out of date: {reason}")
        if instruments not in self._launchers:
            self._launchers.setdefault(
                instruments, Launcher(self._compilation, self.name, self._device, instruments)
            )
        return self._launchers[instruments]

    def __call__(
        self,
        /,
        *args: Any,
        global_size: Size = None,
        local_size: Size = None,
        global_offset: Size = None,
        check: Check = None,
        **named: Any,
    ) -> Launch:
        """Launch the kernel. numpy arrays are updated in place.

        A size is an int or a tuple, with dimension 0 first. Without `global_size`, there is one
        work-item for each element of the buffers, or just one if the kernel asks for no id.
        Without `local_size`, a fast one is chosen.
        `check` is False, True for bounds, "all", "nan" or both; by default it is the program's.
        """
        instruments = self._instruments if check is None else instruments_for(check)
        launcher = self._launchers.get(instruments)
        if launcher is None or self._out_of_date:
            launcher = self._launcher(instruments)
        sizes = global_size, local_size, global_offset
        number = next(self._launch_numbers)
        try:
            return launcher.launch(args, named, sizes, number)
        except KernelFault as fault:
            use_callers_words(fault, self, f"launch {number} of '{self.name}'", sys._getframe(1))
            raise

    def benchmark(
        self,
        /,
        *args: Any,
        global_size: Size = None,
        local_size: Size = None,
        global_offset: Size = None,
        check: Check = None,
        **named: Any,
    ) -> Benchmark:
        """Time on the device what this launch would run. The arguments keep their contents."""
        launcher = self._launcher(self._checks(check))
        return launcher.benchmark(args, named, (global_size, local_size, global_offset))

    def trace(
        self,
        /,
        *args: Any,
        global_size: Size = None,
        local_size: Size = None,
        global_offset: Size = None,
        **named: Any,
    ) -> Trace:
        """Launch the kernel with bounds checks, and record every access that it makes."""
        from clnb.recording.trace import Trace

        sizes = global_size, local_size, global_offset
        return Trace(self._launcher(TRACING).trace(args, named, sizes))

    def debug(
        self,
        /,
        *args: Any,
        item: Size = None,
        global_size: Size = None,
        local_size: Size = None,
        global_offset: Size = None,
        check: Check = None,
        **named: Any,
    ) -> Recording:
        """Run the launch with at least bounds checks, and record the group of one work-item.

        `item` is a global id, by default the first. The arguments keep their contents, and a fault
        is the recording's `fault`.
        """
        from clnb.recording.debug import Recording

        launcher = self._launcher(combined(self._checks(check), DEBUGGING))
        sizes = global_size, local_size, global_offset
        return Recording(launcher.rehearse(args, named, sizes, item))

    def profile(
        self,
        /,
        *args: Any,
        global_size: Size = None,
        local_size: Size = None,
        global_offset: Size = None,
        check: Check = None,
        **named: Any,
    ) -> Profile:
        """Count what each line does in this launch, and time it. The arguments keep their contents.

        The counting always checks bounds; `check` is that of the launch that is timed.
        """
        from clnb.recording.profile import Profile

        sizes = global_size, local_size, global_offset
        counted = self._launcher(PROFILING).rehearse(args, named, sizes)
        if counted.fault:
            raise counted.fault
        return Profile(counted, self._launcher(self._checks(check)).measure(args, named, sizes))

    def _checks(self, check: Check) -> Instruments:
        return self._instruments if check is None else instruments_for(check)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle_kernel, (self._compilation, self._interface, self._instruments)

    def __repr__(self) -> str:
        return f"<kernel {signature_text(self._interface)}>"


@lru_cache(64)
def _unpickle_kernel(
    compilation: Compiled, interface: KernelInterface, instruments: Instruments | str
) -> Kernel:
    """A worker gets the kernel with every task, and should build its pipelines once."""
    return Kernel(compilation, interface, None, unpickled(instruments))
