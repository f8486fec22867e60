"""Runs the manual's examples on small files that have the names which they use."""

import ast
import io
import json
import os
import re
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from support import command, numbers

import stoker
from stoker import ops, sources

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ELSEWHERE = {"trainers.md": "torch_loader/test_trainers.py"}
"""Pages whose examples need more than files, and the tests that run them."""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def shards(names, **members):
    with tarfile.open(names[0], "w") as tar:
        for extension, data in members.items():
            member = tarfile.TarInfo(f"0.{extension}")
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    for name in names[1:]:
        os.link(names[0], name)


def for_shards(jpeg):
    import test_recordio
    import test_tfrecord

    shards([f"train-{number:04}.tar" for number in range(1024)], jpg=jpeg, cls=b"1")
    features = {"image/encoded": jpeg, "image/class/label": 1}
    test_tfrecord.write(Path("train-00000-of-01024"), [test_tfrecord.example(**features)])
    test_recordio.write(Path("train.rec"), [(1, jpeg)])


def for_tables(jpeg):
    import test_tokens

    rows = np.arange(12).reshape(4, 3)
    np.save("rows.npy", rows)
    np.save("y.npy", rows[:, 0])
    np.savez("train.npz", x=rows)
    np.savez("mnist.npz", x_train=rows, y_train=rows[:, 0])
    sparse = pytest.importorskip("scipy.sparse")
    sparse.save_npz("matrix.npz", sparse.csr_matrix(rows))
    Path("penguins.csv").write_text(
        "species,bill_length_mm,body_mass_g\nAdelie,39.1,3750\nGentoo,46.1,4500\n"
    )
    test_tokens.write_megatron(Path("corpus_text_document"), [3000])
    Path("shards").mkdir()
    np.arange(2000, dtype="<u2").tofile("shards/a.bin")


def for_media(jpeg):
    clip = io.BytesIO()
    pytest.importorskip("soundfile").write(clip, np.zeros(100), 8000, format="FLAC")
    shards([f"speech-{number:03}.tar" for number in range(128)], flac=clip.getvalue())
    datasets = pytest.importorskip("datasets")
    return {
        "datasets": datasets,
        "dataset": datasets.Dataset.from_dict({"image": [{"bytes": jpeg, "path": None}]}),
    }


def for_migrating(jpeg):
    pytest.importorskip("torch")
    shards([f"train-{number:04}.tar" for number in range(1024)], jpg=jpeg, cls=b"1")


def for_torch(jpeg):
    pytest.importorskip("torch")


def for_python(jpeg):
    pytest.importorskip("torchvision")


def for_gpu(jpeg):
    return {"source": numbers(Path(), 10), "ops": {}}


def for_ops(jpeg):
    return {"source": sources.python([{"image": jpeg, "mask": jpeg}] * 2)}


def for_reliability(jpeg):
    loader = stoker.Loader(sources.image_folder("imagenet/train"), batch_size=4)
    return {"loader": loader, "checkpoint": {"loader": loader.state_dict()}, "epochs": 2}


def for_sharing(jpeg):
    source = sources.image_folder("imagenet/train")
    others = [
        stoker.Loader(source, batch_size=256, shuffle=True, share="sweep", share_count=4) for _ in range(3)
    ]
    return {"source": source, "ops": {}, "others": others}


def for_paddle_mxnet(jpeg):
    numbers(Path(), 100)
    return {"images": "images", "labels": "labels", "read_samples": lambda: (([i], i) for i in range(64))}


@pytest.fixture
def imagenet(photos, tmp_path, monkeypatch):
    """The bytes of one of its images."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(photos, "imagenet/train")
    return (photos / "ant/00.jpg").read_bytes()


def run_statement(statement, scope):
    """Returns what it made."""
    if isinstance(statement, ast.Expr):
        return eval(compile(ast.Expression(statement.value), "manual", "eval"), scope)
    exec(compile(ast.Module([statement], []), "manual", "exec"), scope)
    name = ast.unparse(statement.targets[0]) if isinstance(statement, ast.Assign) else ""
    if name == "chains":
        return stoker.Loader(scope["source"], scope["chains"], batch_size=2, workers=1)
    return scope[name] if name == "loader" else None


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "python") and page.name not in ELSEWHERE],
    ids=lambda page: page.name,
)
def test_a_pages_python_runs_and_all_that_it_makes_gives_a_batch(page, imagenet, request):
    if page.name == "gpu.md":
        pytest.importorskip("torch")
        request.getfixturevalue("gpu")
    steps = []
    scope = {
        "stoker": stoker,
        "ops": ops,
        "sources": sources,
        "dataset": [(np.ones(3), 1)] * 4,
        "records": [{"jpeg": imagenet}] * 4,
        "tint": lambda image: image // 2,
        "step": lambda *batch: steps.append(batch),
        "checkpoint": {},
    }
    scope |= globals().get(f"for_{page.stem.replace('-', '_')}", lambda jpeg: None)(imagenet) or {}
    code = "\n".join(blocks(page, "python"))
    for statement in ast.parse(code).body:
        made = run_statement(statement, scope)
        if isinstance(made, sources.Source):
            made = stoker.Loader(made, batch_size=1, workers=1)
        if isinstance(made, stoker.Loader):
            assert len(next(iter(made))) > 0
    assert bool(steps) == ("step(" in code)


def test_the_pages_that_are_left_out_are_run_elsewhere():
    assert all(page in (Path(__file__).parents[1] / test).read_text() for page, test in ELSEWHERE.items())


@pytest.mark.parametrize("page", ["loading.md", "ops.md"])
def test_a_pages_spec_file_loads(page, imagenet):
    [spec] = blocks(ROOT / "docs" / page, "json")
    rest = {"source": {"kind": "image_folder", "path": "imagenet/train"}, "batch_size": 2}
    Path("spec.json").write_text(json.dumps(rest | json.loads(spec)))
    result = command("peek", "spec.json")
    assert (result.returncode, result.stderr) == (0, "")
    assert "224, 224" in result.stdout


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_the_readme_leads_to_every_page():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text()):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []
