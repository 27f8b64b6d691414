"""Stepwise selection by AIC or BIC."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statlin.core.recipe import Recipe, sub_fits
from statlin.errors import StatlinError, check_choice, counted, listing
from statlin.fits.fit import Fit
from statlin.inference.regression import RegressionModel, regression_of
from statlin.numerics.threads import one_blas_thread
from statlin.progress import progress
from statlin.reports import Figure, Part, Table, count
from statlin.selection.candidates import CRITERIA, Candidates, prepare_scope
from statlin.selection.offers import Offer, read_scope
from statlin.selection.walk import Stop, Walk


def step[AnyFit: Fit](
    fit: AnyFit, *, direction: str | None = None, scope: str | Mapping[str, str] | None = None, criterion: str = "aic"
) -> AnyFit:
    """Drop or add one term at a time, for as long as the criterion falls.

    A term stays while an interaction contains it, and an interaction waits for its margins. All models are
    fitted to the same rows: those on which every variable of the scope is present.

    Parameters
    ----------
    fit : model
        The start: a regression that has an AIC, such as a fit from `ols`, `glm`, `logit`, `ordinal` or `mixed`.
    direction : {"backward", "forward", "both"}, optional
        As in R, "backward" without a scope and "both" with one.
    scope : str or mapping, optional
        A formula of the terms that may be added, in which `.` is the present model; or ``{"lower": ...,
        "upper": ...}``, where the lower formula has the terms that must stay. Without one, "forward" offers
        every other column, and "both" only the terms that it has dropped.
    criterion : {"aic", "bic"}

    Returns
    -------
    model
        The chosen fit. Its ``steps`` has a row for the start and for each step: the ``change``, its ``df``,
        and the ``deviance``, ``df_resid`` and criterion after it. `cross_validate` repeats the search.

    Examples
    --------
    >>> full = sl.logit("chd ~ sbp + tobacco + ldl + famhist + obesity + alcohol + age", heart)
    >>> sl.step(full).formula
    'chd ~ tobacco + ldl + famhist + age'
    >>> sl.step(full).steps["change"].tolist()
    ['start', '- alcohol', '- sbp', '- obesity']
    """
    direction = ("backward" if scope is None else "both") if direction is None else direction
    check_choice("direction", direction, ("backward", "forward", "both"))
    check_choice("criterion", criterion, CRITERIA)
    start = regression_of(fit, "step")
    if objection := _objection(start):
        raise StatlinError(objection)
    start.training.source.in_memory("step")
    offer = read_scope(start, scope, direction)
    with one_blas_thread:
        models = _candidates(start, offer)
        walk = Walk(models, offer, direction, criterion)
        path = list(progress(walk.path(), None, "Stepping"))
    steps = _steps(path, models, criterion)
    story = [_table(steps, direction, criterion), *start.likelihood.notes_on_submodels()]
    if lost := start.summary.nobs - models.scope.summary.nobs:
        story.append(f"Every model, the first too, leaves out {counted(lost, 'row')} with missing values in the scope.")
    if offer.unusable:
        story.append(f"Not offered: {listing([f'{name} ({why})' for name, why in offer.unusable.items()], 20)}.")
    if idle := [models.labels[term] for term in walk.idle if term not in path[-1].model]:
        story.append(f"Skipped for adding no column, or leaving no residual df: {listing(idle, 20)}.")
    first = replace(start.recipe.with_formula(start.design.terms), selection=start.recipe.selection)
    again = _StepAgain(first, models.scope_options(), direction, offer.scope, criterion)
    return models.chosen(path[-1].model, again, story, steps)


def _objection(model: RegressionModel) -> str:
    """Why a model's AIC cannot guide a search; nothing if it can."""
    if model.likelihood.why_not_comparable:
        return model.likelihood.why_not_comparable
    if not model.estimates.covariance.trusts_likelihood:
        instead = "" if model.design.roles.is_survey else ', or search with cov="classical" and no cluster, then update'
        return (
            "step rests on the likelihood, which robust, clustered and survey standard errors do not trust. "
            f'Use drop1(test="wald"){instead}.'
        )
    if np.isnan(model.likelihood.aic):
        return f"step compares AICs, and this model ({model.name}) has none. Use drop1."
    return ""


def _candidates(start: RegressionModel, offer: Offer) -> Candidates:
    recipe = start.recipe
    if len(offer.upper.terms) == len(start.design.terms.terms):
        return Candidates(start.training, start.likelihood, recipe)
    if not start.training.request:  # a pickle has forgotten how its rows were prepared
        start = _refitted(recipe, start.training.source)
    scope = prepare_scope(start.training, recipe, offer.upper, start.training.source)
    if scope.summary.rows < start.summary.rows:
        start = _refitted(recipe, scope.source.requiring(offer.upper.variables))
    return Candidates(scope, start.likelihood, recipe)


def _refitted(recipe: Recipe, data: Any) -> RegressionModel:
    with sub_fits():
        return regression_of(recipe.fit(data), "step")


def _steps(path: list[Stop], models: Candidates, criterion: str) -> dict[str, Any]:
    """The columns of a fit's ``steps``."""
    ranks = np.array([stop.fit.rank for stop in path])
    return {
        "change": [stop.change for stop in path],
        "df": np.abs(np.diff(ranks, prepend=ranks[0])),
        "deviance": np.array([models.likelihood.deviance_at(stop.fit.value) for stop in path]),
        "df_resid": models.df_resid(ranks),
        criterion: np.array([stop.score for stop in path]),
    }


def _table(steps: dict[str, Any], direction: str, criterion: str) -> Part:
    title = f"{'Stepwise' if direction == 'both' else direction.capitalize()} selection by {criterion.upper()}"
    rows = [
        (change, df or None, Figure(deviance), count(df_resid), Figure(score))
        for change, df, deviance, df_resid, score in zip(*steps.values())
    ]
    return Table(["Step", "df", "Deviance", "Resid. df", criterion.upper()], rows, title)


@dataclass(frozen=True)
class _StepAgain:
    """The same search on other rows."""

    start: Recipe
    scope_options: Mapping[str, Any]
    direction: str
    scope: Mapping[str, str]
    criterion: str

    def __call__(self, recipe: Recipe, data: Any) -> Any:
        first = self._first_fit(recipe.options, data)
        if not _objection(regression_of(first, "step")):
            return self._step(first)
        # The search had no such option as cov="HC3". An update added it to the chosen fit, so it does here.
        rows = {name: value for name, value in recipe.options.items() if name in ("freq", "subset")}
        chosen = self._step(self._first_fit(rows, data))
        options = {name: value for name, value in recipe.options.items() if name not in self.scope_options}
        return chosen.update(**options)

    def _first_fit(self, options: Mapping[str, Any], data: Any) -> Any:
        return replace(self.start, options={**self.start.options, **options, **self.scope_options}).replay(data)

    def _step(self, first: Any) -> Any:
        return step(first, direction=self.direction, scope=self.scope, criterion=self.criterion)
