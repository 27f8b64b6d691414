"""Tests between fits of which one is a special case of the other, and the checks that it is."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from statlin.data.frames import Frame
from statlin.design.rows import RowData, Rows
from statlin.design.training import blocks_of
from statlin.errors import StatlinError, warn
from statlin.inference import term_tests
from statlin.inference.regression import RegressionModel, regression_of
from statlin.inference.wald import wald_of_columns
from statlin.numerics.estimate import estimate
from statlin.numerics.losses.families import Gaussian
from statlin.numerics.optimisation.objective import Objective
from statlin.significance import TestResult


def lr_test(small: Any, big: Any) -> TestResult:
    """The likelihood-ratio test of two nested fits to the same rows (the F test, for least squares).

    Examples
    --------
    >>> sl.lr_test(sl.logit("chd ~ age", heart), sl.logit("chd ~ age + ldl + famhist", heart)).df
    2
    """
    models = [regression_of(fit, "lr_test") for fit in (small, big)]
    models, notes = comparable(models, for_test=True)
    smaller, larger = sorted(models, key=lambda model: model.trusted_likelihood("lr_test", "wald_test").rank)
    restricted = smaller.likelihood.as_submodel_of(larger.likelihood)
    check_nested(smaller, larger)
    test = larger.likelihood.test_of(restricted)
    name = "Likelihood-ratio test" if test.df_denominator is None else "F test"
    name += f" of {smaller.recipe.formula} within {larger.recipe.formula}"
    return replace(test, name=name, notes=(*notes, *test.notes))


def comparable(models: list[RegressionModel], for_test: bool) -> tuple[list[RegressionModel], list[str]]:
    """Models whose likelihoods can be set side by side, and notes on any refits that this took."""
    pairs = [model.comparable_with(models, for_test) for model in models]
    return [model for model, _ in pairs], list(dict.fromkeys(note for _, note in pairs if note))


def anova(*fits: Any) -> pd.DataFrame:
    """Test each of some nested fits against the one before it, as R's ``anova`` does.

    The fits are put in order of size. The test is the likelihood ratio, or for least squares the F test with the
    largest model's residual variance. With robust errors, a survey or imputations it is Wald's.
    One fit alone gives ``fit.anova()``.

    Returns
    -------
    DataFrame
        A row for each fit: its ``df_resid``, ``deviance`` and ``aic``, and the ``df``, ``statistic`` and ``p`` of
        the step to it. For least squares the deviance is the residual sum of squares, and ``sum_sq`` its fall.

    Examples
    --------
    >>> sl.anova(sl.ols("sbp ~ age", heart), sl.ols("sbp ~ age + obesity", heart))[["df", "sum_sq", "p"]].round(3)
                          df    sum_sq      p
    sbp ~ age            NaN       NaN    NaN
    sbp ~ age + obesity  1.0  3288.182  0.002
    """
    if not fits:
        raise StatlinError("anova takes one or more fits, as in sl.anova(small, large).")
    models = [regression_of(fit, "anova") for fit in fits]
    if len(models) == 1:
        return term_tests.anova(models[0])
    models, notes = comparable(models, for_test=True)
    for note in notes:
        warn(note)
    models.sort(key=lambda model: model.estimates.figures["n_parameters"])
    formulas = pd.Index([model.recipe.formula for model in models])
    if all(model.estimates.covariance.trusts_likelihood for model in models):
        largest = models[-1].likelihood
        submodels = [model.likelihood.as_submodel_of(largest) for model in models]
        for smaller, larger in pairwise(models):
            smaller.likelihood.as_submodel_of(larger.likelihood)
            check_nested(smaller, larger)
        tests = [largest.test_of(smaller, larger) for smaller, larger in pairwise(submodels)]
        no_test = TestResult("", np.nan, np.nan, np.nan)
        table = term_tests.likelihood_table(largest, formulas, submodels, [no_test, *tests])
    else:
        tests = [_wald_of_added_columns(smaller, larger) for smaller, larger in pairwise(models)]
        table = term_tests.wald_table(formulas[1:], tests).reindex(formulas)
    df_resid = [model.estimates.covariance.df or model.estimates.figures["df_resid"] for model in models]
    table.insert(0, "df_resid", df_resid)
    return table


def _wald_of_added_columns(smaller: RegressionModel, larger: RegressionModel) -> TestResult:
    if (smaller.name, smaller.estimates.covariance.name) != (larger.name, larger.estimates.covariance.name):
        raise StatlinError("The fits must have the same family, link and kind of standard error.")
    check_nested(smaller, larger)
    fewer, more = smaller.design.layout.index, larger.design.layout.index
    if not fewer.isin(more).all():
        raise StatlinError("For Wald's test, each fit must have all the columns of the one before.")
    return wald_of_columns(larger, np.flatnonzero(~more.isin(fewer)), "")


def check_nested(smaller: RegressionModel, larger: RegressionModel) -> None:
    """Refuse two models unless the first is a special case of the second, on the same rows."""
    if smaller.summary.rows != larger.summary.rows or _fingerprint(smaller) != _fingerprint(larger):
        raise StatlinError(
            f"The fits are to different rows or responses ({smaller.summary.nobs:,} and {larger.summary.nobs:,} "
            "rows). Drop the rows with missing values first, and fit both to what is left."
        )
    if smaller.likelihood.rank >= larger.likelihood.rank or not _lies_within(smaller, larger):
        raise StatlinError("Neither model is a special case of the other. Compare them by aic or sl.compare.")


def _fingerprint(model: RegressionModel) -> int:
    """A sum of hashes of each used row's label, outcome and weight, in any order."""
    response = model.design.response

    def hashed(frame: Frame, rows: Rows) -> int:
        y = rows.data.y[rows.selector]
        if response.has_class_counts:  # one number that changes with any share
            y = y[:, response.data_order] @ np.sqrt(np.arange(len(response.classes)) + 2)
        elif response.classes:
            y = np.abs(y - response.order[0]) if response.kind == "binary" else np.take(response.order, y.astype(int))
        columns = {"y": np.round(y, 12), "weights": rows.row_weights}
        table = pd.DataFrame(columns, frame.index[rows.selector], dtype=float)
        return int(pd.util.hash_pandas_object(table).to_numpy().sum())

    return model.training.reduce(hashed) % 2**64


def _lies_within(small: RegressionModel, big: RegressionModel) -> bool:
    """Whether an arbitrary linear predictor of the smaller model lies in the span of the larger design."""
    same_offsets = small.design.terms.offsets == big.design.terms.offsets
    if same_offsets and set(small.design.layout.names) <= set(big.design.layout.names):
        return True
    frames = [model.training.source.in_memory("Checking that different terms are nested") for model in (small, big)]
    coordinates = small.estimates.coordinates
    probe = np.zeros(len(coordinates.centre))
    probe[coordinates.positions[coordinates.kept]] = np.cos(coordinates.kept + 1.0)
    sizes = small.likelihood.minimum.metric.diagonal()[: len(probe)]
    probe /= np.sqrt(np.maximum(sizes, 1e-300) / small.summary.nobs)
    target = small.training.rows(frames[0]).each(lambda block: coordinates.block(block).predictor(probe[None])[0])
    rows = big.training.rows(frames[1])
    if not frames[0].index.equals(frames[1].index):
        target = pd.Series(target, frames[0].index).groupby(level=0).first().reindex(frames[1].index).to_numpy()
    rows = replace(rows, data=RowData(target, offset=rows.data.offset))
    objective = Objective(blocks_of(rows), Gaussian("identity"))
    return estimate(objective).value <= 1e-8 * objective.at(np.zeros(objective.size)).value
