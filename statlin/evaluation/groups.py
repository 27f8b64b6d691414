"""Which rows belong together: the groups that folds keep whole, and that intervals treat as one unit."""

from typing import Any

import numpy as np
import pandas as pd

from statlin.data.frames import Frame
from statlin.design.design import Design
from statlin.errors import StatlinError, counted
from statlin.formula.syntax import Name, Node, clean_name
from statlin.formula.values import Factor, as_factor
from statlin.numerics.blocks.block import Array


def has_column(frame: Frame, name: str | None) -> bool:
    """Whether a frame has a column, or values that were given in its place."""
    return name is not None and (frame.has(name) or name in frame.columns)


def group_factor(frame: Frame, given: Any, role: str) -> Factor:
    """Labels that were given as a column's name or as values."""
    return as_factor(frame.column(clean_name(given)) if isinstance(given, str) else frame.align(given, role))


def group_numbers(frame: Frame, given: Any, role: str, rows: Array, design: Design | None = None) -> Array:
    """Numbers from 0 for the labels of some rows. Given a ``design``, they must not be one of its predictors."""
    codes = group_factor(frame, given, role).codes[rows]
    name = clean_name(given if isinstance(given, str) else str(getattr(given, "name", "")))
    is_predictor = design is not None and name in design.predictor_columns
    if is_predictor and np.array_equal(as_factor(frame.column(name)).codes[rows], codes):
        raise StatlinError(
            f"{role}= is {name!r}, which is also a predictor, so each fold would meet values that it has not "
            f"seen. Take it out of the formula with `- {name}`."
        )
    if (codes < 0).any():
        raise StatlinError(f"{role}= is missing for {counted(int((codes < 0).sum()), 'row')} that the fit uses.")
    return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]


def independent_groups(design: Design, frame: Frame, rows: Array, groups: Any) -> Array | None:
    """For folds and the bootstrap: the ``groups`` that were given, none for False, and for None the design's own."""
    if groups is False:
        return None
    if groups is not None:
        return group_numbers(frame, groups, "groups", rows, design)
    factors = [design.terms.variables[v] for v, levels in enumerate(design.levels) if levels]
    if design.roles.cluster in design.reader.columns_in(*factors):  # the model cannot predict for a new cluster
        return None
    labels = design_groups(design, frame, rows)
    return None if labels is None else pd.factorize(labels, sort=True)[0]


def design_groups(design: Design, frame: Frame, rows: Array, is_whole: bool = True) -> Array | None:
    """The clusters, or else the widest groups of the formula that hold its first; None if the frame has neither.

    Each row's group is a number. If the frame is not the whole, equal labels give equal numbers in every part.
    """
    roles = design.roles
    if roles.cluster:
        names = [name for name in (roles.strata, roles.cluster) if name and has_column(frame, name)]
        return _combined(design, frame, rows, tuple(map(Name, names)), is_whole) if roles.cluster in names else None
    widest = None
    for grouping in design.terms.groupings:
        if all(has_column(frame, name) for name in design.reader.columns_in(*grouping.factors)):
            labels = _combined(design, frame, rows, grouping.factors, is_whole)
            if widest is None or pd.Series(labels).groupby(widest).nunique().max() == 1:
                widest = labels
    return widest


def labels_to_renew(design: Design, frame: Frame, rows: Array, clusters: Array) -> set[str]:
    """The columns to relabel in each copy of a resampled cluster, so that the formula's groups within it are new."""
    inner, needed = [], set(design.predictor_columns)
    for grouping in design.terms.groupings:
        labels = _combined(design, frame, rows, grouping.factors, is_whole=True)
        if pd.Series(clusters).groupby(labels).nunique().max() == 1:
            inner.append(grouping)
        else:
            needed.update(design.reader.columns_in(*grouping.factors))
    columns = set()
    for grouping in inner:
        plain_first = sorted(grouping.factors, key=lambda node: not isinstance(node, Name))
        free = [name for node in plain_first for name in design.reader.columns_in(node) if name not in needed]
        if not free:
            raise StatlinError(
                f"The bootstrap gives each copy of a group a new label, but other terms need the values of "
                f"{grouping.label}. Copy those labels to a column of their own, and name the groups by that."
            )
        columns.add(free[0])
    return columns


def _combined(design: Design, frame: Frame, rows: Array, nodes: tuple[Node, ...], is_whole: bool) -> Array:
    """A hash of each row's combination of labels. A missing label makes one more group."""
    namespace, hashes = design.reader.namespace(frame), {}
    for k, node in enumerate(nodes):
        if isinstance(node, Name) and has_column(frame, node.name):
            factor = as_factor(frame.column(node.name))
        else:
            factor = as_factor(namespace.evaluate(node))
        if len(nodes) == 1 and is_whole:
            return factor.codes[rows]
        by_level = pd.util.hash_array(np.array([*map(str, factor.levels), ""], dtype=object))
        hashes[k] = by_level[factor.codes[rows]]
    return pd.util.hash_pandas_object(pd.DataFrame(hashes), index=False).to_numpy().view(np.int64)
