"""Tab completion of the options on the first line of a `%%clkernel` cell."""

from __future__ import annotations

import re

from IPython.core.completer import (
    CompletionContext,
    SimpleCompletion,
    SimpleMatcherResult,
    context_matcher,
)

from clnb.interface.options import OPTION_SPELLINGS
from clnb.notebook.magics.magic_line import MAGIC_OPTIONS

_MAGIC = re.compile(r"\s*%%clkernel\s")
# The word at the cursor, which may be the first one inside the quotes of -o.
_LAST_WORD = re.compile(r"""[^\s"']*$""")
_OPEN_RUN = re.compile(r"""--run[\s=]+("[^"]*|'[^']*|[^\s"']*)$""")


@context_matcher(identifier="clnb.options")  # type: ignore[untyped-decorator]
def complete_options(context: CompletionContext) -> SimpleMatcherResult:
    """Python's own completion is left for `--run`, `{variables}` and folders."""
    line = context.text_until_cursor
    word = _LAST_WORD.findall(line)[0]
    choices: list[str] = []
    if _MAGIC.match(line) and not _OPEN_RUN.search(line):
        choices = [each for each in _choices(line.removesuffix(word)) if each.startswith(word)]
    return SimpleMatcherResult(
        completions=[SimpleCompletion(each, type="param") for each in choices],
        matched_fragment=word,
        suppress=True,
        ordered=True,
    )


def _choices(before: str) -> list[str]:
    previous = before.split()[-1]
    if previous in ("--name", "-D", "-U", "-I"):
        return []
    if previous in ("--lang", "--target"):
        return list(MAGIC_OPTIONS[previous])
    if previous in ("-o", "--options") or before.count('"') % 2 or before.count("'") % 2:
        return list(OPTION_SPELLINGS)
    return [*MAGIC_OPTIONS.get(previous, ()), *MAGIC_OPTIONS, *OPTION_SPELLINGS]
