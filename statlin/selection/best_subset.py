"""The best subset of a formula's terms, found exactly."""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from statlin.core.model import Recipe, sub_fits
from statlin.design.prepare import WeightedOptions
from statlin.design.response import ResponseKind
from statlin.design.training import check_varies
from statlin.errors import StatlinError, check_choice, check_number, counted
from statlin.formula.terms import droppable
from statlin.models.binomial import logit
from statlin.models.glm import ols
from statlin.numerics.subsets.search import Search, Subset
from statlin.numerics.threads import one_blas_thread
from statlin.progress import progress
from statlin.reports import Figure, Part, Report, Reportable, Table, Text
from statlin.selection.candidates import CRITERIA, Candidates, prepare_scope, split_options
from statlin.selection.limits import check_reach

_WANTS: dict[str | None, ResponseKind] = {None: "any", "gaussian": "numbers", "binomial": "binary"}


def best_subset(
    formula: str,
    data: Any,
    *,
    family: str | None = None,
    max_size: int | None = None,
    event: Any = None,
    **options: Unpack[WeightedOptions],
) -> "Subsets":
    """Find the best model of each size by branch and bound, with the answer that trying them all would give.

    A factor or a spline is one term, and an interaction comes only with its margins. All models are fitted
    to the same rows. A search of more than 60 terms (35 for the binomial) needs a small ``max_size``.

    Parameters
    ----------
    formula, data, event, **options
        As in `logit`.
    family : {"gaussian", "binomial"}, optional
        By default binomial for a response of two values, and gaussian for other numbers.
    max_size : int, optional
        The most terms that a model may have.

    Examples
    --------
    >>> sl.best_subset("chd ~ .", heart).best("bic").formula
    'chd ~ tobacco + ldl + famhist + typea + age'
    """
    check_choice("family", family, _WANTS)
    if max_size is not None:
        check_number("max_size", max_size, 0, whole=True)
    given = Recipe(best_subset, formula, {}).changed(**options, **({} if event is None else {"event": event})).options
    with one_blas_thread:
        models = _scope_of(formula, data, family, given)
        terms = models.terms.terms
        size = len(terms) if max_size is None else min(int(max_size), len(terms))
        search, tried = _search(models, size)
    found = {row: _pruned(subset, models) if row < 0 else subset for row, subset in search.best.items()}
    return Subsets(
        formula, models, [found[k] for k in range(size + 1)], {c: found[-1 - i] for i, c in enumerate(CRITERIA)}, tried
    )


def _scope_of(formula: str, data: Any, family: str | None, options: Mapping[str, Any]) -> Candidates:
    sample = prepare_scope(formula, data, _WANTS[family], options)
    terms, response = sample.design.terms, sample.design.response
    check_varies(sample, family)
    if response.kind == "classes":
        raise StatlinError(
            f"{response.name!r} has {len(response.classes)} classes, and best_subset takes two, or numbers. "
            "Use sl.step on sl.multinomial, or sl.lasso."
        )
    if response.kind == "numbers" and "event" in options:
        raise StatlinError('event= needs family="binomial".')
    source = sample.source.requiring(terms.variables)
    source.in_memory("best_subset")
    recipe = Recipe(logit if response.kind == "binary" else ols, formula, options)
    with sub_fits():
        null = recipe.with_formula(replace(terms, variables=(), terms=(), intercept=True)).fit(source)
    return Candidates(sample, null, recipe)


def _search(models: Candidates, size: int) -> tuple[Search, int]:
    terms, reference, blocks = models.terms.terms, models.reference, models.submodels.objective.blocks
    interactions = {t: set(term) for t, term in enumerate(terms) if len(term) > 1}
    extent = reference.family.name, len(terms), blocks.width, blocks.n, size
    check_reach(*extent)
    margins = [
        frozenset(m for m in range(t) if interactions[t].issuperset(terms[m])) if t in interactions else frozenset()
        for t in range(len(terms))
    ]
    # A factor's coding lies between what it is beside its margins alone and what it is in the whole formula.
    shared = all(models.columns([terms[m] for m in sorted({*own, t})]) is not None for t, own in enumerate(margins))
    check_reach(*extent, recoded=not shared)
    ranks = np.arange(blocks.width + 3 if shared else reference.sample.summary.rows + 3)
    penalties = np.outer([2, math.log(reference.nobs)], ranks)
    penalties[:, (ranks == 0) | (reference.family.has_dispersion & (ranks >= reference.nobs))] = np.inf
    search = Search(list(models.spans.values()), margins, size, penalties)
    if reference.family.quadratic and shared:
        counts = search.by_least_squares(blocks, reference.nobs, models.perfect)
    else:
        counts = search.by_fitting(
            lambda chosen, near: models.fit([terms[t] for t in sorted(chosen)], near),
            lambda value: -2 * reference.loglik_at(max(value, models.perfect)),
            models.submodels if shared and blocks.width < blocks.n else None,
        )
    tried = 1
    with progress(None, None, "Searching") as bar:
        bar.unit, bar.unit_scale = " models", True
        for count in counts:
            bar.update(count)
            tried += count
    return search, tried


def _pruned(subset: Subset, models: Candidates) -> Subset:
    """A subset without the terms that add nothing to it, and so cost it nothing."""
    model = [models.terms.terms[t] for t in subset.terms]
    columns = models.columns(model)
    if columns is not None and len(columns) == subset.rank:
        return subset
    for term in reversed(droppable(model)):
        smaller = models.fit([other for other in model if other != term])
        if smaller.rank == subset.rank and math.isclose(smaller.value, subset.value, abs_tol=2 * models.perfect):
            kept = tuple(t for t in subset.terms if models.terms.terms[t] != term)
            return _pruned(subset._replace(terms=kept), models)
    return subset


