"""Stepwise selection by AIC or BIC."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from statlin.core.model import Recipe, sub_fits
from statlin.errors import StatlinError, check_choice, counted, listing
from statlin.formula.terms import Term, addable, droppable
from statlin.models.regression import Regression
from statlin.numerics.optimisation.submodels import Submodel
from statlin.numerics.threads import one_blas_thread
from statlin.progress import progress
from statlin.reports import Figure, Part, Table, count
from statlin.selection.candidates import CRITERIA, TIE, Candidates, prepare_scope, split_options
from statlin.selection.offers import Offer, read_scope

Fit = TypeVar("Fit", bound=Regression)


def step(
    fit: Fit, *, direction: str | None = None, scope: str | Mapping[str, str] | None = None, criterion: str = "aic"
) -> Fit:
    """Drop or add one term at a time, for as long as the criterion falls.

    A term stays while an interaction contains it, and an interaction waits for its margins. All models are
    fitted to the same rows: those on which every variable of the scope is present.

    Parameters
    ----------
    fit : model
        The start, from `ols`, `glm`, `logit` or `multinomial`.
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
    _check_start(fit)
    offer = read_scope(fit, scope, direction)
    with one_blas_thread:
        models = _scope_of(fit, offer)
        walk = _Walk(models, offer, direction, criterion)
        path = list(progress(walk.path(), None, "Stepping"))
    steps = _table(path, models, criterion)
    start = replace(fit.recipe.with_formula(fit.sample.design.terms), selection=fit.recipe.selection)
    again = _Again(start, models.names(), direction, dict(scope) if isinstance(scope, Mapping) else scope, criterion)
    title = f"{'Stepwise' if direction == 'both' else direction.capitalize()} selection by {criterion.upper()}"
    rows = [(s.change, s.df or None, Figure(s.deviance), count(s.df_resid), Figure(s[-1])) for s in steps.itertuples()]
    story: list[Part] = [Table(["Step", "df", "Deviance", "Resid. df", criterion.upper()], rows, title)]
    if lost := fit.nobs - models.reference.nobs:
        story.append(f"Every model, the first too, leaves out {counted(lost, 'row')} with missing values in the scope.")
    if offer.unusable:
        story.append(f"Not offered: {listing([f'{name} ({why})' for name, why in offer.unusable.items()], 20)}.")
    if idle := [models.labels[term] for term in walk.idle if term not in path[-1].model]:
        story.append(f"Skipped for adding no column, or leaving no residual df: {listing(idle, 20)}.")
    return models.chosen(path[-1].model, again, story, steps)


def _check_start(fit: Any) -> None:
    if not isinstance(fit, Regression):
        raise StatlinError(
            "step compares likelihoods, so it takes a fit from sl.ols, sl.glm, sl.logit or sl.multinomial; "
            f"got a {type(fit).__name__}."
        )
    if fit.firth:
        raise StatlinError(
            "Firth's penalty changes with the terms, so step cannot compare such fits. Search with "
            'method="mle", and then use update(method="firth").'
        )
    fit.need_likelihood("step", 'drop1(test="wald")')
    fit.sample.source.in_memory("step")


def _scope_of(fit: Regression, offer: Offer) -> Candidates:
    design = fit.sample.design
    if len(offer.upper.terms) == len(design.terms.terms):
        return Candidates(fit.sample, fit, fit.recipe)
    sample = prepare_scope(offer.upper.text(), fit.sample.source, design.response.kind, fit.recipe.options)
    if sample.summary.rows < fit.sample.summary.rows:
        with sub_fits():
            fit = fit.recipe.fit(sample.source.requiring(offer.upper.variables))
    return Candidates(sample, fit, fit.recipe)


class _Stop(NamedTuple):
    """A model on the way, and the change that led to it."""

    change: str
    model: tuple[Term, ...]
    fit: Submodel
    score: float


