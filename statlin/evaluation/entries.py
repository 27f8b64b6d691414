"""Predictions beside outcomes, and their sums."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from statlin.evaluation.histogram import ScoreHistogram
from statlin.evaluation.ranking import Ranking
from statlin.evaluation.sampling import Sampling
from statlin.evaluation.tally import Tally
from statlin.numerics.blocks.block import Array
from statlin.numerics.blocks.reduction import add

ARRAYS = ("row", "weight", "cases", "actual", "predicted", "scores", "cluster", "fold")


@dataclass(frozen=True)
class Totals:
    """Weighted sums over some entries. Those of two sets add up to those of both."""

    weight: float
    cases: float
    losses: pd.Series
    tally: Tally | None  # for classes
    is_unweighted: bool
    histograms: tuple[ScoreHistogram, ...] = ()  # on Dask, for each row of scores

    def __add__(self, other: Totals) -> Totals:
        return Totals(
            weight=self.weight + other.weight,
            cases=self.cases + other.cases,
            losses=self.losses + other.losses,
            tally=add(self.tally, other.tally),
            is_unweighted=self.is_unweighted and other.is_unweighted,
            histograms=add(self.histograms, other.histograms),
        )


@dataclass(frozen=True)
class Scored:
    """One entry for each row, or for each outcome of a grouped row. Classes are in the solver's order."""

    row: Array  # the position in the frame
    weight: Array
    cases: Array  # how many independent cases: the weight itself, unless there are sampling weights
    actual: Array
    predicted: Array
    scores: Array  # a row for each class; for two classes, or a number, one row
    losses: dict[str, Array]
    cluster: Array | None = None  # equal for the entries of one group
    fold: Array | None = None

    def __len__(self) -> int:
        return len(self.row)

    def _arrays(self) -> dict[str, Array]:
        return {name: values for name in ARRAYS if (values := getattr(self, name)) is not None}

    @classmethod
    def joined(cls, parts: Sequence[Scored]) -> Scored:
        """Several sets of entries as one."""
        if len(parts) == 1:
            return parts[0]
        arrays = {name: np.concatenate([getattr(part, name) for part in parts], axis=-1) for name in parts[0]._arrays()}
        losses = {name: np.concatenate([part.losses[name] for part in parts]) for name in parts[0].losses}
        return cls(**arrays, losses=losses)

    def __getitem__(self, entries: Array) -> Scored:
        at = np.flatnonzero(entries) if entries.dtype == bool else entries
        arrays = {name: values.take(at, axis=-1) for name, values in self._arrays().items()}
        return Scored(**arrays, losses={name: loss.take(at) for name, loss in self.losses.items()})

    @cached_property
    def sampling(self) -> Sampling:
        """The weights, cases and clusters."""
        return Sampling(self.weight, self.cases, None if self.cluster is None else pd.factorize(self.cluster)[0])

    def ranking(self, event: int = 1, score: int = 0) -> Ranking:
        """One class against the rest, by one row of the scores."""
        is_plain = (self.weight == 1).all() and (self.cases == 1).all()
        weights, cases = (None, None) if is_plain else (self.weight, self.cases)
        return Ranking(self.actual == event, self.scores[score], weights, cases, self.sampling.clusters)

    def totals(self, classes: int) -> Totals:
        """The sums, given the number of classes."""
        losses = pd.Series([np.sum(self.weight * loss) for loss in self.losses.values()], list(self.losses), float)
        sampling = Sampling(self.weight, self.cases, self.cluster)
        tally = Tally.of(self.actual, self.predicted, classes, sampling) if classes else None
        is_unweighted = np.array_equal(self.weight, self.cases)
        return Totals(float(self.weight.sum()), float(self.cases.sum()), losses, tally, is_unweighted)
