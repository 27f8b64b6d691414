"""The likelihood-ratio test of two fits, and the checks that it is one."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statlin.design.rows import RowData
from statlin.errors import StatlinError
from statlin.inference.likelihood import Likelihood
from statlin.inference.term_tests import firth_restricted, likelihood_ratio
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.linalg import solve
from statlin.significance import TestResult


def lr_test(small: Likelihood, big: Likelihood) -> TestResult:
    """The likelihood-ratio test of two nested fits to the same rows (the F test, for least squares).

    Examples
    --------
    >>> sl.lr_test(sl.logit("chd ~ age", heart), sl.logit("chd ~ age + ldl + famhist", heart)).df
    2
    """
    if not isinstance(small, Likelihood) or not isinstance(big, Likelihood):
        raise StatlinError("lr_test takes two fits from sl.logit, sl.glm, sl.ols or sl.multinomial.")
    small, big = sorted((small, big), key=lambda fit: fit.estimate.rank)
    for fit in (small, big):
        fit.need_likelihood("lr_test", "wald_test")
    if (small.family, small.firth) != (big.family, big.firth):
        raise StatlinError("The two fits must have the same family, link and method.")
    if small.sample.summary.rows != big.sample.summary.rows or _fingerprint(small) != _fingerprint(big):
        raise StatlinError(
            f"The fits are to different rows or responses ({small.nobs:,} and {big.nobs:,} rows). "
            "Drop the rows with missing values first, and fit both to what is left."
        )
    df = big.estimate.rank - small.estimate.rank
    if not df or not _nested(small, big):
        raise StatlinError("Neither model is a special case of the other. Compare them by aic or sl.compare.")
    value = small.estimate.value
    if big.firth:
        columns = big.sample.design.layout.index.get_indexer(small.sample.design.layout.index)
        if (columns < 0).any():
            raise StatlinError("For Firth fits, the larger model must have all the columns of the smaller.")
        value = firth_restricted(big, columns).value
    name = "F test" if big.family.quadratic else "Likelihood-ratio test"
    return likelihood_ratio(big, f"{name} of {small.formula} within {big.formula}", value - big.estimate.value, df)


def _fingerprint(fit: Likelihood) -> int:
    """A sum of hashes of each used row's label, outcome and weight, in any order."""
    response = fit.sample.design.response

    def hashed(frame: Any, rows: Any) -> int:
        used = rows.selector
        y, weights = rows.data.y[used], rows.row_weights
        if response.classes:
            y = np.abs(y - response.order[0]) if response.kind == "binary" else np.take(response.order, y.astype(int))
        table = pd.DataFrame({"y": np.round(y, 12), "weights": weights}, frame.index[used], dtype=float)
        return int(pd.util.hash_pandas_object(table).to_numpy().sum())

    return fit.sample.reduce(hashed) % 2**64


def _nested(small: Likelihood, big: Likelihood) -> bool:
    """Whether the smaller fit's linear predictors lie in the span of the larger design."""
    designs = small.sample.design, big.sample.design
    if (
        set(designs[0].layout.names) <= set(designs[1].layout.names)
        and designs[0].terms.offsets == designs[1].terms.offsets
    ):
        return True
    frames = [fit.sample.source.in_memory("Checking that different terms are nested") for fit in (small, big)]
    columns = np.arange(len(small.coordinates.centre))
    probe: Array = np.cos(columns + 1.0) * np.isin(columns, small.coordinates.kept)
    probe /= np.sqrt(np.maximum(small.estimate.metric.diagonal()[: len(probe)], 1e-300) / small.nobs)
    target = small.sample.rows(frames[0]).each(lambda b: small.coordinates.block(b).predictor(probe[None])[0])
    rows = big.sample.rows(frames[1])
    if not frames[0].index.equals(frames[1].index):
        target = pd.Series(target, frames[0].index).groupby(level=0).first().reindex(frames[1].index).to_numpy()
    rows = replace(rows, data=RowData(target, offset=rows.data.offset))

    def sums(block: Block) -> tuple[Array, Array, float]:
        block, kept = big.coordinates.block(block), big.coordinates.kept
        y = block.y if block.offset is None else block.y - block.offset
        return block.gram(None)[np.ix_(kept, kept)], block.sums(y[None])[0, kept], y @ y

    gram, right, total = rows.reduce(sums)
    coef = solve(gram, right)
    return coef is not None and total - right @ coef <= 1e-8 * total
