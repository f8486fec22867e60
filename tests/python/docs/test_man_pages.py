import re
import shutil
import subprocess
from pathlib import Path

import pytest
from cli_support import help_pages
from support import PROGRAM

PAGES = Path(__file__).parents[3] / "docs/man"


def documented(name):
    """The long options that head an entry, for each command as a tuple of its words."""
    pages = {}
    for part in re.split(rf"^\.SS {name}", (PAGES / f"{name}.1").read_text(), flags=re.MULTILINE):
        words = tuple(re.match(r"(?: [a-z]+)*", part).group().split())
        entries = "\n".join(re.findall(r"^\.TP\n(.*)", part, re.MULTILINE)).replace("\\-", "-")
        pages[words] = set(re.findall(r"--[\w-]+", entries)) | {"--help"}
    return pages


@pytest.mark.parametrize("name", ["stoker", "stokerd"])
def test_a_page_has_every_command_and_option_of_help(name):
    pages = documented(name)
    for words, options in help_pages(PROGRAM.with_name(name)).items():
        assert "--help" in options
        assert pages[words] >= set(options), words


@pytest.mark.parametrize("name", ["stoker", "stokerd"])
def test_a_page_is_well_formed(name):
    if not shutil.which("groff"):
        pytest.skip("it needs groff")
    result = subprocess.run(
        ["groff", "-man", "-ww", "-z", "-Tutf8", PAGES / f"{name}.1"], capture_output=True
    )
    assert (result.returncode, result.stderr) == (0, b"")
