"""What every fit shares: the recipe that made it, its sample, and results with a value for each row."""

import contextlib
import contextvars
import copy
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, ParamSpec, Self, TypeVar, get_args

import numpy as np
import pandas as pd

from statlin.data.frames import Frame, Source
from statlin.data.sources import as_source
from statlin.design.rows import Rows
from statlin.design.training import Training
from statlin.errors import KeywordError, counted, listing, suggestion, warn
from statlin.formula.syntax import names_in
from statlin.formula.terms import Terms, revise
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.coordinates import Coordinates
from statlin.numerics.threads import one_blas_thread
from statlin.reports import Part, Reportable

Arguments = ParamSpec("Arguments")
M = TypeVar("M", bound="Model")

in_sub_fit = contextvars.ContextVar("in_sub_fit", default=False)


@contextlib.contextmanager
def sub_fits() -> Iterator[None]:
    """Fits made meanwhile take their limit under separation, and leave it to the caller to say so."""
    token = in_sub_fit.set(True)
    try:
        yield
    finally:
        in_sub_fit.reset(token)


@dataclass(frozen=True)
class Recipe:
    """How a fit was made, so that it can be made again on other rows or with other options."""

    fitter: Callable[..., Any]
    formula: str
    options: Mapping[str, Any]
    # A search that chose the formula. Folds must repeat it: (recipe, data) -> fit.
    selection: Callable[["Recipe", Any], Any] | None = None

    def fit(self, data: Any) -> Any:
        """Fit the formula as it stands."""
        with one_blas_thread:
            model = self.fitter.__wrapped__(self.formula, data, **self.options)  # type: ignore[attr-defined]
        return self.sign(model)

    def sign(self, model: M) -> M:
        """Give a new fit this recipe."""
        object.__setattr__(model, "recipe", self)
        return model

    def replay(self, data: Any) -> Any:
        """Do everything again, selection included."""
        return self.fit(data) if self.selection is None else self.selection(self, data)

    def changed(self, **options: Any) -> "Recipe":
        """The recipe with some options replaced."""
        return replace(self, options={**self.options, **_checked(self.fitter, options)})

    def with_formula(self, terms: Terms) -> "Recipe":
        """The recipe with other terms, less the reference levels of variables that have gone."""
        options = dict(self.options)
        if options.get("ref"):
            names = {*terms.variable_labels, *(name for node in terms.variables for name in names_in(node))}
            options["ref"] = {name: level for name, level in options["ref"].items() if name in names}
        return Recipe(self.fitter, terms.text(), options)

    def __getstate__(self) -> dict[str, Any]:
        env = {k: v for k, v in (self.options.get("env") or {}).items() if str(k) in self.formula}
        return self.__dict__ | {"options": {**self.options, "env": env}}


def fitter(function: Callable[Arguments, M]) -> Callable[Arguments, M]:
    """Make a function of ``(formula, data, **options)`` check its keywords and give its fit a recipe."""

    @functools.wraps(function)
    def public(formula: str, data: Any, *extra: Any, **options: Any) -> M:
        if extra:
            raise KeywordError(f"{function.__name__} takes a formula and data, and then keywords only.")
        return Recipe(public, formula, _checked(public, options)).fit(data)

    return public  # type: ignore[return-value]


@functools.cache
def keywords_of(function: Callable[..., Any]) -> frozenset[str] | None:
    """A fitter's keywords, those of its ``**options`` included; None if it passes any on."""
    names = set()
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY:
            names.add(name)
        elif parameter.kind is parameter.VAR_KEYWORD:
            if not get_args(parameter.annotation):
                return None
            names |= get_args(parameter.annotation)[0].__optional_keys__
    return frozenset(names)


