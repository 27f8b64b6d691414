"""A resample is a count for each entry: how many of its cases a refit trains on, and how many it is scored on."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from statlin.errors import StatlinError, check_number, counted
from statlin.numerics.blocks.block import Array

MOST_FOLDS = 100_000
MOST_RESAMPLES = 100_000
MOST_DEALT = 2_000_000  # cases that are handled one by one; those of larger counts are drawn as counts


@dataclass(frozen=True, eq=False)
class Entries:
    """What is resampled: an entry for each row that a fit uses, or for each outcome of a row of grouped trials."""

    row: Array  # the position in the frame, ascending
    outcome: Array  # the number of the class; zero for a model of a number
    counts: Array  # the cases in the entry
    clusters: Array | None = None  # numbers from 0 of the clusters, each of which is taken or left whole
    strata: Array | None = None  # numbers from 0 of the strata of a survey

    def __len__(self) -> int:
        return len(self.row)

    @cached_property
    def are_single_cases(self) -> bool:
        """Whether each entry is one case."""
        return bool((self.counts == 1).all())


class Fold(NamedTuple):
    """The cases that are held out."""

    entries: Array  # ascending
    counts: Array  # how many cases of each of those entries are scored
    removed: Array  # how many are kept from the refit: the same, unless one case is left out on behalf of all

    @classmethod
    def of(cls, entries: Array, counts: Array) -> Fold:
        """The fold that scores the cases that it removes."""
        return cls(entries, counts, counts)

    def training_counts(self, entries: Entries) -> Array:
        """The cases of every entry that the refit has."""
        counts = entries.counts.copy()
        counts[self.entries] -= self.removed
        return counts

    def held_counts(self, entries: Entries) -> Array:
        """The cases of every entry that are scored."""
        counts = np.zeros(len(entries))
        counts[self.entries] = self.counts
        return counts


def folds_from_labels(entries: Entries, labels: Array) -> list[Fold]:
    """A fold for each of the entries' labels, which are numbers from 0."""
    order = np.argsort(labels.astype(np.min_scalar_type(labels.max())), kind="stable")
    members = np.split(order, np.cumsum(np.bincount(labels))[:-1])
    _check_count(len(members))
    return [Fold.of(held, entries.counts[held]) for held in members if len(held)]


def leave_one_out(entries: Entries) -> list[Fold]:
    """A fold for each cluster, or else for each case. The cases of an entry are alike, so they share one refit."""
    if entries.clusters is not None:
        return folds_from_labels(entries, entries.clusters)
    _check_count(len(entries))
    one = np.ones(1)
    return [Fold(np.array([k]), entries.counts[[k]], one) for k in range(len(entries))]


def random_folds(entries: Entries, folds: int, seed: int) -> list[Fold]:
    """Deal the clusters round the folds, or else the cases of each class."""
    check_number("folds", folds, 2, whole=True)
    _check_count(folds)
    random, folds = _generator(seed), int(folds)
    units = entries.counts.sum() if entries.clusters is None else entries.clusters.max() + 1
    if folds > units:
        noun = "group" if entries.clusters is not None else "row" if entries.are_single_cases else "case"
        raise StatlinError(f"There are {counted(units, noun)}, too few for {folds} folds. Pass a smaller folds=.")
    if entries.clusters is not None:
        return folds_from_labels(entries, _deal_clusters(entries.clusters, entries.outcome, folds, random))
    if entries.are_single_cases:
        return folds_from_labels(entries, _deal_cases(entries.outcome, folds, random))
    if units > MOST_DEALT:
        return _thin_counts(entries.counts, folds, random)
    entry_of_case = np.repeat(np.arange(len(entries)), entries.counts.astype(np.intp))
    labels = _deal_cases(entries.outcome[entry_of_case], folds, random)
    cases = Entries(entry_of_case, entries.outcome[entry_of_case], np.ones(len(labels)))
    held = (np.unique(entry_of_case[fold.entries], return_counts=True) for fold in folds_from_labels(cases, labels))
    return [Fold.of(members, counts.astype(float)) for members, counts in held]


def _deal_cases(outcome: Array, folds: int, random: np.random.Generator) -> Array:
    """Shuffle the cases of each class, and deal them round the folds."""
    order = random.permutation(len(outcome))
    labels = np.empty(len(outcome), np.intp)
    labels[order[np.argsort(outcome[order].astype(np.int16), kind="stable")]] = np.arange(len(outcome)) % folds
    return labels


