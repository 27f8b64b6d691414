"""What searches over terms share: one design on one set of rows, and the way from a choice to a fit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from statlin.core.model import Choice
from statlin.core.recipe import Recipe, in_sub_fit, sub_fits
from statlin.data.frames import Source
from statlin.design.layout import MOST_COLUMNS
from statlin.design.prepare import prepare
from statlin.design.training import Training
from statlin.errors import ConvergenceError, SeparationWarning, counted, warn
from statlin.formula.marginality import full_codings
from statlin.formula.terms import Term, Terms
from statlin.inference.likelihood import Likelihood
from statlin.inference.regression import regression_of
from statlin.numerics.blocks.block import Array
from statlin.numerics.optimisation.submodels import Submodel, Submodels
from statlin.reports import Part

CRITERIA = ("aic", "bic")
TIE = 1e-7  # criteria closer than this are equal


def prepare_scope(training: Training, recipe: Recipe, terms: Terms, source: Source) -> Training:
    """Other terms, prepared as a fit's own were. They may be more than one model could take."""
    request = {**training.request, "formula": terms.text(), "most_columns": MOST_COLUMNS}
    request["ref"] = recipe.with_formula(terms).options.get("ref")
    return prepare(data=source, **request)


class Candidates:
    """The models that can be made of the terms of a ``scope``. A model is a sequence of terms, in R's order.

    ``likelihood`` is that of any fit to the same rows, and ``recipe`` has the options of every model.
    """

    def __init__(self, scope: Training, likelihood: Likelihood, recipe: Recipe) -> None:
        self.scope = scope
        self.likelihood = likelihood
        self.recipe = recipe
        self.terms = scope.design.terms
        self.has_constant = scope.design.layout.intercept
        self.spans = dict(zip(self.terms.terms, scope.design.layout.spans))
        self.labels = dict(zip(self.terms.terms, self.terms.labels))
        self.n_fitted = 0
        self.n_separated = 0
        self._is_factor = [levels is not None for levels in scope.design.levels]
        self._codings = dict(zip(self.terms.terms, self._coded(self.terms.terms)))

    @property
    def source(self) -> Source:
        """The data, fixed to the rows that all the models share."""
        return self.scope.source.requiring(self.terms.variables)

    @cached_property
    def submodels(self) -> Submodels:
        return self.likelihood.submodels(self.scope)

    @cached_property
    def perfect_value(self) -> float:
        return self.likelihood.perfect_value

    def __getstate__(self) -> dict[str, Any]:
        kept = {name: value for name, value in vars(self).items() if name != "submodels"}
        return kept | {"recipe": self.recipe.with_formula(self.terms)}

    def _coded(self, model: Sequence[Term]) -> list[tuple[bool, ...]]:
        return full_codings(model, self._is_factor, self.has_constant)

    def shares_design(self, model: Sequence[Term]) -> bool:
        """Whether a model codes its factors as the whole scope does."""
        return not any(self._is_factor) or self._coded(model) == [self._codings[term] for term in model]

    def columns(self, model: Sequence[Term]) -> Array | None:
        """A model's columns in the shared design; None if it codes some factor in another way."""
        if not self.shares_design(model):
            return None
        columns = sorted(column for term in model for column in self.spans[term])
        return np.array([0, *columns] if self.has_constant else columns, dtype=int)

    def fit(self, model: Sequence[Term], near: Submodel | None = None) -> Submodel:
        """A model's least loss and rank, starting from a model like it."""
        try:
            columns = self.columns(model)
            fitted = self._recoded(model) if columns is None else self.submodels.fit(columns, near)
        except ConvergenceError as error:
            raise ConvergenceError(f"The search could not fit {self.terms.text(model)}. {error}") from None
        self.n_fitted += 1
        self.n_separated += fitted.separated
        return fitted

    def whole_fit(self) -> Submodel | None:
        """The fit of all the terms, if that is the likelihood's own."""
        if self.likelihood.training is not self.scope:
            return None
        return Submodel.of(self.likelihood.minimum, np.arange(len(self.scope.design.centre)))

    def _recoded(self, model: Sequence[Term]) -> Submodel:
        """A model that needs a design of its own. It is of no use as a start for others."""
        with sub_fits():
            refit = regression_of(self.recipe.with_formula(self.terms_of(model)).fit(self.source), "A search")
        return Submodel(np.arange(0), refit.likelihood.value, refit.likelihood.rank, None, refit.estimates.is_limit)

    def terms_of(self, model: Sequence[Term]) -> Terms:
        """A model as the terms of a formula of its own."""
        used = {old: new for new, old in enumerate(sorted({v for term in model for v in term}))}
        variables = tuple(self.terms.variables[v] for v in used)
        return replace(self.terms, variables=variables, terms=tuple(tuple(used[v] for v in t) for t in model))

    def df_resid(self, rank: Any) -> Any:
        """The residual degrees of freedom of a model of that rank."""
        return self.likelihood.df_resid + self.likelihood.rank - rank

    def criterion(self, value: float, rank: int, name: str) -> float:
        """The AIC or BIC. Perfect fits tie on the likelihood; one that leaves no row for the dispersion has none."""
        if self.perfect_value and self.df_resid(rank) <= 0:
            return np.inf
        return self.likelihood.criterion_at(max(value, self.perfect_value), rank, name)

    def separation_count(self) -> list[Part]:
        """What a report says of the fits that were limits."""
        if not self.n_separated:
            return []
        share = f"{self.n_separated:,} of the {counted(self.n_fitted, 'model')} fitted"
        return [f"{share} had separation, and used the likelihood's limit."]

    def chosen(self, model: Sequence[Term], selection: Any, story: Sequence[Part], steps: Any = None) -> Any:
        """The finished fit of a model, whose report tells how it was chosen and whose recipe chooses again."""
        recipe = replace(self.recipe.with_formula(self.terms_of(model)), selection=selection)
        if self.n_separated:
            with sub_fits():
                fit = recipe.fit(self.source)
        else:
            fit = recipe.fit(self.source)
        chosen = regression_of(fit, "A search")
        chosen.choice = Choice([*story, *self.separation_count()], steps)
        if chosen.estimates.is_limit and not in_sub_fit.get():
            warn(f"The search chose {fit.formula}. {chosen.likelihood.separation_note()}", SeparationWarning)
        return fit

    def scope_options(self) -> Mapping[str, Any]:
        """The ``ref`` and ``env`` of the whole scope. The chosen fit's recipe keeps only what its own terms need."""
        recipe = self.recipe.with_formula(self.terms)
        return {"ref": recipe.options.get("ref"), "env": recipe.names_in_use}
