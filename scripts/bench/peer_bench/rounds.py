"""Takes the loaders through the cases in turns, and keeps the results."""

from __future__ import annotations

import os
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

from . import dataset, environments, runs
from .catalog import LOADERS, task_for
from .job import RECIPES, TASKS, Job, Measurement, Task, batch_size


@dataclass(frozen=True)
class Settings:
    loaders: list[str]
    cases: list[str]
    rounds: int
    workers: int
    later_epochs: int
    cache: str
    timeout: float


@dataclass
class Results:
    versions: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    conversions: dict[str, dict[str, float]] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)
    measurements: list[Measurement] = field(default_factory=list)


class Contest:
    def __init__(self, settings: Settings, folder: Path, files: list[Path], scratch: Path) -> None:
        self.results = Results()
        self._settings = settings
        self._folder = folder
        self._files = files
        self._scratch = scratch
        self._environments: dict[str, environments.Environment] = {}
        self._failed: set[tuple[str, Task]] = set()

    def run(self) -> None:
        if {"segmentation", "detection"} & set(self._settings.cases):
            # It needs NumPy and Pillow, and --help must work before anything has been installed.
            from . import made_up_annotations

            made_up_annotations.write(self._folder, self._scratch / "annotations")
        for name in self._settings.loaders:
            if self._tasks(name):
                self._prepare(name)
        names = list(self._environments)
        for number in range(self._settings.rounds):
            # The order rotates, so that no loader always follows the same other one.
            turns = [names[(number + turn) % len(names)] for turn in range(len(names))]
            for task in TASKS:
                for name in turns:
                    if task in self._tasks(name) and (name, task) not in self._failed:
                        print(f"round {number + 1}: {name}, {task}", file=sys.stderr)
                        self._measure(name, task, number)

    def _tasks(self, name: str) -> set[Task]:
        return {task for case in self._settings.cases if (task := task_for(case, name))}

    def _converted(self, name: str) -> Path:
        return self._scratch / f"converted-{name}{LOADERS[name].suffix}"

    def _prepare(self, name: str) -> None:
        try:
            self._environments[name] = environments.find(name)
        except environments.Unavailable as error:
            self.results.skipped[name] = str(error)
            print(f"skipping {name}: {error}", file=sys.stderr)
            return
        self.results.versions[name] = self._environments[name].version
        if not LOADERS[name].suffix:
            return
        print(f"converting the dataset for {name}", file=sys.stderr)
        start = time.perf_counter()
        if self._attempt(name, "convert") is None:
            del self._environments[name]
            return
        size = self._converted(name).stat().st_size
        self.results.conversions[name] = {"seconds": time.perf_counter() - start, "bytes": size}

    def _measure(self, name: str, task: Task, number: int) -> None:
        # This keeps a run from paying to write out what an earlier one left.
        os.sync()
        inputs = [self._converted(name)] if LOADERS[name].suffix else self._files
        (dataset.evict if task == "cold" else dataset.warm)(inputs)
        for case, figures in (self._attempt(name, task) or {}).items():
            if case in self._settings.cases and task_for(case, name) == task:
                self.results.measurements.append(Measurement(case, name, number, figures))

    def _attempt(self, name: str, task: Task) -> dict[str, dict[str, float]] | None:
        settings = self._settings
        goes_on = any(
            task_for(case, name) == task for case in {"later", "cached", *RECIPES} & set(settings.cases)
        )
        job = Job(
            loader=name,
            task=task,
            folder=str(self._folder),
            converted=str(self._converted(name)),
            batches=len(self._files) // batch_size(task),
            workers=settings.workers,
            later_epochs=settings.later_epochs if goes_on else 0,
            cache=settings.cache,
            annotations=str(self._scratch / "annotations"),
        )
        try:
            return runs.run(job, self._environments[name], self._scratch, settings.timeout)
        except runs.RunFailed as error:
            print(error.output, file=sys.stderr)
            self._failed.add((name, task))
            self.results.failures.append(f"{name}, {task}: {error}")
            return None
