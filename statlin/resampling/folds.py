"""Assign the rows of a sample to folds."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from statlin.data.frames import Frame
from statlin.design.training import Training
from statlin.errors import StatlinError, check_number, counted
from statlin.formula.values import as_factor
from statlin.numerics.blocks.block import Array


def assign_folds(sample: Training, folds: Any = 10, groups: Any = None, seed: int = 0) -> Array:
    """A fold number for each row of the frame, and −1 for the rows that the fit does not use."""
    frame = sample.source.in_memory("Cross-validation")
    rows = sample.rows(frame)
    used = rows.positions
    assigned = np.full(len(frame), -1)
    if isinstance(folds, str) or pd.api.types.is_list_like(folds):
        if groups is not None:
            raise StatlinError("Give a label for each row in folds=, or groups=, but not both.")
        assigned[used] = row_labels(frame, sample, folds, "folds", used)
        if assigned.max() < 1:
            raise StatlinError("folds= needs at least two different labels.")
        return assigned
    check_number("folds", folds, 2, whole=True)
    check_number("seed", seed, 0, whole=True)
    random, folds = np.random.default_rng(int(seed)), int(folds)
    units = np.arange(len(used)) if groups is None else row_labels(frame, sample, groups, "groups", used)
    if folds > units.max() + 1:
        have = counted(units.max() + 1, "row" if groups is None else "group")
        raise StatlinError(f"There are {have}, too few for {folds} folds. Pass a smaller folds=.")
    response = sample.design.response
    y = rows.data.y[used] if response.classes else np.zeros(len(used))
    y = y if response.grouped else y.astype(np.int16)
    order = random.permutation(units.max() + 1)
    if groups is None:  # deal the shuffled rows of each class round the folds
        assigned[used[order[np.argsort(y[order], kind="stable")]]] = np.arange(len(used)) % folds
        return assigned
    # Deal the groups of each class, and those of mixed classes, largest first, there and back again.
    strata = np.empty(len(order), y.dtype)
    strata[units] = y
    strata[units[y != strata[units]]] = -1
    order = order[np.lexsort((-np.bincount(units)[order], strata[order]))]
    turn = np.argsort(order) % (2 * folds)
    assigned[used] = np.minimum(turn, 2 * folds - 1 - turn)[units]
    return assigned


def row_labels(frame: Frame, sample: Training, given: Any, role: str, used: Array) -> Array:
    """Numbers from 0 for the labels of some rows, which were given as a column's name or as values."""
    name = given.strip() if isinstance(given, str) else str(getattr(given, "name", "")).strip()
    factor = as_factor(frame.column(name) if isinstance(given, str) else frame.align(given, role))
    codes = factor.codes[used]
    if name in sample.design.predictor_columns and np.array_equal(as_factor(frame.column(name)).codes[used], codes):
        raise StatlinError(
            f"{role}= is {name!r}, which is also a predictor, so each fold would meet values that it has not "
            f"seen. Take it out of the formula with `- {name}`."
        )
    if (codes < 0).any():
        raise StatlinError(f"{role}= is missing for {counted((codes < 0).sum(), 'row')} that the fit uses.")
    return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]


def held_rows(assigned: Array) -> list[Array]:
    """The positions of each fold's rows."""
    order = np.argsort(assigned.astype(np.min_scalar_type(-assigned.max() - 2)), kind="stable")
    ends = np.cumsum(np.bincount(assigned + 1))
    return [positions for positions in np.split(order, ends[:-1])[1:] if len(positions)]


def splits(sample: Training, assigned: Array) -> Iterator[tuple[Frame, Frame]]:
    """For each fold: its training rows and its held-out rows.

    Rows that no fold holds stay with the training rows, where, as in the whole fit, they help to place knots.
    """
    frame = sample.source.in_memory("Cross-validation")
    for held in held_rows(assigned):
        yield frame.take(np.delete(np.arange(len(frame)), held)), frame.take(held)
