"""Records a release in `tests/python/released`. Run it from the tree's root, under that release's package:

    PYTHONPATH=tests/python:tests/python/release python -m goldens.record VERSION

It records each case that is new, or that now saves another state or pickle. It changes nothing that has been
recorded, so a second run for one version adds only the cases that are new since the first.
"""

import json
import pickle
import sys
import tempfile
from pathlib import Path

import released_loaders
import released_pickles

# Importing these modules adds their cases.
from . import image_cases, media_cases, pickle_cases, python_cases, source_cases, stream_cases  # noqa: F401

RELEASED = Path(__file__).parents[2] / "released"
LOADER_CASES = released_loaders.CASES
PICKLE_CASES = released_pickles.CASES


def recordings():
    """Returns the release, the case's name and the recording of every recorded loader."""
    return [
        (path.stem, name, recording)
        for path in sorted(RELEASED.glob("*.json"))
        for name, recording in json.loads(path.read_text()).items()
    ]


def record_loaders(path):
    states = [(name, recording["state"]) for _, name, recording in recordings()]
    recorded = json.loads(path.read_text()) if path.exists() else {}
    for name, make in LOADER_CASES.items():
        if name not in recorded:
            with tempfile.TemporaryDirectory() as scratch:
                recording = released_loaders.record(make, Path(scratch))
            if (name, recording["state"]) not in states:
                recorded[name] = recording
    cases = (
        f' "{name}": {{\n'
        + ",\n".join(f'  "{key}": {json.dumps(each)}' for key, each in parts.items())
        + "\n }"
        for name, parts in recorded.items()
    )
    path.write_text("{\n" + ",\n".join(cases) + "\n}\n")


def record_pickles(folder):
    folder.mkdir(exist_ok=True)
    for name, make in PICKLE_CASES.items():
        with tempfile.TemporaryDirectory() as scratch:
            contents = pickle.dumps(make(Path(scratch)))
        earlier = [path.read_bytes() for path in RELEASED.glob(f"*-pickles/{name}.pickle")]
        if contents not in earlier and not (folder / f"{name}.pickle").exists():
            (folder / f"{name}.pickle").write_bytes(contents)


if __name__ == "__main__":
    [version] = sys.argv[1:]
    record_loaders(RELEASED / f"{version}.json")
    record_pickles(RELEASED / f"{version}-pickles")
