"""The one driver of refits: for folds, for the bootstrap and for the choice of a penalty."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statlin.core.recipe import sub_fits
from statlin.data.frames import Frame
from statlin.design.cases import RESAMPLED
from statlin.design.rows import Rows
from statlin.design.training import Training
from statlin.errors import StatlinError
from statlin.evaluation.groups import group_numbers, independent_groups, labels_to_renew
from statlin.formula.values import Factor, as_factor
from statlin.numerics.blocks.block import Array
from statlin.numerics.blocks.reduction import add
from statlin.numerics.threads import map_reduce
from statlin.progress import progress
from statlin.resampling.resamples import Entries, Fold, folds_from_labels, leave_one_out, random_folds

FOLDS = 10


class Failure(NamedTuple):
    """Why a resample has no result."""

    reason: str
    error: StatlinError


def attempt[T](work: Callable[[], T], where: str) -> T | Failure:
    """Do some work as one fit of many."""
    try:
        with sub_fits():
            return work()
    except StatlinError as error:
        return Failure(f"In {where}: {error}", error)


class Resampler:
    """A fit's cases, and the frames that hold some of them.

    ``groups`` are kept whole: by default the fit's clusters, random effects or matched sets, and with False none.
    If ``among`` is given, only the rows of that mask are resampled, and the fit's other rows are left out.
    """

    def __init__(self, training: Training, groups: Any = None, among: Array | None = None) -> None:
        self.training = training
        self.design = training.design
        self.groups = groups
        self.frame = training.source.in_memory("Resampling")
        self.rows = training.rows(self.frame)
        self.idle = np.flatnonzero(~self.rows.mask) if self.rows.used is not None else np.arange(0)
        self.has_all_rows = among is None or bool(among[self.rows.selector].all())
        if among is not None and not self.has_all_rows:
            self.rows = self.rows.chosen(np.flatnonzero(among[self.rows.selector]))
        self.rows = self.rows.keeping_subsets()

    @cached_property
    def _cases_by_class(self) -> Array | None:
        """For grouped trials, the whole number of cases of each class in each row; None for any other response."""
        data, used = self.rows.data, self.rows.selector
        if not self.design.response.grouped or data.trials is None:
            return None
        cases = self.design.response.shares(data.y[used]) * data.trials[used]
        if np.abs(cases - np.rint(cases)).max() > 1e-6:
            return None
        return np.rint(cases) if data.freq is None else np.rint(cases) * data.freq[used]

    @cached_property
    def entries(self) -> Entries:
        """What is resampled."""
        data = self.rows.data
        response = self.design.response
        positions = self.rows.positions
        clusters = independent_groups(self.design, self.frame, positions, self.groups)
        strata = self.design.roles.strata
        strata_numbers = None if strata is None else group_numbers(self.frame, strata, "strata", positions)
        if (by_class := self._cases_by_class) is None:
            has_classes = bool(response.classes) and not response.grouped
            outcome = data.y[positions].astype(np.intp) if has_classes else np.zeros(len(positions), np.intp)
            counts = np.ones(len(positions)) if data.freq is None else data.freq[positions].astype(float)
            return Entries(positions, outcome, counts, clusters, strata_numbers)
        row, outcome = np.nonzero(by_class.T)
        labels = (None if each is None else each[row] for each in (clusters, strata_numbers))
        return Entries(positions[row], outcome, by_class[outcome, row], *labels)

    def folds(self, folds: Any, seed: int) -> list[Fold]:
        """The folds for None (ten, if there are cases enough), a number, "loo", labels, or a column of labels."""
        entries = self.entries
        if isinstance(folds, str) and folds == "loo" and folds not in self.frame.names:
            return leave_one_out(entries)
        if folds is None:
            units = entries.counts.sum() if entries.clusters is None else entries.clusters.max() + 1
            return random_folds(entries, int(np.clip(units, 2, FOLDS)), seed)
        if not isinstance(folds, str) and not pd.api.types.is_list_like(folds):
            return random_folds(entries, folds, seed)
        if self.groups is not None and self.groups is not False:
            raise StatlinError("Give a label for each row in folds=, or groups=, but not both.")
        labels = group_numbers(self.frame, folds, "folds", entries.row, self.design)
        if labels.max() < 1:
            raise StatlinError("folds= needs at least two different labels.")
        return folds_from_labels(entries, labels)

    def folds_like(self, other: Resampler, folds: Sequence[Fold]) -> Sequence[Fold]:
        """Another fit's folds of the same cases. That fit may number the classes of grouped trials in another order."""
        order, other_order = (each._entries_by_label() for each in (self, other))
        if len(order) != len(other_order) or (self.entries.counts[order] != other.entries.counts[other_order]).any():
            raise StatlinError(
                "The fits differ in their outcomes or counts on the same rows, so they cannot be paired."
            )
        if np.array_equal(order, other_order):
            return folds
        positions = np.empty_like(order)
        positions[other_order] = order
        return [fold._replace(entries=positions[fold.entries]) for fold in folds]

    def _entries_by_label(self) -> Array:
        if self._cases_by_class is None:
            return np.arange(len(self.entries))
        return np.lexsort((np.take(self.design.response.order, self.entries.outcome), self.entries.row))

    def over_folds[T](self, folds: Sequence[Fold], work: Callable[[Frame, Frame], T], label: str) -> list[T | Failure]:
        """``work(training rows, held-out rows)`` for each fold."""
        return [self.on_fold(fold, k, work) for k, fold in enumerate(progress(folds, len(folds), label))]

    def on_fold[T](self, fold: Fold, number: int, work: Callable[[Frame, Frame], T]) -> T | Failure:
        """`over_folds`, for one of them."""
        # Rows that the fit does not use stay with the training rows, where they help to place knots as before.
        train = self.frame_of(fold.training_counts(self.entries), self.idle)
        held = self.frame_of(fold.held_counts(self.entries))
        return attempt(lambda: work(train, held), f"the training rows of fold {number + 1}")

    def positions_of(self, counts: Array) -> Array:
        """The rows that have any of some cases."""
        rows = self.entries.row[counts > 0]
        return rows[np.diff(rows, prepend=-1) > 0]

    def frame_of(self, counts: Array, idle: Array | None = None) -> Frame:
        """The frame that has so many cases of each entry, with some ``idle`` rows that the fit does not use."""
        entries, response = self.entries, self.design.response
        idle = np.arange(0) if idle is None else idle
        if self._cases_by_class is None and self.design.roles.freq is None:
            rows = entries.row[counts > 0] if counts.max() <= 1 else np.repeat(entries.row, counts.astype(np.intp))
            return self.frame.take(np.sort(np.r_[rows, idle]) if len(idle) else rows)
        if self._cases_by_class is None:
            column = np.zeros(len(entries), np.intp)
        elif response.has_class_counts:
            column = np.take(response.order, entries.outcome)
        else:
            column = np.take(response.order, 1 - entries.outcome)
        cases = np.zeros((1 if self._cases_by_class is None else len(response.classes), len(self.frame)))
        cases[column, entries.row] = counts
        rows = np.union1d(self.positions_of(counts), idle)
        return self.frame.take(rows).having({RESAMPLED: cases[:, rows]})

    def bootstrap_frame(self, counts: Array) -> Frame:
        """`frame_of`, in which each copy of a random effect's group or a matched set is a new one."""
        entries, design = self.entries, self.design
        if not design.terms.groupings or entries.clusters is None:
            return self.frame_of(counts)
        first = np.unique(entries.row, return_index=True)[1]
        times = np.rint(counts / entries.counts)[first].astype(np.intp)
        copy = np.arange(times.sum()) - np.repeat(np.cumsum(times) - times, times)
        frame = self.frame.take(np.repeat(entries.row[first], times))
        renamed = {}
        for name in self._group_labels:
            codes = as_factor(self.frame.column(name)).codes[entries.row[first]]
            new = np.unique(np.repeat(codes, times) * np.int64(times.max()) + copy, return_inverse=True)[1]
            renamed[name] = Factor(new, tuple(f"resampled {k}" for k in range(new.max() + 1)))
        return frame.having(renamed)

    @cached_property
    def _group_labels(self) -> set[str]:
        assert self.entries.clusters is not None
        return labels_to_renew(self.design, self.frame, self.entries.row, self.entries.clusters)

    @property
    def splits_rows(self) -> bool:
        """Whether a row has an entry for each of its classes."""
        return self._cases_by_class is not None

    @property
    def shares_design(self) -> bool:
        """Whether a resample's rows are the fit's own with other weights: nothing is learned, and no row is split."""
        return self.has_all_rows and not self.design.reader.learned and not self.splits_rows

    def multiples(self, counts: Array) -> Array:
        """If the design is shared: by what a resample multiplies the weight of each row that the fit uses."""
        return counts if self.entries.are_single_cases else counts / self.entries.counts

    def each_held[T](self, folds: Sequence[Fold], work: Callable[..., T], *before: Sequence[Any]) -> list[T]:
        """If the design is shared: ``work(..., held-out rows)`` for each fold, on threads if the rows are many."""

        def on_fold(k: int) -> list[T]:
            return [work(*(each[k] for each in before), self.rows_with(folds[k].entries, folds[k].counts))]

        if len(self.rows) < 10_000:
            return [result for k in range(len(folds)) for result in on_fold(k)]
        return map_reduce(on_fold, range(len(folds)), add)

    def rows_with(self, entries: Array, counts: Array) -> Rows:
        """If the design is shared: the fit's rows at some entries, with so many cases of each."""
        rows = self.rows.chosen(entries)
        if np.array_equal(counts, self.entries.counts[entries]):
            return rows
        freq, weights = np.zeros((2, len(self.frame)))
        freq[rows.positions] = counts
        weights[rows.positions] = rows.row_weights * counts / self.entries.counts[entries]
        return replace(rows, data=rows.data._replace(freq=freq, weights=weights))