def _deal_clusters(clusters: Array, outcome: Array, folds: int, random: np.random.Generator) -> Array:
    """Deal the clusters of each class, and those of mixed classes, largest first, there and back again."""
    order = random.permutation(clusters.max() + 1)
    class_of_cluster = np.empty(len(order), np.intp)
    class_of_cluster[clusters] = outcome
    class_of_cluster[clusters[outcome != class_of_cluster[clusters]]] = -1
    order = order[np.lexsort((-np.bincount(clusters)[order], class_of_cluster[order]))]
    turn = np.argsort(order) % (2 * folds)
    return np.minimum(turn, 2 * folds - 1 - turn)[clusters]


def _thin_counts(counts: Array, folds: int, random: np.random.Generator) -> list[Fold]:
    """Send each case to a fold at random, by a binomial draw from what is left of each count."""
    made = []
    for remaining in range(folds, 1, -1):
        made.append(random.binomial(np.minimum(counts, 2.0**62).astype(np.int64), 1 / remaining).astype(float))
        counts = counts - made[-1]
    return [Fold.of(np.flatnonzero(held), held[held > 0]) for held in [*made, counts] if held.any()]


def _check_count(folds: int) -> None:
    if folds > MOST_FOLDS:
        raise StatlinError(f"That makes {folds:,} folds, each a refit; the limit is {MOST_FOLDS:,}. Use folds=10.")


def _generator(seed: int) -> np.random.Generator:
    check_number("seed", seed, 0, whole=True)
    return np.random.default_rng(int(seed))


def bootstrap_counts(entries: Entries, resamples: Any, seed: int, rows: int) -> tuple[int, Iterator[Array]]:
    """How many bootstrap samples there are, and the counts of each. ``rows`` is the length of the frame."""
    if np.iterable(resamples) and not isinstance(resamples, str):
        positions = _checked_positions(resamples, rows)
        return len(positions), (np.bincount(drawn, minlength=rows)[entries.row] * entries.counts for drawn in positions)
    check_number("resamples", resamples, 2, MOST_RESAMPLES, whole=True)
    random = _generator(seed)
    if entries.clusters is None and entries.strata is None:
        return int(resamples), (_draw_cases(entries, random) for _ in range(int(resamples)))
    return int(resamples), _draw_clusters(entries, int(resamples), random)


def _draw_cases(entries: Entries, random: np.random.Generator) -> Array:
    """As many cases as there are, drawn with replacement."""
    total = entries.counts.sum()
    if total > max(MOST_DEALT / 100, 4 * len(entries)):
        return random.multinomial(int(total), entries.counts / total).astype(float)
    drawn = random.integers(int(total), size=int(total))
    if not entries.are_single_cases:
        drawn = np.cumsum(entries.counts).searchsorted(drawn, side="right")
    return np.bincount(drawn, minlength=len(entries)).astype(float)


def _draw_clusters(entries: Entries, resamples: int, random: np.random.Generator) -> Iterator[Array]:
    """From each stratum of n clusters (or rows), n are drawn with replacement.

    Independent draws would give (n - 1) / n of a total's variance: half, in a survey of two clusters a stratum.
    So the second draw repeats the first with probability n / (2(n - 1)), which makes that variance unbiased.
    """
    clusters = np.unique(entries.row, return_inverse=True)[1] if entries.clusters is None else entries.clusters
    stratum = np.zeros(clusters.max() + 1, np.intp)
    if entries.strata is not None:
        stratum[clusters] = entries.strata
    by_stratum = np.argsort(stratum, kind="stable")
    sizes = np.bincount(stratum)
    starts = np.cumsum(sizes) - sizes
    if sizes.max() < 2:
        raise StatlinError("The bootstrap needs two clusters or more to draw from, and there is only one.")
    several = sizes > 1
    chance_of_repeat = sizes[several] / (2 * (sizes[several] - 1))
    for _ in range(resamples):
        drawn = np.repeat(starts, sizes) + random.integers(np.repeat(sizes, sizes))
        first = starts[several][random.random(len(chance_of_repeat)) < chance_of_repeat]
        drawn[first + 1] = drawn[first]
        yield np.bincount(by_stratum[drawn], minlength=len(stratum))[clusters] * entries.counts


def _checked_positions(resamples: Any, rows: int) -> list[Array]:
    positions = [np.asarray(drawn) for drawn in getattr(resamples, "values", resamples)]
    if not positions or any(drawn.ndim != 1 or not len(drawn) or drawn.dtype.kind not in "iu" for drawn in positions):
        raise StatlinError("resamples= is a number, or an array of whole row positions with one resample in each row.")
    if any(drawn.min() < 0 or drawn.max() >= rows for drawn in positions):
        raise StatlinError(f"resamples= holds positions outside 0 to {rows - 1:,}, the rows of the data.")
    return [drawn.astype(np.intp, copy=False) for drawn in positions]
