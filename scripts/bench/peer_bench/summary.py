"""Computes medians, ranges and ratios over the rounds."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Collection
from dataclasses import dataclass

from .catalog import BASELINE, LOADERS, STOKER
from .job import Measurement

PEERS = [name for name in LOADERS if name not in (STOKER, BASELINE)]
RATE = "images_per_second"


@dataclass(frozen=True)
class Spread:
    median: float
    low: float
    high: float

    @staticmethod
    def of(values: list[float]) -> Spread | None:
        return Spread(statistics.median(values), min(values), max(values)) if values else None


class Summary:
    """Summarises one case."""

    def __init__(self, measurements: list[Measurement], case: str) -> None:
        self._rows = [row for row in measurements if row.case == case]
        self.loaders = [name for name in LOADERS if any(row.loader == name for row in self._rows)]

    def _by_round(self, loader: str, figure: str) -> dict[int, float]:
        rows = (row for row in self._rows if row.loader == loader and figure in row.figures)
        return {row.round: row.figures[figure] for row in rows}

    def spread(self, loader: str, figure: str) -> Spread | None:
        return Spread.of(list(self._by_round(loader, figure).values()))

    def ratio(
        self,
        loader: str,
        figure: str = RATE,
        rivals: Collection[str] = PEERS,
        best: Callable[[list[float]], float] = max,
    ) -> Spread | None:
        """Compares with the best rival of the same round, so that drift between rounds cancels out."""
        theirs = [self._by_round(rival, figure) for rival in rivals]
        ratios = []
        for number, value in self._by_round(loader, figure).items():
            if values := [rounds[number] for rounds in theirs if number in rounds]:
                ratios.append(value / best(values))
        return Spread.of(ratios)
