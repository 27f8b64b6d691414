"""Refits to bootstrap samples, and intervals for the coefficients from them."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statlin.core.model import Model, model_of
from statlin.design.binding import sharing
from statlin.errors import StatlinError, check_level, counted
from statlin.inference.large_factor import factor_name
from statlin.numerics.blocks.block import Array
from statlin.progress import progress
from statlin.reports import Coefficient, Limits, Percent, Report, Reportable, StandardError, Table
from statlin.resampling.driver import Failure, Resampler, attempt
from statlin.resampling.resamples import bootstrap_counts
from statlin.resampling.shared_design import batch_size, quick_refits

HUGE = 1e300  # stands for infinity in a quantile
MOST_SHOWN = 200


class Refit(NamedTuple):
    """The fit to one bootstrap sample."""

    counts: Array  # of each entry
    fit: Any


class Refits:
    """A fit made again on each bootstrap sample, selection and all. It counts those that separate or fail."""

    def __init__(self, fit: Any, resamples: Any, groups: Any, seed: int) -> None:
        self.fit, self.model = fit, model_of(fit)
        self.resampler = Resampler(self.model.training, groups)
        self.size, self.counts = bootstrap_counts(self.resampler.entries, resamples, seed, len(self.resampler.frame))
        self.failures: list[str] = []
        self.separated = 0

    def each(self, label: str) -> Iterator[Refit]:
        """The refits that succeed."""
        with progress(None, self.size, label) as bar:
            while batch := list(itertools.islice(self.counts, batch_size(self.resampler))):
                for counts, quick in zip(batch, quick_refits(self.model, self.resampler, batch)):
                    fit = self._from_scratch(counts) if quick is None else type(self.fit)(quick)
                    bar.update()
                    if isinstance(fit, Failure):
                        self.failures.append(fit.reason)
                    else:
                        self.separated += model_of(fit).estimates.is_limit
                        yield Refit(counts, fit)
        if self.size - len(self.failures) < min(2, self.size):
            raise StatlinError(f"Too few resamples could be fitted. {self.failures[0]}")

    def _from_scratch(self, counts: Array) -> Any:
        frame = self.resampler.bootstrap_frame(counts)
        return attempt(lambda: self.model.recipe.replay(frame), "a resample")

    def notes(self) -> list[str]:
        """What a report says of the resamples."""
        entries = self.resampler.entries
        units = "cases" if entries.clusters is None else "whole groups"
        within = "" if entries.strata is None else " within strata"
        notes = [f"{counted(self.size, 'bootstrap sample')} of {units}{within}."]
        if self.model.recipe.selection is not None:
            notes.append("The terms were chosen again in each.")
        if self.separated:
            notes.append(f"{self.separated:,} had separation, and used the likelihood's limit.")
        if self.failures:
            notes.append(f"{len(self.failures):,} could not be fitted, and were left out. {self.failures[0]}")
        return notes


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Reportable):
    """The coefficients of a fit, over bootstrap samples.

    Attributes
    ----------
    table : DataFrame
        For each coefficient its ``estimate``, ``se``, and the percentile interval from ``lower`` to ``upper``.
    draws : DataFrame
        The coefficients of each resample: 0 where a term was not chosen, and NaN where a level was not drawn.
    selected : Series
        For each term, the share of the resamples in which it has a coefficient other than 0.
    n_separated, n_failed : int

    Examples
    --------
    >>> sl.bootstrap(sl.step(sl.logit("chd ~ age + alcohol", heart)), 20).selected["age"].item()
    1.0
    """

    _title: str
    _notes: Sequence[str]
    _estimates: pd.Series
    _draws: pd.DataFrame
    _selected: pd.Series
    _level: float
    n_separated: int
    n_failed: int

    @property
    def draws(self) -> pd.DataFrame:
        return self._draws.copy()

    @property
    def selected(self) -> pd.Series:
        return self._selected.copy()

    @property
    def table(self) -> pd.DataFrame:
        tail, finite = (1 - self._level) / 2, self._draws.clip(-HUGE, HUGE)
        ends = np.array([_quantiles(draws.dropna().to_numpy(), [tail, 1 - tail]) for _, draws in finite.items()])
        lower, upper = np.where(np.abs(ends) > HUGE / 1e100, np.copysign(np.inf, ends), ends).T
        is_infinite = np.isinf(self._draws)
        se = self._draws.mask(is_infinite).std().mask(is_infinite.any(), np.inf)
        return pd.DataFrame({"estimate": self._estimates, "se": se, "lower": lower, "upper": upper})

    def _report(self) -> Report:
        rows = [
            [": ".join(map(str, name)) if isinstance(name, tuple) else name]
            + [Coefficient(estimate, se), StandardError(estimate, se), Limits(estimate, lower, upper)]
            for name, estimate, se, lower, upper in self.table.head(MOST_SHOWN).itertuples()
        ]
        caption = f"The first {MOST_SHOWN} of {len(self._estimates):,}" if len(self._estimates) > MOST_SHOWN else ""
        tables = [Table(["", "Coefficient", "Std. Error", f"{100 * self._level:g}% CI"], rows, caption)]
        if (self._selected < 1).any():
            shares = self._selected.to_frame("Selected")
            tables.append(Table.of(shares, kinds={"Selected": Percent}, most=(MOST_SHOWN, 1)))
        return Report(self._title, [*self._notes, *tables])


def _quantiles(draws: Array, shares: list[float]) -> Array:
    """The (R + 1)p-th of R draws, as in R's boot."""
    return np.quantile(draws, shares, method="weibull") if len(draws) else np.full(len(shares), np.nan)


