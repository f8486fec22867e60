"""Draws the rates as an SVG bar chart."""

from __future__ import annotations

from .catalog import CASES, LOADERS, STOKER
from .job import Measurement
from .summary import RATE, Summary
from .svg import ACCENT, PEER, ROW, TIMES, bar, document, text

PANEL_WIDTH = 400
LABEL_WIDTH = 125
BAR_WIDTH = 165


def _panel(case: str, summary: Summary, left: int, top: int) -> list[str]:
    """Draws one panel, which has its own scale that starts at zero."""
    rates = {name: spread.median for name in summary.loaders if (spread := summary.spread(name, RATE))}
    shapes = [text(left, top + 14, CASES[case], ' font-weight="600" font-size="14"')]
    start = left + LABEL_WIDTH
    for row, name in enumerate(sorted(rates, key=lambda name: -rates[name]), 1):
        y = top + 4 + row * ROW
        length = BAR_WIDTH * rates[name] / max(rates.values())
        title = LOADERS[name].title + ("*" if LOADERS[name].less_work else "")
        value, colour, style = f"{rates[name]:,.0f}", PEER, ""
        if name == STOKER:
            colour, style = ACCENT, f' fill="{ACCENT}" font-weight="600"'
            if ratio := summary.ratio(name):
                value += f" ({ratio.median:.1f}{TIMES})"
        shapes += [
            text(start - 8, y + 12, title, f' text-anchor="end"{style}'),
            bar(start, y, length, colour),
            text(start + length + 6, y + 12, value, style),
        ]
    return shapes


def draw(measurements: list[Measurement], cases: list[str], workers: int) -> str:
    summaries = ((case, Summary(measurements, case)) for case in cases if case != "memory")
    panels = [(case, summary) for case, summary in summaries if summary.loaders]
    shapes, top = [], 4
    for first in range(0, len(panels), 2):
        pair = panels[first : first + 2]
        for column, (case, summary) in enumerate(pair):
            shapes += _panel(case, summary, 4 + column * PANEL_WIDTH, top)
        top += (2 + max(len(summary.loaders) for _, summary in pair)) * ROW
    cores = "1 core" if workers == 1 else f"{workers} cores"
    caption = f"Median images/s on {cores}, and Stoker's ratio to the fastest peer."
    shapes += [
        text(4, top + 8, caption, ' font-size="12"'),
        text(
            4, top + 24, "* Does less work than the recipe. Each panel has its own scale.", ' font-size="12"'
        ),
    ]
    width, height = PANEL_WIDTH * (2 if len(panels) > 1 else 1) + 8, top + 32
    return document(caption, shapes, width, height)
