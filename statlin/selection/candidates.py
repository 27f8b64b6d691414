"""What searches over terms share: one design on one set of rows, and the way from a choice to a fit."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from statlin.core.model import Choice, Recipe, in_sub_fit, sub_fits
from statlin.data.frames import Source
from statlin.design.layout import MOST_COLUMNS
from statlin.design.prepare import WeightedOptions, prepare
from statlin.design.response import ResponseKind
from statlin.design.training import Training
from statlin.errors import ConvergenceError, SeparationWarning, counted, warn
from statlin.formula.terms import Term, Terms, full_codings
from statlin.inference.likelihood import Likelihood
from statlin.numerics.blocks.block import Array
from statlin.numerics.blocks.coordinates import ROUNDING
from statlin.numerics.optimisation.minimum import estimate
from statlin.numerics.optimisation.objective import Objective
from statlin.numerics.optimisation.submodels import Submodel, Submodels
from statlin.reports import Part

CRITERIA = ("aic", "bic")
TIE = 1e-7  # criteria closer than this are equal
_DATA_OPTIONS = {*WeightedOptions.__optional_keys__, "event", "base"}


def split_options(recipe: Recipe) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options that a repeated search uses, and those that only the fit it chooses can have."""
    late = {name: recipe.options[name] for name in recipe.options.keys() & {"cov", "cluster", "method", "solver"}}
    return {name: value for name, value in recipe.options.items() if name not in late}, late


def prepare_scope(formula: str, data: Any, want: ResponseKind, options: Mapping[str, Any]) -> Training:
    """The sample of all the terms on offer, which may be more than one model could take."""
    return prepare(
        formula, data, want, most_columns=MOST_COLUMNS, **{k: options[k] for k in options.keys() & _DATA_OPTIONS}
    )


class Candidates:
    """The models that can be made of a sample's terms. A model is a sequence of terms, in R's order.

    ``reference`` is any fit to the same rows. It lends its family and its likelihood, and ``recipe`` its options.
    """

    def __init__(self, sample: Training, reference: Likelihood, recipe: Recipe) -> None:
        self.sample, self.reference, self.recipe, self.terms = sample, reference, recipe, sample.design.terms
        self.spans = dict(zip(self.terms.terms, sample.design.layout.spans))
        self.labels = dict(zip(self.terms.terms, self.terms.labels))
        self.fitted = self.separated = 0
        self._is_factor = [levels is not None for levels in sample.design.levels]
        self._codings = dict(zip(self.terms.terms, self._coded(self.terms.terms)))

    @property
    def source(self) -> Source:
        """The data, fixed to the rows that all the models share."""
        return self.sample.source.requiring(self.terms.variables)

    @cached_property
    def submodels(self) -> Submodels:
        return Submodels(Objective(self.sample.blocks(), self.reference.family))

    def __getstate__(self) -> dict[str, Any]:
        kept = {name: value for name, value in vars(self).items() if name != "submodels"}
        return kept | {"recipe": self.recipe.with_formula(self.terms)}

    def _coded(self, model: Sequence[Term]) -> list[tuple[bool, ...]]:
        return full_codings(model, self._is_factor, self.terms.intercept)

    def columns(self, model: Sequence[Term]) -> Array | None:
        """A model's columns in the shared design; None if it codes some factor in another way."""
        if any(self._is_factor) and self._coded(model) != [self._codings[term] for term in model]:
            return None
        return np.array([0] * self.terms.intercept + sorted(j for term in model for j in self.spans[term]), int)

    def fit(self, model: Sequence[Term], near: Submodel | None = None) -> Submodel:
        """A model's least loss and rank, starting from a model like it."""
        try:
            columns = self.columns(model)
            found = self._recoded(model) if columns is None else self.submodels.fit(columns, near)
        except ConvergenceError as error:
            raise ConvergenceError(f"The search met {self.terms.text(model)}. {error}") from None
        self.fitted, self.separated = self.fitted + 1, self.separated + found.separated
        return found

    def _recoded(self, model: Sequence[Term]) -> Submodel:
        recipe = self.recipe.with_formula(self.terms_of(model))
        sample = prepare_scope(recipe.formula, self.source, self.sample.design.response.kind, recipe.options)
        found = estimate(Objective(sample.blocks(), self.reference.family))
        return Submodel(np.arange(0), found.value, found.rank, None, found.limit is not None)

    def terms_of(self, model: Sequence[Term]) -> Terms:
        """A model as the terms of a formula of its own."""
        used = {old: new for new, old in enumerate(sorted({v for term in model for v in term}))}
        variables = tuple(self.terms.variables[v] for v in used)
        return replace(self.terms, variables=variables, terms=tuple(tuple(used[v] for v in t) for t in model))

    @cached_property
    def perfect(self) -> float:
        """The loss below which a fit is perfect but for rounding, where that makes the likelihood infinite."""
        if not self.reference.family.has_dispersion:
            return 0.0
        if self.reference.family.name == "gamma":
            return ROUNDING * self.sample.summary.total_weight
        return ROUNDING**2 * self.submodels.objective.blocks.reduce(lambda block: block.weighted(block.y**2).sum()) / 2

    def criterion(self, value: float, rank: int, name: str) -> float:
        """The AIC or BIC. Perfect fits tie on the likelihood; one that leaves no row for the dispersion has none."""
        if self.reference.family.has_dispersion and rank >= self.reference.nobs:
            return np.inf
        return self.reference.criterion_at(max(value, self.perfect), rank, name)

    def separation_count(self) -> list[Part]:
        """What a report says of the fits that were limits."""
        share = f"{self.separated:,} of the {counted(self.fitted, 'model')} fitted"
        return [f"{share} had separation, and used the likelihood's limit."] * bool(self.separated)

    def chosen(self, model: Sequence[Term], selection: Any, story: Sequence[Part], steps: Any = None) -> Any:
        """The finished fit of a model, whose report tells how it was chosen and whose recipe chooses again."""
        recipe = replace(self.recipe.with_formula(self.terms_of(model)), selection=selection)
        with sub_fits() if self.reference.family.separable else contextlib.nullcontext():
            fit = recipe.fit(self.source)
        object.__setattr__(fit, "choice", Choice([*story, *self.separation_count()], steps))
        if fit.is_limit and not in_sub_fit.get():
            warn(f"The search chose {fit.formula}. {fit.separation_note()}", SeparationWarning)
        return fit

    def names(self) -> dict[str, Any]:
        """The ``ref`` and ``env`` of the whole scope. The chosen fit's recipe keeps only what its own terms need."""
        options = self.recipe.with_formula(self.terms).__getstate__()["options"]
        return {"ref": options.get("ref"), "env": options["env"]}
