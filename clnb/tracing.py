"""What a traced launch read and wrote."""

from __future__ import annotations

from clnb.runtime.checking import Recording


class Trace:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
