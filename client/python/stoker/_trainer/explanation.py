"""Writes the text of `explain`: where each step of a loader runs, and what the steps cost."""

from collections.abc import Mapping
from typing import Any

from .._shared.image_notes import NATIVE
from ..ops._op import runs_in_python
from .python_queue import PythonQueue

_STAGES = {"storage": "waiting", "read": "reading", "decode": "decoding", "ops": "in ops"}


def name_of(code: Any) -> str:
    """Returns the name of a function, or of the class of any other object."""
    return str(getattr(code, "__qualname__", type(code).__name__))


def describe_steps(
    source: Mapping[str, Any], chains: Mapping[Any, Any], batch_ops: list[Any], collate: Any
) -> list[str]:
    """Returns the lines that say which of a Loader's steps run natively, and which in Python."""
    native, python = [], []
    if source["kind"] == "python":
        python.append(f"the dataset ({name_of(source['dataset'])})")
    else:
        native.append(f"the source ({source['kind']})")
    for label, chain in [
        *((repr(field), chain) for field, chain in chains.items()),
        ("the batch", batch_ops),
    ]:
        if names := [op["op"] for op in chain if not runs_in_python(op)]:
            native.append(f"{label} ({', '.join(names)})")
        if names := [name_of(op["fn"]) for op in chain if runs_in_python(op)]:
            python.append(f"{label} ({', '.join(names)})")
    if collate is not None:
        python.append(f"collate ({name_of(collate)})")
    reason = ", because they were given as Python code" if python else ""
    return [
        f"Natively: {'; '.join(native) or 'nothing'}.",
        f"In Python: {'; '.join(python) or 'nothing'}{reason}.",
    ]


def describe_image_calls(notes: Mapping[str, str]) -> list[str]:
    """Returns the lines on which of the Python code's calls of Pillow and torchvision have run natively."""
    by_note: dict[str, list[str]] = {}
    for name, note in notes.items():
        by_note.setdefault(note, []).append(name)
    native = by_note.pop(NATIVE, None)
    lines = [f"Natively, within that code: {', '.join(native)}."] if native else []
    return lines + [
        f"Left to Pillow or torchvision: {', '.join(names)}, because {note}."
        for note, names in by_note.items()
    ]


def describe_native_workers(count: int) -> str:
    return f"Workers: {count}, with no Python in them."


def describe_python_workers(count: int, forked: bool, fork_fault: str | None) -> str:
    if forked:
        return f"Workers: {count}, forked from this process."
    return f"Workers: {count}, in new Python processes{f', because {fork_fault}' if fork_fault else ''}."


def describe_costs(status: Mapping[str, Any] | None) -> list[str]:
    """Returns lines on the workers' time for each sample, from a queue's status."""
    seconds = {stage: status["seconds"][stage] for stage in _STAGES} if status else {}
    if not status or not status["samples_loaded"] or not any(seconds.values()):
        return ["Cost: not measured yet. Read batches for a second or more, and ask again."]
    each = {stage: 1000 * total / status["samples_loaded"] for stage, total in seconds.items() if total}
    parts = ", ".join(f"{time:.3g} ms {_STAGES[stage]}" for stage, time in each.items())
    lines = [f"Cost: {sum(each.values()):.3g} ms of a worker's time for each sample: {parts}."]
    for parts_of_time, heading in (
        (status["ops"], "Shares of"),
        (status["functions"][:5], "By function, of"),
    ):
        if shares := ", ".join(f"{each['name']} {each['fraction']:.0%}" for each in parts_of_time):
            lines.append(f"{heading} the workers' recent time: {shares}.")
    return [*lines, *filter(None, [status["diagnosis"]])]


def explain_loader(steps: list[str], queue: PythonQueue[Any] | None, status: Mapping[str, Any]) -> str:
    count = len(status["workers"])
    if queue is None:
        workers = describe_native_workers(count)
    else:
        steps = [*steps, *describe_image_calls(queue.history.image_notes)]
        workers = describe_python_workers(count, queue.forked, queue.history.fork_fault)
    return "\n".join([*steps, workers, *describe_costs(status)])
