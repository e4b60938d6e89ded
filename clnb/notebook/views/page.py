"""The inspector outside a notebook: one page that stands alone, or text."""

from __future__ import annotations

import json
from html import escape
from pathlib import Path

from clnb.notebook.views.assets import bundle
from clnb.notebook.views.blocks import sections_html, sections_text
from clnb.notebook.views.report import TABLE_VIEWS, TITLES, Report
from clnb.notebook.views.what_if import all_layouts
from clnb.program import Program

_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:"


def as_text(program: Program) -> str:
    """The three tables and the requirements, for a terminal."""
    report = Report(program._compilation)
    return sections_text(report.sections(TABLE_VIEWS, [report.page("requirements")]))


def standalone_page(program: Program) -> str:
    """Every view, with all that Python would be asked for worked out beforehand.

    The page may be read on any machine, so its limits are those that every Vulkan device meets.
    """
    report = Report(program._compilation)
    pages = [report.page(view) for view in (*TABLE_VIEWS, "requirements")]
    pages += [report.page("code", kernel) for kernel in report.kernels]
    if report.kernels:
        pages += [report.page("what_if", switches=switches) for switches in all_layouts()]
    # With no "<" in it, nothing in the data can end its script element.
    data = json.dumps({"outline": report.outline(TITLES), "pages": pages}).replace("<", "\\u003c")
    title = escape(Path(program._compilation.source.name).name)
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<link rel="icon" href="data:,">
<title>{title} - clnb</title>
<style>{bundle("page.css")}</style>
</head>
<body>
<h1>{title}</h1>
<main></main>
<noscript><div class="clnb-static">{sections_html(report.sections(TABLE_VIEWS))}</div></noscript>
<script type="application/json" id="report">{data}</script>
<script type="module">{bundle("page.js")}</script>
</body>
</html>
"""
