"""Scores in narrow bins, which merge across partitions and then stand in for the rows of a Dask frame."""

import bisect
from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from scipy import special

from statlin.evaluation.ranking import Ranking
from statlin.evaluation.sampling import Sampling
from statlin.numerics.blocks.block import Array

MOST_BINS = 1 << 15
EXPONENTS = range(-60, 1000)  # a bin's width is 2 to one of these powers, so that narrow bins nest in wide ones


@dataclass(frozen=True, eq=False)
class ScoreHistogram:
    """Sums over the occupied bins, which are the narrowest of which there are at most ``most_bins``.

    The bins do not depend on how the rows were partitioned. Probabilities are binned by their log-odds.
    """

    exponent: int
    bins: pd.DataFrame  # by lower edge: the least and greatest score, and weighted sums for events and others
    most_bins: int

    @classmethod
    def of(
        cls, is_event: Array, scores: Array, sampling: Sampling, are_probabilities: bool, most_bins: int = MOST_BINS
    ) -> ScoreHistogram:
        """The histogram of some rows."""
        weights = sampling.weights
        squares = weights**2 / sampling.cases
        columns = {
            "least": scores,
            "greatest": scores,
            "score": weights * scores,
            "events": weights * is_event,
            "others": weights * ~is_event,
            "event_squares": squares * is_event,
            "other_squares": squares * ~is_event,
        }
        places = special.logit(scores) if are_probabilities else scores
        return cls._binned(pd.DataFrame(columns, places, copy=False), EXPONENTS[0], most_bins)

    @classmethod
    def _binned(cls, rows: pd.DataFrame, least_exponent: int, most_bins: int) -> ScoreHistogram:
        places = rows.index.to_numpy()
        ascending = np.sort(places)

        def fits(exponent: int) -> bool:
            edges = _lower_edges(ascending, exponent)
            return bool(np.count_nonzero(edges[1:] != edges[:-1]) < most_bins)

        exponents = range(least_exponent, EXPONENTS[-1])
        exponent = exponents[bisect.bisect_left(exponents, True, key=fits)]
        merges = dict.fromkeys(rows, "sum") | {"least": "min", "greatest": "max"}
        return cls(exponent, rows.groupby(_lower_edges(places, exponent)).agg(merges), most_bins)

    def __add__(self, other: ScoreHistogram) -> ScoreHistogram:
        return self._binned(pd.concat([self.bins, other.bins]), max(self.exponent, other.exponent), self.most_bins)

    def ranking(self) -> Ranking:
        """A row for the events of each bin and one for its others, both at the bin's mean score."""
        bins = self.bins
        means = (bins["score"] / (bins["events"] + bins["others"])).clip(bins["least"], bins["greatest"])
        weights = np.concatenate([bins["events"], bins["others"]])
        squares = np.concatenate([bins["event_squares"], bins["other_squares"]])
        kept = weights > 0
        is_event = np.arange(len(weights)) < len(bins)
        effective_cases = weights[kept] ** 2 / squares[kept]
        return Ranking(is_event[kept], np.tile(means, 2)[kept], weights[kept], effective_cases)

    @property
    def auc_error(self) -> float:
        """The most by which the AUC can be off: half the share of pairs that a bin ties and the scores may not."""
        mixed = self.bins[self.bins["least"] < self.bins["greatest"]]
        return float(mixed["events"] @ mixed["others"] / (2 * self.bins["events"].sum() * self.bins["others"].sum()))


def _lower_edges(places: Array, exponent: int) -> Array:
    with np.errstate(over="ignore"):  # a score too large for so narrow a bin is its own edge
        edges = np.floor(places * 2.0**-exponent) * 2.0**exponent
    return np.where(np.isfinite(edges), edges, places)
