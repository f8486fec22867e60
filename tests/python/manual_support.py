"""Finds the examples of a page of the manual, runs them, and compares what they print with the page.

docs/internals/contributing.md describes how a page marks its examples.
"""

import contextlib
import doctest
import io
import logging
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]

FENCE = re.compile(
    r"^(?:<!-- (?P<mark>[^:\n]+): (?P<argument>[^\n]+) -->\n)?"
    r"```(?P<language>\w*)\n(?P<code>.*?)^```\n"
    r"(?:\n```output\n(?P<output>.*?)^```\n)?",
    re.DOTALL | re.MULTILINE,
)
MATCHING = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@dataclass
class Block:
    """A fenced block, with the comment `<!-- mark: argument -->` above it and the `output` block below it."""

    where: str
    mark: str | None
    argument: str | None
    language: str
    code: str
    output: str | None


def blocks(page):
    text = page.read_text()
    return [
        Block(f"{page.name}:{len(text[: found.start()].splitlines()) + 1}", **found.groupdict())
        for found in FENCE.finditer(text)
    ]


def write_example_data(folder):
    subprocess.run([sys.executable, ROOT / "docs/examples/make_example_data.py", folder], check=True)


def run_python(block, scope):
    """Returns what the code prints, with Stoker's warnings where a terminal would show them."""
    printed = io.StringIO()
    handler = logging.StreamHandler(printed)
    logging.getLogger("stoker").addHandler(handler)
    try:
        with contextlib.redirect_stdout(printed):
            exec(compile(block.code, block.where, "exec"), scope)
    finally:
        logging.getLogger("stoker").removeHandler(handler)
    return printed.getvalue()


def run_shell(block):
    """Returns the standard output and error of the commands, all of which must succeed."""
    result = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", block.code],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=120,
    )
    assert result.returncode == 0, f"{block.where}: {result.stdout}"
    return result.stdout


def run_page(page, **names):
    """Runs the page's examples in order, in the working directory, as one Python session that has `names`.

    Returns a report of the examples that print something other than the page says, or "" if there is none.
    """
    scope = {"__name__": "__main__", **names}
    checker = doctest.OutputChecker()
    report = ""
    for block in blocks(page):
        if block.mark == "file":
            Path(block.argument).write_text(block.code)
        elif block.mark is None and block.output is not None:
            printed = run_python(block, scope) if block.language == "python" else run_shell(block)
            if not checker.check_output(block.output, printed, MATCHING):
                example = doctest.Example(block.code, block.output)
                report += f"{block.where}\n{checker.output_difference(example, printed, MATCHING)}"
    return report
