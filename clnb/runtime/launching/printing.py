"""Turn the printf buffer's records into text."""

from __future__ import annotations

import sys

import numpy as np
from numpy.typing import NDArray

from clnb.interface.printf_formats import fill_in, join_bytes
from clnb.interface.records import PrintfBuffer
from clnb.interface.variants import Executable
from clnb.runtime.vulkan.memory import Span
from clnb.runtime.vulkan.transfers import Transfers


def print_output(transfers: Transfers, span: Span, executable: Executable) -> None:
    """Wait for the launch, and write what it printed to stdout."""
    printf, counter = executable.printf, np.empty(1, np.uint32)
    assert printf
    transfers.download([(span, counter)])
    asked_words = int(counter[0])
    words = np.empty(min(asked_words + 1, printf.size // 4), np.uint32)
    transfers.download([(span, words)])
    sys.stdout.write(_text(printf, words[1:], asked_words, executable.printf_has_ids))


def _text(printf: PrintfBuffer, words: NDArray[np.uint32], asked_words: int, has_ids: bool) -> str:
    """`words` follow the buffer's counter. With ids, the text is in work-item order."""
    formats, data, at = printf.formats, words.tobytes(), 0
    records, id_words = [], 3 if has_ids else 0
    while at < len(words) and words[at] < len(formats):
        format, end = formats[words[at]], at + 1
        arguments = []
        for size in format.argument_sizes:
            arguments.append(data[4 * end : 4 * end + size])
            end += -(-size // 4)
        if end + id_words > len(words):
            break
        work_item = words[end : end + id_words].tolist()[::-1]
        records.append(
            (work_item, fill_in(format.text, arguments, lambda id: formats[id % len(formats)].text))
        )
        at = end + id_words
    records.sort(key=lambda record: record[0])  # stable, so each work-item's own order holds
    text = join_bytes("".join(line for _, line in records))
    if at < asked_words:
        lost = 4 * (asked_words - at)
        calls = f", about {round((asked_words - at) * len(records) / at):,} calls," if at else ""
        text += (
            f"\n[printf: the buffer of {printf.size:,} bytes filled, and {lost:,} bytes{calls} "
            "were lost. Print less, or build with -printf-buffer-size=BYTES.]\n"
        )
    return text
