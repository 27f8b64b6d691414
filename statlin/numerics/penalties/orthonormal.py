"""Make each term's columns orthonormal, so that the group lasso penalises what a term fits and not how it is coded."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
lazy from scipy.sparse import coo_array

from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.reduction import add
from statlin.numerics.linalg import independent_columns, invert_upper
from statlin.numerics.penalties.standardised import Standardised
from statlin.numerics.threads import map_reduce

REDUNDANT = 1e-12  # a column is redundant if earlier ones leave less than this share of its sum of squares


class Term(NamedTuple):
    """The columns of a term, and those of the lower terms that it is to be made orthogonal to."""

    columns: Sequence[int]
    margins: Sequence[int] = ()


def redundant_columns(data: Standardised, columns: Array) -> Array:
    """The columns, among some, that the earlier ones explain."""
    independent, _ = independent_columns(_grams(data, columns[None])[0], REDUNDANT)
    return np.delete(columns, independent)


def orthonormalised(data: Standardised, terms: Sequence[Term]) -> tuple[Standardised, Array]:
    """The data with each term's columns replaced by an orthonormal basis, and each term's degrees of freedom.

    A redundant column becomes zero. The arrays of the blocks are overwritten.
    """
    shapes: dict[tuple[int, int], list[int]] = {}
    for number, term in enumerate(terms):
        shapes.setdefault((len(term.margins), len(term.columns)), []).append(number)
    df = np.empty(len(terms), dtype=int)
    changes = []  # for the terms of each shape: the columns to replace, the columns to combine, and how
    for (margins, _), numbers in sorted(shapes.items(), reverse=True):
        sources = np.array([[*terms[number].margins, *terms[number].columns] for number in numbers])
        weights = _whiteners(_grams(data, sources))[:, margins:]
        df[numbers] = weights.any(axis=2).sum(axis=1)
        changes.append((sources[:, margins:], sources, weights))

    def rotate(dense: Array) -> None:
        combined = [weights @ dense[sources] for _, sources, weights in changes]
        for (targets, _, _), columns in zip(changes, combined):
            dense[targets] = columns

    map_reduce(rotate, [block.dense for block in data.blocks], add)
    unchanged = np.setdiff1d(np.arange(data.width), [column for term in terms for column in term.columns])
    cells: list[tuple[Array, ...]] = [(unchanged, unchanged, np.ones(len(unchanged)))]
    for targets, sources, weights in changes:
        cells.append(tuple(each.ravel() for each in np.broadcast_arrays(targets[..., None], sources[:, None], weights)))
    rows, columns, values = map(np.concatenate, zip(*cells))
    basis = coo_array((values, (rows, columns)), shape=(data.width, data.width)).tocsr()
    return replace(data, basis=basis), df


def _grams(data: Standardised, columns: Array) -> Array:
    """The weighted cross-products of the columns in each row of ``columns``."""

    def products(block: Block) -> Array:
        rooted = block.dense[columns]
        rooted *= np.sqrt(block.row_weights)
        return rooted @ rooted.swapaxes(1, 2)

    return map_reduce(products, data.blocks, add)


def _whiteners(grams: Array) -> Array:
    """Gram-Schmidt for each Gram matrix G: a lower triangle L with LGLᵀ = I, but for zeros at redundant columns."""
    whiteners = np.zeros_like(grams)
    size = grams.shape[1]
    if len(grams) <= size:
        for gram, whitener in zip(grams, whiteners):
            independent, root = independent_columns(gram, REDUNDANT)
            whitener[np.ix_(independent, independent)] = invert_upper(root).T
        return whiteners
    for j in range(size):  # many small terms are taken together, a column at a time
        overlaps = np.einsum("tik,tk->ti", whiteners, grams[:, j])
        left = grams[:, j, j] - (overlaps**2).sum(axis=1)
        residual = np.eye(size)[j] - np.einsum("ti,tik->tk", overlaps, whiteners)
        whiteners[:, j] = residual / np.sqrt(np.where(left > REDUNDANT * grams[:, j, j], left, np.inf))[:, None]
    return whiteners