def bootstrap(fit: Any, resamples: Any = 1000, *, seed: int = 0, groups: Any = None, level: float = 0.95) -> Bootstrap:
    """Percentile intervals for the coefficients, and how often each term is selected.

    Selection and the choice of ``lam`` are made again in each resample. Knots and centres stay those of the fit,
    so that a coefficient means the same in all.

    Parameters
    ----------
    fit : model
        Any that has ``coef``.
    resamples : int or array
        How many; or the positions of the rows, with one resample in each row of the array.
    seed : int
    groups : str, array-like or False, optional
        Rows that are drawn together. By default the fit's clusters, random effects or matched sets.
        A survey's clusters are drawn within their strata.
    level : float

    Examples
    --------
    >>> sl.bootstrap(sl.logit("chd ~ age", heart), 200).table.loc["age", ["lower", "upper"]].round(2).tolist()
    [0.05, 0.08]
    """
    check_level(level)
    model = model_of(fit)
    if not hasattr(fit, "coef"):
        raise StatlinError(f"This model ({model.name}) has no coefficients to bootstrap. See sl.validate.")
    estimates = _coefficients(fit, model)
    refits = Refits(fit, resamples, groups, seed)
    draws = []
    chosen = []
    term_of = _terms_of_columns(model)
    with sharing(model.design.reader.learned):
        for _, refit in refits.each("Bootstrapping"):
            refit_model = model_of(refit)
            if refit_model.design is not model.design and (lack := _lacks_reference(refit_model, model)):
                refits.failures.append(f"One has no case of {lack!r}, against which coefficients are measured.")
                continue
            term_of |= _terms_of_columns(refit_model)
            draws.append(_coefficients(refit, model))
            chosen.append(refit_model.design.terms.labels)
    table = pd.DataFrame(draws).reset_index(drop=True)
    table = table.reindex(columns=estimates.index.append(table.columns).unique())
    terms = np.array([term_of.get(name, "") for name in table.columns.get_level_values(-1)], dtype=object)
    is_left_out = np.array([(terms != "") & ~pd.Index(terms).isin(labels) for labels in chosen])
    table = table.mask(is_left_out, 0.0)
    selected = (table.fillna(0) != 0).T.groupby(terms, sort=False).any().mean(axis=1).drop("", errors="ignore")
    return Bootstrap(
        _title=model.title("Bootstrap"),
        _notes=refits.notes(),
        _estimates=estimates.reindex(table.columns, fill_value=0.0),
        _draws=table,
        _selected=selected.rename("selected"),
        _level=level,
        n_separated=refits.separated,
        n_failed=len(refits.failures),
    )


def _coefficients(fit: Any, whole: Model) -> pd.Series:
    """One Series: by class and then by name, if there is a column for each class.

    The levels of a large factor are left out, and so is the intercept, which stands for one of them.
    """
    if isinstance(coef := fit.coef, pd.DataFrame):
        return coef.unstack()
    if whole.design.layout.large_term is None:
        return coef
    design, factor = model_of(fit).design, factor_name(whole.design)
    return coef.iloc[
        [j for label, span in zip(design.terms.labels, design.layout.spans) if label != factor for j in span]
    ]


def _terms_of_columns(model: Model) -> dict[str, str]:
    names, spans = model.design.layout.names, model.design.layout.spans
    return {names[j]: label for label, span in zip(model.design.terms.labels, spans) for j in span}


def _lacks_reference(refit: Model, whole: Model) -> Any:
    """A class or a reference level of the whole fit that a resample lacks, if there is one."""
    for label in whole.design.response.classes:
        if label not in refit.design.response.classes:
            return label
    in_refit = dict(zip(refit.design.terms.variables, refit.design.levels))
    if whole.design.layout.large_term is not None:
        (large,) = whole.design.terms.terms[whole.design.layout.large_term]
        in_refit.pop(whole.design.terms.variables[large], None)
    for variable, levels in zip(whole.design.terms.variables, whole.design.levels):
        if levels and (in_refit.get(variable) or levels)[0] != levels[0]:
            return levels[0]
    return None