class _Walk:
    def __init__(self, models: Candidates, offer: Offer, direction: str, criterion: str) -> None:
        self.models, self.direction, self.criterion = models, direction, criterion
        self.first, self.kept = (offer.within(models.terms, part) for part in (offer.start, offer.lower))
        self.idle: dict[Term, None] = {}  # candidates that were skipped
        self.without: dict[Term, Submodel] = {}  # the last fit that tried to do without each term

    def path(self) -> Iterator[_Stop]:
        """The start, and every step from it."""
        here: _Stop | None = self._stop("start", self.first, None)
        if here and here.score == np.inf:
            raise StatlinError(
                "The model has a coefficient for every row, so it has no AIC or BIC. Start from a smaller one "
                'with direction="forward", or use sl.lasso.'
            )
        while here:
            yield here
            here = self._next(here)

    def _stop(self, change: str, model: tuple[Term, ...], near: Submodel | None) -> _Stop:
        fit = self.models.fit(model, near)
        return _Stop(change, model, fit, self.models.criterion(fit.value, fit.rank, self.criterion))

    def _next(self, here: _Stop) -> _Stop | None:
        """The best step, and of equal ones the first; None if none is better than staying."""
        drops = self._drops(here) if self.direction != "forward" else []
        if redundant := [stop for stop in drops if stop.fit.rank == here.fit.rank and stop.score < here.score + TIE]:
            return redundant[-1]  # as in R, a term that adds nothing goes first
        stops = [here, *drops, *(self._additions(here) if self.direction != "backward" else ())]
        least = min(stop.score for stop in stops)
        best = next(stop for stop in stops if stop.score <= least + TIE)
        return None if best is here else best

    def _drops(self, here: _Stop) -> list[_Stop]:
        """The models without one term, less those that earlier fits prove cannot be the best."""
        terms = [term for term in droppable(here.model) if term not in self.kept]
        smaller = {term: tuple(other for other in here.model if other != term) for term in terms}
        bounds = {
            t: self._bound(t, model, here.fit) for t, model in smaller.items() if model or self.models.terms.intercept
        }
        stops, least = {}, here.score
        for term in sorted(bounds, key=bounds.__getitem__):
            if bounds[term] <= least + TIE:
                stops[term] = self._stop(f"- {self.models.labels[term]}", smaller[term], here.fit)
                self.without[term], least = stops[term].fit, min(least, stops[term].score)
        return [stops[term] for term in terms if term in stops]

    def _bound(self, term: Term, model: tuple[Term, ...], parent: Submodel) -> float:
        """A floor under a model's criterion: it cannot fit better than one with all of its columns and more."""
        earlier, columns, q = (
            self.without.get(term),
            self.models.columns(model),
            self.models.reference.family.predictors,
        )
        if earlier is None or columns is None or parent.rank != q * len(parent.columns):
            return -np.inf
        if not set(columns.tolist()) <= set(earlier.columns.tolist()):
            return -np.inf
        return self.models.criterion(earlier.value, q * len(columns), self.criterion)

    def _additions(self, here: _Stop) -> Iterator[_Stop]:
        for term in addable(set(here.model), self.models.terms.terms):
            stop = self._stop(f"+ {self.models.labels[term]}", tuple(sorted((*here.model, term), key=len)), here.fit)
            if stop.fit.rank == here.fit.rank or stop.score == np.inf:
                self.idle[term] = None
            else:
                yield stop


def _table(path: list[_Stop], models: Candidates, criterion: str) -> pd.DataFrame:
    ranks = np.array([stop.fit.rank for stop in path])
    columns = {
        "change": [stop.change for stop in path],
        "df": np.abs(np.diff(ranks, prepend=ranks[0])),
        "deviance": [models.reference.deviance_at(stop.fit.value) for stop in path],
        "df_resid": models.reference.nobs - ranks,
        criterion: [stop.score for stop in path],
    }
    return pd.DataFrame(columns).rename_axis("step")


@dataclass(frozen=True)
class _Again:
    """The same search on other rows."""

    start: Recipe
    names: Mapping[str, Any]
    direction: str
    scope: str | Mapping[str, str] | None
    criterion: str

    def __call__(self, recipe: Recipe, data: Any) -> Any:
        early, late = split_options(recipe)
        first = replace(self.start, options={**self.start.options, **early, **self.names}).replay(data)
        fit = step(first, direction=self.direction, scope=self.scope, criterion=self.criterion)
        return fit.update(**late) if late else fit