@dataclass(frozen=True, eq=False, repr=False)
class Subsets(Reportable):
    """The result of `best_subset`.

    Attributes
    ----------
    table : DataFrame
        For each ``size`` from 0, the model of that many terms with the least deviance: its ``terms`` (a tuple),
        their ``df``, and its ``deviance``, ``aic`` and ``bic``.
    winners : DataFrame
        The same, with the ``size``, for the best of all subsets by each criterion. Where terms differ in
        df, that need not be the one of its size with the least deviance.
    formula, family : str
    nobs, n_dropped : int

    Examples
    --------
    >>> sl.best_subset("sbp ~ .", heart, max_size=2).table["terms"].tolist()
    [(), ('age',), ('adiposity', 'age')]
    """

    formula: str
    _models: Candidates
    _by_size: Sequence[Subset]
    _winners: Mapping[str, Subset]
    _tried: int

    @property
    def family(self) -> str:
        return self._models.reference.family.name

    @property
    def nobs(self) -> float:
        return self._models.reference.nobs

    @property
    def n_dropped(self) -> float:
        return self._models.sample.summary.dropped

    def _figures(self, subsets: Iterable[Subset]) -> pd.DataFrame:
        models = self._models
        rows = [
            (
                tuple(models.terms.labels[t] for t in terms),
                rank - models.terms.intercept,
                models.reference.deviance_at(value * (value > models.perfect)),
                *(models.criterion(value, rank, name) for name in CRITERIA),
            )
            for terms, value, rank in subsets
        ]
        return pd.DataFrame(rows, columns=["terms", "df", "deviance", *CRITERIA])

    @property
    def table(self) -> pd.DataFrame:
        return self._figures(self._by_size).rename_axis("size")

    @property
    def winners(self) -> pd.DataFrame:
        table = self._figures(self._winners.values()).set_axis(pd.Index(CRITERIA, name="criterion"))
        table.insert(0, "size", table["terms"].map(len))
        return table

    def best(self, criterion: str = "bic") -> Any:
        """The fit with the least criterion among all the subsets. `cross_validate` repeats the search.

        Parameters
        ----------
        criterion : {"bic", "aic"}

        Examples
        --------
        >>> round(sl.best_subset("chd ~ .", heart).best("aic").aic, 2)
        487.69
        """
        check_choice("criterion", criterion, CRITERIA)
        story = f"The best by {criterion.upper()} of all subsets {self._extent()}."
        return self._fit(self._winners[criterion], len(self._by_size) - 1, criterion, story)

    def at(self, size: int) -> Any:
        """The fit in one row of the table. `cross_validate` repeats the search for that size.

        Examples
        --------
        >>> sl.best_subset("chd ~ .", heart).at(2).formula
        'chd ~ famhist + age'
        """
        check_number("size", size, not self._models.terms.intercept, len(self._by_size) - 1, whole=True)
        story = f"The least deviance with {size:g} of the {counted(len(self._models.terms.terms), 'term')} offered."
        return self._fit(self._by_size[int(size)], int(size), None, story)

    def _fit(self, subset: Subset, max_size: int, criterion: str | None, story: str) -> Any:
        models = self._models
        again = _Again(models.terms.text(), self.family, max_size, models.names(), criterion)
        return models.chosen([models.terms.terms[t] for t in subset.terms], again, [story])

    def _extent(self) -> str:
        size, terms = len(self._by_size) - 1, len(self._models.terms.terms)
        return f"of {f'up to {size:,} of the ' * (size < terms) or 'the '}{counted(terms, 'term')} offered"

    def _report(self) -> Report:
        models, response = self._models, self._models.sample.design.response

        def joined(terms: tuple[str, ...]) -> str:
            return " + ".join(terms) or "(none)"

        event = f" = {response.event}" if response.classes and not response.grouped else ""
        kind = f"{'Logistic' if response.classes else 'Linear'} regression of {response.name}{event}"
        rows = [(k, joined(terms), df, *map(Figure, figures)) for k, terms, df, *figures in self.table.itertuples()]
        parts: list[Part] = [
            f"{kind}, in {counted(self.nobs, 'row')}. Exact over the subsets {self._extent()}, "
            f"from {counted(self._tried, 'model')} tried.",
            *models.sample.facts(),
            Table(["Size", "Terms", "df", "Deviance", "AIC", "BIC"], rows, labels=2),
            *(
                Text("Best by {} ({}): {}", name.upper(), Figure(row[name]), joined(row["terms"]))
                for name, row in self.winners.iterrows()
            ),
            *models.separation_count(),
        ]
        if models.reference.is_robust:
            parts.append("The weights are fractional, and AIC and BIC take them as counts: their scale matters.")
        return Report(f"Best subsets: {textwrap.shorten(self.formula, 400, placeholder=' ...')}", parts)


@dataclass(frozen=True)
class _Again:
    """The same search on other rows."""

    formula: str
    family: str
    max_size: int
    names: Mapping[str, Any]
    criterion: str | None  # None for the model of max_size terms

    def __call__(self, recipe: Recipe, data: Any) -> Any:
        early, late = split_options(recipe)
        found = best_subset(self.formula, data, family=self.family, max_size=self.max_size, **{**early, **self.names})
        fit = found.best(self.criterion) if self.criterion else found.at(self.max_size)
        return fit.update(**late) if late else fit