def _checked(function: Callable[..., Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """Options that are known, copied so that later edits do not reach the recipe."""
    known = keywords_of(function)
    for name in () if known is None else options.keys() - known:
        hint = " For counts of rows, use freq=." if name == "weights" else suggestion(name, known or ())
        raise KeywordError(
            f"{function.__name__} has no keyword {name!r}.{hint} It takes {listing(sorted(known or ()), 20)}."
        )
    return {k: copy.copy(v) if pd.api.types.is_list_like(v) else v for k, v in options.items()}


class Choice(NamedTuple):
    """How a search chose a fit's terms."""

    story: Sequence[Part]
    steps: pd.DataFrame | None = None
    caution: str = "The terms were chosen on these data, so p-values are optimistic and intervals too narrow."


@dataclass(frozen=True, eq=False, repr=False)
class Model(Reportable):
    """A finished fit.

    Attributes
    ----------
    formula : str
        The formula as it was given.
    nobs, n_dropped : int
        The rows that were used, and those dropped for missing values. Both follow ``freq``.
    aliased : Index
        The redundant columns.
    """

    sample: Training
    coordinates: Coordinates
    recipe: Recipe = field(init=False)
    choice: Choice | None = field(default=None, kw_only=True)

    @property
    def formula(self) -> str:
        return self.recipe.formula

    @property
    def nobs(self) -> float:
        return self.sample.summary.nobs

    @property
    def n_dropped(self) -> float:
        return self.sample.summary.dropped

    @property
    def aliased(self) -> pd.Index:
        return self.sample.design.layout.index[self.coordinates.aliased]

    @property
    def is_limit(self) -> bool:
        """Whether separation made this fit a limit."""
        return False

    def update(self, formula: str | None = None, *, data: Any = None, **options: Any) -> Self:
        """Refit with another formula, other data or other options.

        Parameters
        ----------
        formula : str, optional
            A `.` stands for the same side of the present formula.
        data : frame, optional
            By default the data as they were when this fit was made.
        **options
            Any keyword of the fitter.

        Examples
        --------
        >>> list(sl.logit("chd ~ age + sbp", heart).update(". ~ . - sbp + ldl").coef.index)
        ['(Intercept)', 'age', 'ldl']
        """
        recipe = self.recipe
        if formula is not None:
            terms = revise(self.sample.design.terms, formula)
            for name in (name for node in terms.removed for name in names_in(node)):
                if name not in self.sample.source.names and name not in self.formula and data is None:
                    self.sample.source.position(name)
            recipe = recipe.with_formula(terms)
        elif data is not None:  # no search chose the terms on these rows
            recipe = replace(recipe, selection=None)
        fit = recipe.changed(**options).fit(self.sample if data is None else data)
        object.__setattr__(fit, "choice", self.choice if recipe.selection else None)
        return fit

    def _source(self, new: Any, *more: str) -> Source:
        """The training data, or new data of which the predictors and some more columns will be read."""
        if new is None:
            return self.sample.source
        return as_source(new).reading([*self.sample.design.predictor_columns, *more])

    def _per_row(
        self, new: Any, work: Callable[[Block], Array], label: Callable[[Array, pd.Index], Any], missing: Any = np.nan
    ) -> Any:
        """``work`` on blocks in the solver's coordinates, as a labelled object with a row for each row given."""
        return self._on_rows(
            self._source(new), new is None, work, lambda v, frame: label(v, frame.index.view()), missing
        )

    def _on_rows(
        self,
        source: Source,
        training: bool,
        work: Callable[[Block], Array],
        label: Callable[[Array, Frame], Any],
        missing: Any = np.nan,
    ) -> Any:
        design = self.sample.design

        def on_frame(frame: Frame) -> Any:
            if not training:
                rows = self._determined(design.rows(frame))
            elif self.sample.summary.rows == self.sample.summary.size and len(frame):
                rows = self.sample.rows(frame)
            else:
                rows = design.labelled(frame, design.cases(frame, lenient=True), lenient=True, idle=True)
            return label(rows.each(lambda block: work(self.coordinates.block(block)), missing), frame)

        return source.per_row(on_frame)

    def _determined(self, rows: Rows, quietly: bool = False) -> Rows:
        """New rows, less those whose prediction would rest on the coefficient of a redundant column."""
        if not len(self.coordinates.aliased) or not len(rows):
            return rows
        broken = np.concatenate(rows.reduce(lambda block: [self.coordinates.undetermined(block)]), axis=1)
        if broken.any() and not quietly:
            warn(
                f"The training data cannot determine {counted(broken.any(axis=0).sum(), 'new row')}, which get "
                f"NaN: they depend on the redundant {listing(self.aliased[broken.any(axis=1)])}."
            )
        return rows.chosen(np.flatnonzero(~broken.any(axis=0)))

    def _title(self, name: str) -> str:
        formula = " ".join(self.formula.split())
        return f"{name}: {formula if len(formula) <= 400 else formula[:400].rsplit(' ', 1)[0] + ' ...'}"

    def _facts(self, opening: str) -> list[Part]:
        """The lines under a report's title."""
        facts = self.sample.facts()
        if len(self.aliased):
            facts.append(f"Redundant, given the columns before, and left out: {listing(self.aliased, 20)}.")
        return [" ".join([opening, *facts[:1]]), *facts[1:]]
