"""How a fit was made, so that it can be made again on other rows or with other options."""

import contextlib
import contextvars
import copy
import functools
import inspect
import numbers
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, cast, get_args

import numpy as np
import pandas as pd

from statlin.core.model import model_of
from statlin.errors import KeywordError, StatlinError, listing, suggestion
from statlin.formula.parser import formula_text
from statlin.formula.syntax import names_in
from statlin.formula.terms import Terms
from statlin.numerics.threads import one_blas_thread
from statlin.records import record

FITTERS: dict[str, Callable[..., Any]] = {}  # statlin's own, by the name that a model file gives them
BY_ROW = ("freq", "weights", "sampling_weights", "cluster", "strata", "subset", "folds", "groups")

in_sub_fit = contextvars.ContextVar("in_sub_fit", default=False)


@contextlib.contextmanager
def sub_fits() -> Iterator[None]:
    """Fits made meanwhile take their limit under separation, and leave it to the caller to say so."""
    token = in_sub_fit.set(True)
    try:
        yield
    finally:
        in_sub_fit.reset(token)


@record("not_stored")
@dataclass(frozen=True)
class NotStored:
    """Stands for an option that a model file leaves out: a value for each row, or code."""


@record("fitter")
@dataclass(frozen=True)
class _FitterName:
    name: str

    @classmethod
    def __from_record__(cls, fields: Mapping[str, Any], env: Mapping[str, Any]) -> Callable[..., Any]:
        return FITTERS[fields["name"]]


@record("call")
@dataclass(frozen=True)
class Recipe:
    """A fitter with its formula and options."""

    fitter: Callable[..., Any]
    formula: str
    options: Mapping[str, Any]
    # A search that chose the formula. Folds must repeat it: (recipe, data) -> fit.
    selection: Callable[[Recipe, Any], Any] | None = None

    def fit(self, data: Any) -> Any:
        """Fit the formula as it stands."""
        for name, value in self.options.items():
            if isinstance(value, NotStored):
                raise StatlinError(f"The model file does not hold what was given as {name}=. Pass it to update again.")
        if hasattr(type(data), "__pooled_fit__"):  # several imputations
            return data.__pooled_fit__(self)
        with one_blas_thread:
            result = inspect.unwrap(self.fitter)(self.formula, data, **self.options)
        return self.attach_to(result)

    def attach_to[Result](self, result: Result) -> Result:
        """Give a new fit this recipe."""
        model_of(result).recipe = self
        return result

    def replay(self, data: Any) -> Any:
        """Do everything again, selection included."""
        return self.fit(data) if self.selection is None else self.selection(self, data)

    def changed(self, **options: Any) -> Recipe:
        """The recipe with some options replaced."""
        return replace(self, options={**self.options, **_checked(self.fitter, options, self.formula)})

    def with_formula(self, terms: Terms) -> Recipe:
        """The recipe with other terms, less the reference levels of variables that have gone."""
        options = dict(self.options)
        if options.get("ref"):
            names = {*terms.variable_labels, *(name for node in terms.variables for name in names_in(node))}
            options["ref"] = {name: level for name, level in options["ref"].items() if name in names}
        return Recipe(self.fitter, terms.text(), options)

    @property
    def names_in_use(self) -> dict[str, Any]:
        """The entries of ``env`` that the formula or the subset may name."""
        subset = self.options.get("subset")
        text = self.formula + (subset if isinstance(subset, str) else "")
        return {name: value for name, value in (self.options.get("env") or {}).items() if str(name) in text}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"options": {**self.options, "env": self.names_in_use}}

    def __record__(self) -> dict[str, Any]:
        # The design holds the constants of env=, and the user gives its functions again.
        options = {name: _stored_option(name, value) for name, value in self.options.items() if name != "env"}
        return {"fitter": _stored_option("fitter", self.fitter), "formula": self.formula, "options": options}


def _stored_option(name: str, value: Any) -> Any:
    if value is None or isinstance(value, str | numbers.Real | np.bool_):
        return value
    if callable(value):
        own_name = getattr(value, "__name__", "")
        return _FitterName(own_name) if FITTERS.get(own_name) is value else NotStored()
    if name in BY_ROW or not pd.api.types.is_list_like(value):
        return NotStored()
    if isinstance(value, Mapping | pd.Series):
        return {_stored_label(key): _stored_label(each) for key, each in value.items()}
    return [_stored_label(each) for each in value]


def _stored_label(value: Any) -> Any:
    """A level or a number. Any other level, such as a date, is matched as it prints."""
    return value if isinstance(value, str | numbers.Real | np.bool_) else str(value)


def fitter[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Make a function of ``(formula, data, **options)`` check its keywords and give its fit a recipe."""

    @functools.wraps(function)
    def public(formula: str, data: Any, *extra: Any, **options: Any) -> Result:
        if extra:
            raise KeywordError(f"{function.__name__} takes a formula and data, and then keywords only.")
        formula = formula_text(formula)
        return Recipe(public, formula, _checked(public, options, formula)).fit(data)

    if function.__module__.startswith("statlin."):
        FITTERS[function.__name__] = public
    return cast(Callable[Arguments, Result], public)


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


def _checked(function: Callable[..., Any], options: Mapping[str, Any], formula: str) -> dict[str, Any]:
    """Options that are known, copied so that later edits do not reach the recipe."""
    known = keywords_of(function)
    if known is not None and (unknown := sorted(options.keys() - known)):
        name = unknown[0]
        hint = " For counts of rows, use freq=." if name.endswith("weights") else suggestion(name, known)
        raise KeywordError(f"{function.__name__} has no keyword {name!r}.{hint} It takes {listing(sorted(known), 20)}.")
    copies = _copied(options)
    if isinstance(options.get("env"), Mapping) and isinstance(formula, str):
        copies["env"] = {**options["env"], **_copied(Recipe(function, formula, options).names_in_use)}
    return copies


def _copied(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: copy.copy(value) if pd.api.types.is_list_like(value) else value for name, value in values.items()}
