"""Checks that the manual's examples print what the manual says, and that its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from manual_support import FENCE, ROOT, blocks, run_page, write_example_data
from support import PROGRAM

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
ELSEWHERE = {
    "guides/trainers.md": "python/torch_loader/test_trainers.py",
    "guides/cpp.md": "system/install_test.sh",
}
"""Pages whose examples need a trainer or a compiler, and the tests that run them."""
PACKAGES = {
    "guides/from-torch.md": ["torchvision"],
    "guides/from-dali.md": ["torch"],
    "guides/gpu.md": ["torch"],
    "guides/python-datasets.md": ["datasets"],
    "reference/ops.md": ["torchvision"],
    "reference/tables.md": ["scipy"],
    "reference/torch.md": ["torch"],
}
"""What a page's examples import besides Stoker, NumPy and Pillow."""


def name_of(page):
    return str(page.relative_to(DOCS)) if DOCS in page.parents else page.name


def unchecked(page):
    """Returns the page's blocks that look like examples, but whose result no test compares."""
    found = blocks(page)

    def is_checked(block):
        if block.mark == "file":
            return any(block.argument in other.code for other in found if other.output)
        if block.mark == "not run":
            return block.language in ("sh", "ini", "cmake") and block.output is None
        if block.language in ("text", ""):
            return block.output is None
        runs = block.language in ("python", "sh") or name_of(page) in ELSEWHERE
        return block.mark is None and runs and bool((block.output or "").strip(". \n"))

    return [block.where for block in found if not is_checked(block)]


@pytest.fixture(scope="module")
def example_data(tmp_path_factory):
    pytest.importorskip("PIL.Image")
    folder = tmp_path_factory.mktemp("example") / "data"
    write_example_data(folder)
    return folder


@pytest.fixture
def checkout(example_data, tmp_path, monkeypatch):
    """Puts the test where a reader is: in a folder with docs/ and data/, with Stoker's commands on PATH."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(example_data, "data")
    Path("docs").symlink_to(DOCS)
    monkeypatch.setenv("PATH", f"{PROGRAM.parent}:{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("COLUMNS", "100")


def write_foreign_formats():
    """Writes the files that stand for a reader's own, in formats that only other libraries write."""
    import test_recordio
    import test_tfrecord

    jpeg = Path("data/train/circle/00.jpg").read_bytes()
    record = test_tfrecord.example(**{"image/encoded": jpeg, "image/class/label": 7})
    test_tfrecord.write(Path("train-00000-of-01024"), [record])
    test_recordio.write(Path("train.rec"), [(7, jpeg)])


def prepare(page, request):
    """Sets up what the page's examples need beyond the example data. Returns the names that they assume."""
    for package in PACKAGES.get(name_of(page), []):
        pytest.importorskip(package)
    if "/fashion-mnist" in page.read_text():
        request.getfixturevalue("fashion")
    match name_of(page):
        case "guides/gpu.md":
            request.getfixturevalue("gpu")
        case "guides/remote.md" | "guides/streams.md":
            server = request.getfixturevalue("server")
            server.files |= {path.name: path.read_bytes() for path in Path("data").glob("*.tar")}
            return {"server": server.url}
        case "reference/shards.md":
            write_foreign_formats()
    return {}


@pytest.mark.parametrize(
    "page",
    [
        page
        for page in PAGES
        if any(block.output for block in blocks(page)) and name_of(page) not in ELSEWHERE
    ],
    ids=name_of,
)
def test_a_pages_examples_print_what_it_says(page, checkout, request):
    if report := run_page(page, **prepare(page, request)):
        pytest.fail(report, pytrace=False)


def test_every_example_has_a_result_that_is_checked():
    assert [where for page in PAGES for where in unchecked(page)] == []
    assert [name_of(page) for page in PAGES if "```" in FENCE.sub("", page.read_text())] == []
    assert all(page in (ROOT / "tests" / test).read_text() for page, test in ELSEWHERE.items())


@pytest.mark.parametrize(
    ("text", "checked", "right"),
    [
        ("```python\nprint(1 + 1)\n```\n\n```output\n2\n```\n", True, True),
        ("```python\nprint(1 + 1)\n```\n\n```output\n3\n```\n", True, False),
        ("```sh\necho 2; echo warning >&2\n```\n\n```output\n2\n```\n", True, False),
        ("```python\nprint(1 + 1)\n```\n\n```output\n...\n```\n", False, True),
        ("```python\nprint(1 + 1)\n```\n", False, True),
        ("<!-- not run: it is slow -->\n```python\nprint(1 + 1)\n```\n", False, True),
    ],
    ids=["right", "wrong", "incomplete", "only dots", "no output", "excused"],
)
def test_a_wrong_or_missing_result_is_noticed(text, checked, right, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(text)
    assert (not unchecked(page), not run_page(page)) == (checked, right)


def prose(page):
    return FENCE.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_the_readme_leads_to_every_page():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{name_of(page)}: {link}")
    assert broken == []
    assert [name_of(page) for page in PAGES[1:] if f"(docs/{name_of(page)})" not in prose(PAGES[0])] == []


def test_the_chart_of_speeds_is_drawn_from_the_table():
    drawn = subprocess.check_output([sys.executable, ROOT / "scripts/bench/overview.py"])
    assert drawn == (DOCS / "performance.svg").read_bytes()


def test_every_file_of_the_tree_that_a_page_names_exists():
    pattern = r"`((?:client|common|daemon|docs|proto|scripts|tests)/[\w./]*)[` ]"
    named = [(name_of(page), path) for page in PAGES for path in re.findall(pattern, prose(page))]
    assert [(page, path) for page, path in named if not (ROOT / path).exists()] == []
