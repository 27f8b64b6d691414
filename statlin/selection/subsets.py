"""The result of a best-subset search."""

import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from statlin.core.model import Model, data_facts, model_of
from statlin.core.recipe import Recipe, keywords_of
from statlin.data.frames import Frame
from statlin.errors import StatlinError, check_choice, check_number, counted
from statlin.numerics.subsets.search import Subset
from statlin.reports import Figure, Part, Report, Reportable, Table, Text, format_cell
from statlin.resampling.held_out import RULES, CvCurve
from statlin.selection.candidates import CRITERIA, Candidates
from statlin.selection.choice_of_size import cross_validate_sizes
from statlin.selection.criteria import TITLES, Criteria

WIDTH = 100  # of the printed table


class Winners(NamedTuple):
    """What a search found."""

    models: Candidates
    criteria: Criteria
    by_size: Sequence[Subset]
    by_criterion: Mapping[str, Subset]
    tried: int


@dataclass(frozen=True, eq=False, repr=False)
class Subsets(Reportable):
    """The result of `best_subset`.

    Attributes
    ----------
    table : DataFrame
        For each ``size`` from 0, the model of that many terms with the least deviance: its ``terms`` (a tuple),
        their ``df``, and its ``deviance``, ``aic`` and ``bic``. Least squares also has ``cp`` and ``adj_r2``.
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
    _winners: Winners
    _search: Callable[..., Subsets]

    @property
    def family(self) -> str:
        return "binomial" if self._winners.models.scope.design.response.classes else "gaussian"

    @property
    def nobs(self) -> float:
        return self._winners.models.scope.summary.nobs

    @property
    def n_dropped(self) -> float:
        return self._winners.models.scope.summary.dropped

    @property
    def table(self) -> pd.DataFrame:
        return self._figures(self._winners.by_size).rename_axis("size")

    @property
    def winners(self) -> pd.DataFrame:
        best = self._winners.by_criterion
        table = self._figures(best.values()).set_axis(pd.Index(list(best), name="criterion"))
        table.insert(0, "size", table["terms"].map(len))
        return table

    def best(self, criterion: str = "bic", *, folds: Any = None, groups: Any = None, seed: int = 0) -> Any:
        """The best fit among all the subsets. `cross_validate` repeats the search.

        Parameters
        ----------
        criterion : {"bic", "aic", "cp", "adj_r2", "cv", "cv_1se"}
            Cp and adjusted R² are for least squares. "cv" takes the size with the least cross-validated deviance,
            and "cv_1se" the smallest size within one standard error of that.
        folds, groups, seed : optional
            For those two, as in `cv_curve`.

        Examples
        --------
        >>> round(sl.best_subset("chd ~ .", heart).best("aic").aic, 2)
        487.69
        """
        if criterion == "cp" and self.family == "gaussian" and criterion not in self._winners.by_criterion:
            raise StatlinError('Cp needs the residual variance of the model with every term, which has none. Use "cv".')
        check_choice("criterion", criterion, (*self._winners.by_criterion, *RULES))
        if criterion in self._winners.by_criterion:
            line = f"The best by {TITLES[criterion]} of all subsets {self._extent()}."
            return self._fit(self._winners.by_criterion[criterion], self._again(criterion=criterion), line)
        curve = self._curve(folds, groups, seed)
        size = int(curve.grid[curve.position(criterion)])
        measure = "squared error" if self.family == "gaussian" else "deviance"
        story = curve.story(criterion, f"Among the best subsets {self._extent()}, size {size}", "smallest", measure)
        again = self._again(criterion=criterion, folds=folds, groups=groups, seed=seed)
        return self._fit(self._winners.by_size[size], again, *story)

    def at(self, size: int) -> Any:
        """The fit in one row of the table. `cross_validate` repeats the search for that size.

        Examples
        --------
        >>> sl.best_subset("chd ~ .", heart).at(2).formula
        'chd ~ famhist + age'
        """
        terms, by_size = self._winners.models.terms, self._winners.by_size
        check_number("size", size, int(not terms.intercept), len(by_size) - 1, whole=True)
        story = f"The least deviance with {size:g} of the {counted(len(terms.terms), 'term')} offered."
        return self._fit(by_size[int(size)], self._again(max_size=int(size)), story)

    def cv_curve(self, folds: Any = None, *, groups: Any = None, seed: int = 0) -> pd.DataFrame:
        """For each size, the ``cv_deviance`` per held-out case and its ``se``. Each fold makes its own search.

        For least squares that deviance is the mean squared error.

        Parameters
        ----------
        folds, groups, seed : optional
            As in `cross_validate`. By default ten folds.

        Examples
        --------
        >>> list(sl.best_subset("sbp ~ age + ldl + obesity", heart).cv_curve(5))
        ['cv_deviance', 'se']
        """
        curve = self._curve(folds, groups, seed)
        return pd.DataFrame({"cv_deviance": curve.mean, "se": curve.se}, pd.Index(curve.grid, name="size"))

    def _curve(self, folds: Any, groups: Any, seed: int) -> CvCurve:
        models = self._winners.models
        sizes = range(int(not models.terms.intercept), len(self._winners.by_size))

        def search(train: Frame) -> tuple[Candidates, list[Model]]:
            subsets = self._again().subsets(models.recipe, train)
            return subsets._winners.models, [model_of(subsets.at(size)) for size in sizes]

        return cross_validate_sizes(models, sizes, search, folds, groups, seed)

    def _again(self, max_size: int | None = None, **choice: Any) -> _SearchAgain:
        models = self._winners.models
        max_size = len(self._winners.by_size) - 1 if max_size is None else max_size
        options = {"family": self.family, "max_size": max_size, **models.scope_options()}
        return _SearchAgain(self._search, models.terms.text(), options, choice)

    def _fit(self, subset: Subset, again: _SearchAgain, *story: Part) -> Any:
        models = self._winners.models
        return models.chosen([models.terms.terms[t] for t in subset.terms], again, story)

    def _figures(self, subsets: Iterable[Subset]) -> pd.DataFrame:
        terms, criteria = self._winners.models.terms, self._winners.criteria
        names = (*CRITERIA, "cp", "adj_r2") if self.family == "gaussian" else CRITERIA
        rows = [
            (
                tuple(terms.labels[t] for t in subset.terms),
                subset.rank - terms.intercept,
                criteria.deviance(subset.value),
                *(criteria.figure(name, subset.value, subset.rank) for name in names),
            )
            for subset in subsets
        ]
        return pd.DataFrame(rows, columns=["terms", "df", "deviance", *names])

    def _extent(self) -> str:
        size = len(self._winners.by_size) - 1
        terms = len(self._winners.models.terms.terms)
        limit = f"up to {size:,} of " if size < terms else ""
        return f"of {limit}the {counted(terms, 'term')} offered"

    def _report(self) -> Report:
        models = self._winners.models
        design, response = models.scope.design, models.scope.design.response
        kind = f"Logistic regression of {response.event_words}" if response.classes else ""
        parts: list[Part] = [
            f"{kind or f'Linear regression of {response.name}'}, in {counted(self.nobs, 'row')}. "
            f"Exact over the subsets {self._extent()}, from {counted(self._winners.tried, 'model')} tried.",
            *data_facts(design, models.scope.summary),
            _printed(self.table.dropna(axis=1, how="all")),
            *(
                Text("Best by {} ({}): {}", TITLES[name], _cell(name, row[name]), _joined(row["terms"]))
                for name, row in self.winners.iterrows()
            ),
            *models.separation_count(),
        ]
        if design.roles.is_survey:
            parts.append('These criteria take the weighted rows for a simple random sample. best("cv") does not.')
        return Report(f"Best subsets: {textwrap.shorten(self.formula, 400, placeholder=' ...')}", parts)


def _joined(terms: Sequence[str]) -> str:
    return " + ".join(terms) or "(none)"


def _cell(name: str, value: float) -> Any:
    return value if name == "adj_r2" else Figure(value)


def _printed(table: pd.DataFrame) -> Table:
    """The table within `WIDTH` columns. If whole lists of terms would not fit, it shows how each differs."""
    names = list(table.columns[2:])
    header = ["df", *(TITLES[name] for name in names)]
    figures = [[df, *map(_cell, names, values)] for df, *values in table.iloc[:, 1:].itertuples(index=False)]
    widths = [max(len(format_cell(cell)) for cell in column) + 2 for column in zip(header, *figures)]
    room = max(WIDTH - len("Size  ") - sum(widths), 20)
    title = "Terms"
    descriptions = [_joined(terms) for terms in table["terms"]]
    if max(map(len, descriptions)) > room:
        title, descriptions = "Change from the size before", ["(no terms)"]
        for before, after in zip(table["terms"], table["terms"][1:]):
            added = [f"+\0{term}" for term in after if term not in before]
            dropped = [f"-\0{term}" for term in before if term not in after]
            descriptions.append(" ".join(change.replace(" ", "\0") for change in added + dropped))
    rows = []
    for size, (description, cells) in enumerate(zip(descriptions, figures)):
        first, *rest = (line.replace("\0", " ") for line in textwrap.wrap(description, room, break_on_hyphens=False))
        rows.append([size, first, *cells])
        rows += [[None, line, *[None] * len(cells)] for line in rest]
    return Table(["Size", title, *header], rows, labels=2)


@dataclass(frozen=True)
class _SearchAgain:
    """The same search on other rows."""

    search: Callable[..., Subsets]
    formula: str
    options: Mapping[str, Any]
    choice: Mapping[str, Any]  # the arguments of `Subsets.best`; none for the model of max_size terms

    def subsets(self, recipe: Recipe, data: Any) -> Subsets:
        """The search, with those of a fit's options that it takes."""
        known = keywords_of(self.search) or frozenset()
        options = {name: value for name, value in recipe.options.items() if name in known}
        return self.search(self.formula, data, **{**options, **self.options})

    def __call__(self, recipe: Recipe, data: Any) -> Any:
        subsets = self.subsets(recipe, data)
        fit = subsets.best(**self.choice) if self.choice else subsets.at(self.options["max_size"])
        added = {name: recipe.options[name] for name in recipe.options.keys() - (keywords_of(self.search) or ())}
        return fit.update(**added) if added else fit
