"""Writes the text of DataLoader.explain."""

from typing import Any

from ..._shared.image_notes import NATIVE
from ..._trainer.explanation import (
    describe_costs,
    describe_image_calls,
    describe_native_workers,
    describe_python_workers,
    name_of,
)
from .._workers.config import WorkerConfig
from .folder import NativeFolder
from .options import Options
from .queues import QueueOptions, QueuePool
from .transforms import NotNative


def _native_folder(loader: Any, options: Options, queues: QueuePool) -> NativeFolder:
    if loader.num_workers == 0:
        raise NotNative("num_workers is 0")
    if not options.native:
        raise NotNative("native is False")
    folder = NativeFolder.recognise(WorkerConfig(loader))
    if queues.fell_back:
        raise NotNative("the native workers have met a sample that they cannot load")
    if not queues.accepts(folder):
        raise NotNative(
            "the folder's files are not exactly the dataset's samples, in formats that are decoded natively"
        )
    return folder


def explain(loader: Any, options: Options, queues: QueuePool) -> str:
    count = loader.num_workers
    try:
        folder = _native_folder(loader, options, queues)
    except NotNative as reason:
        code = f"the dataset ({name_of(loader.dataset)}) and collate_fn ({name_of(loader.collate_fn)})"
        notes = queues.history.image_notes if options.native and count else {}
        lines = [] if NATIVE in notes.values() else ["Natively: nothing."]
        lines += [f"In Python: {code}, because {reason}.", *describe_image_calls(notes)]
        if count == 0:
            return "\n".join(
                [*lines, "Workers: none. This process loads each batch, and its cost is not measured."]
            )
        fault = queues.history.fork_fault
        lines.append(describe_python_workers(count, QueueOptions(loader, options).forks and not fault, fault))
    else:
        names = ", ".join(op["op"] for op in folder.ops)
        lines = [
            f"Natively: the folder {folder.root} ({names}).",
            "In Python: nothing.",
            describe_native_workers(count),
        ]
    return "\n".join([*lines, *describe_costs(queues.latest_status())])
