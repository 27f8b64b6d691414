"""The optimism bootstrap of Efron and Harrell."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from statlin.core.model import Model, model_of
from statlin.core.recipe import Recipe, in_sub_fit
from statlin.errors import counted, warn
from statlin.evaluation.entries import Scored
from statlin.evaluation.performance import performance
from statlin.evaluation.scoring import score_blocks, score_held_out, score_rows
from statlin.numerics.blocks.block import Array
from statlin.numerics.threads import one_blas_thread
from statlin.reports import Report, Reportable, Table
from statlin.resampling.bootstrap import Refits
from statlin.resampling.driver import Resampler
from statlin.resampling.results import METRICS
from statlin.resampling.shrunk import shrunk_fit

NAMES = METRICS | {
    "r2": "R-squared",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
}


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Reportable):
    """A model's performance, corrected for having been measured on its own rows.

    Attributes
    ----------
    table : DataFrame
        A row for each measure: the ``apparent`` value; its means over the resamples' fits on their own rows
        (``training``) and on the original ones (``test``); their difference, the ``optimism``; and the ``corrected``
        value, which is the apparent less the optimism. ``n`` counts the resamples that gave the measure.
    shrunk : model
        The fit with its slopes multiplied by the corrected calibration slope, and its intercept estimated again.
    n_separated, n_failed : int

    Examples
    --------
    >>> validation = sl.validate(sl.logit("chd ~ .", heart), 50)
    >>> validation.table.loc["auc", ["apparent", "corrected"]].round(2).tolist()
    [0.79, 0.78]
    """

    _model: Model
    _table: pd.DataFrame
    _notes: Sequence[str]
    _options: dict[str, Any]
    n_separated: int
    n_failed: int

    @property
    def table(self) -> pd.DataFrame:
        return self._table.copy()

    @cached_property
    def shrunk(self) -> Any:
        slope = self._table["corrected"].get("calibration_slope", np.nan)
        recipe = replace(self._model.recipe, selection=partial(_shrink_again, self._model.recipe, self._options))
        return recipe.attach_to(shrunk_fit(self._model, slope))

    def _report(self) -> Report:
        table = self._table.rename(index=NAMES, columns=str.capitalize).rename(columns={"N": "n"})
        measures = table.columns.drop("n")
        sizes = table[measures].abs()
        table[measures] = table[measures].mask(sizes.lt(1e-4 * sizes.max(axis=1), axis=0), 0.0)  # not "-2.02e-16"
        units = "groups" if self._model.design.terms.groupings else "cases"
        advice = f"The corrected values are what to expect on new {units} from the same population."
        return Report(self._model.title("Validation"), [*self._notes, Table.of(table), advice])


def _shrink_again(recipe: Recipe, options: dict[str, Any], _: Recipe, data: Any) -> Any:
    return validate(recipe.replay(data), **options).shrunk


@one_blas_thread
def validate(fit: Any, resamples: Any = 200, *, seed: int = 0, groups: Any = None) -> Validation:
    """Correct a model's performance for optimism, by the bootstrap, as R's ``rms::validate`` does.

    Knots, selection and ``lam`` are chosen again in each resample. The optimism is how much better a resample's fit
    does on its own rows than on the original ones.

    Parameters
    ----------
    fit : model
    resamples, seed, groups
        As in `bootstrap`.

    Examples
    --------
    >>> validation = sl.validate(sl.step(sl.logit("chd ~ .", heart)), 50)
    >>> round(validation.table.loc["calibration_slope", "corrected"].item(), 1)
    0.9
    """
    refits = Refits(fit, resamples, groups, seed)
    model, resampler = refits.model, refits.resampler
    (apparent,) = _own_performance(model, resampler.frame)
    pairs = [
        _training_and_test(model_of(refit), model, resampler, counts) for counts, refit in refits.each("Validating")
    ]
    training, test = (pd.DataFrame(each).replace([np.inf, -np.inf], np.nan) for each in zip(*pairs))
    is_known = training.notna() & test.notna()
    table = pd.DataFrame({"apparent": apparent, "training": training[is_known].mean(), "test": test[is_known].mean()})
    table["optimism"] = table["training"] - table["test"]
    table["corrected"] = table["apparent"] - table["optimism"]
    table["n"] = is_known.sum()
    if len(refits.failures) > refits.size / 10 and not in_sub_fit.get():
        failed = counted(len(refits.failures), "resample")
        warn(f"{failed} failed, so the rest may flatter the model. {refits.failures[0]}")
    options = {"resamples": refits.size, "seed": seed, "groups": groups}
    return Validation(model, table.loc[list(apparent)], refits.notes(), options, refits.separated, len(refits.failures))


def _own_performance(model: Model, frame: Any) -> list[dict[str, float]]:
    scored = score_rows(model, frame, "training")[0]
    return performance(model, scored, scored.weight[None])


def _training_and_test(refit: Model, whole: Model, resampler: Resampler, counts: Array) -> list[dict[str, float]]:
    """A resample's fit on its own cases, and on the original ones."""
    if refit.design is whole.design:
        scored = score_blocks(refit, refit.determined(resampler.rows, in_fold=True), None)
    else:
        scored = score_held_out(refit, whole, resampler.frame, None)
    if whole.design.terms.groupings:  # its own groups have effects, and the original ones are new to it
        return [*_own_performance(refit, refit.training.source), *performance(whole, scored, scored.weight[None])]
    return performance(whole, scored, np.array([scored.weight * _multiples(scored, resampler, counts), scored.weight]))


def _multiples(scored: Scored, resampler: Resampler, counts: Array) -> Array:
    """How many times over a resample has the cases of each scored entry."""
    entries = resampler.entries
    multiples = resampler.multiples(counts)
    if len(scored) == len(entries):
        return multiples
    if not resampler.splits_rows:
        return multiples[entries.row.searchsorted(scored.row)]
    classes = len(resampler.design.response.classes)
    return multiples[(entries.row * classes + entries.outcome).searchsorted(scored.row * classes + scored.actual)]
