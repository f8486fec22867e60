"""Writes the text of `explain`: where each step of a loader runs, and what the steps cost."""

from collections.abc import Mapping
from typing import Any

from ..ops import _runs_in_python
from .python_queue import PythonQueue

_STAGES = {"storage": "waiting", "read": "reading", "decode": "decoding", "ops": "in ops"}


def name_of(code: Any) -> str:
    """Returns the name of a function, or of the class of any other object."""
    return str(getattr(code, "__qualname__", type(code).__name__))


def describe_steps(source: Mapping[str, Any], chains: Mapping[Any, Any], collate: Any) -> list[str]:
    """Returns the lines that say which of a Loader's steps run natively, and which in Python."""
    native, python = [], []
    if source["kind"] == "python":
        python.append(f"the dataset ({name_of(source['dataset'])})")
    else:
        native.append(f"the source ({source['kind']})")
    for field, chain in chains.items():
        if names := [op["op"] for op in chain if not _runs_in_python(op)]:
            native.append(f"{field!r} ({', '.join(names)})")
        if names := [name_of(op["fn"]) for op in chain if _runs_in_python(op)]:
            python.append(f"{field!r} ({', '.join(names)})")
    if collate is not None:
        python.append(f"collate ({name_of(collate)})")
    reason = ", because they were given as Python code" if python else ""
    return [
        f"Natively: {'; '.join(native) or 'nothing'}.",
        f"In Python: {'; '.join(python) or 'nothing'}{reason}.",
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
    if status["ops"]:
        shares = ", ".join(f"{op['name']} {op['fraction']:.0%}" for op in status["ops"])
        lines.append(f"Shares of the workers' recent time: {shares}.")
    return [*lines, *filter(None, [status["diagnosis"]])]


def explain_loader(steps: list[str], queue: PythonQueue[Any] | None, status: Mapping[str, Any]) -> str:
    count = len(status["workers"])
    if queue is None:
        workers = describe_native_workers(count)
    else:
        workers = describe_python_workers(count, queue.forked, queue.history.fork_fault)
    return "\n".join([*steps, workers, *describe_costs(status)])
