"""Prints the results as tables and notes."""

from __future__ import annotations

import textwrap

from .catalog import BASELINE, CASES, LOADERS, STOKER
from .rounds import Results
from .summary import PEERS, RATE, Spread, Summary

TORCH = ["torch-pillow", "torch-v2"]


def _cell(spread: Spread | None, style: str, unit: str = "") -> str:
    if spread is None:
        return ""
    return f"{spread.median:{style}}{unit} ({spread.low:{style}} to {spread.high:{style}})"


def _median(spread: Spread | None, style: str) -> str:
    return "" if spread is None else f"{spread.median:{style}}"


def _speed_row(summary: Summary, name: str) -> dict[str, str]:
    return {
        "images/s": _cell(summary.spread(name, RATE), ",.0f"),
        "to the fastest peer": _cell(summary.ratio(name), ".2f", "x"),
        "CPU ms/image": _cell(summary.spread(name, "cpu_ms_per_image"), ".2f"),
        "start-up s": _median(summary.spread(name, "startup_seconds"), ".2f"),
        "levels from Pillow": _median(summary.spread(name, "levels_from_pillow"), ".2f"),
    }


def _memory_row(summary: Summary, name: str) -> dict[str, str]:
    return {
        "PSS MiB": _cell(summary.spread(name, "pss_mib"), ",.0f"),
        "PSS to torch's": _cell(summary.ratio(name, "pss_mib", TORCH, min), ".2f", "x"),
        "with unmapped MiB": _cell(summary.spread(name, "total_mib"), ",.0f"),
        "to torch's": _cell(summary.ratio(name, "total_mib", TORCH, min), ".2f", "x"),
    }


def _print_table(rows: list[dict[str, str]]) -> None:
    """Prints a table without its empty columns."""
    headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    lines = [headings, *([row[heading] for heading in headings] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  " + "   ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def _print_case(case: str, summary: Summary) -> None:
    print(f"\n{CASES[case]}")
    row = _memory_row if case == "memory" else _speed_row
    _print_table([{"": _marked(name), **row(summary, name)} for name in summary.loaders])
    if gain := summary.ratio(STOKER, rivals=[BASELINE]):
        print(f"  Stoker to its baseline: {_cell(gain, '.2f', 'x')}")
    if any(LOADERS[name].predecoded for name in summary.loaders):
        decoding = [name for name in PEERS if not LOADERS[name].predecoded]
        if ratio := summary.ratio(STOKER, rivals=decoding):
            print(f"  Stoker to the fastest peer that decodes in every epoch: {_cell(ratio, '.2f', 'x')}")


def _marked(name: str) -> str:
    return LOADERS[name].title + (" *" if LOADERS[name].less_work else "")


def _note(name: str, results: Results) -> str:
    loader = LOADERS[name]
    note = f"{loader.title} ({results.versions[name]}): {loader.setup}."
    if conversion := results.conversions.get(name):
        seconds, megabytes = conversion["seconds"], conversion["bytes"] / 1e6
        note += f" Converted off the clock in {seconds:.0f} s to {megabytes:,.0f} MB."
    return note + (f" * Less work: {loader.less_work}." if loader.less_work else "")


def print_results(results: Results, cases: list[str]) -> None:
    for case in cases:
        summary = Summary(results.measurements, case)
        if summary.loaders:
            _print_case(case, summary)
    print()
    notes = [
        *(_note(name, results) for name in results.versions),
        *(f"Skipped {name}: {reason}" for name, reason in results.skipped.items()),
        *(f"Failed: {failure}" for failure in results.failures),
    ]
    for note in notes:
        print(textwrap.fill(note, 110, subsequent_indent="    "))
