"""A model is three values: a design, estimates, and perhaps the training rows. The fit that users hold wraps one."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statlin.core.estimates import Estimates
from statlin.data.frames import Frame, Source
from statlin.data.sources import as_source
from statlin.design.descriptions import Description, Key, describe, may_be_indicators
from statlin.design.design import Design
from statlin.design.ranges import Ranges
from statlin.design.rows import Rows
from statlin.design.summary import DataSummary
from statlin.design.training import Training
from statlin.errors import StatlinError, check_choice, counted, listing, warn
from statlin.numerics.blocks.block import Array, Block
from statlin.records import record
from statlin.reports import Part

NOT_STORED = (
    "This needs the training rows, and a model file holds none. Give new data where the method takes them, "
    "or refit with update(data=...)."
)


@record("choice")
class Choice(NamedTuple):
    """How a search chose a fit's terms."""

    story: Sequence[Part]
    steps: dict[str, Any] | None = None  # the columns of a table
    caution: str = "The terms were chosen on these data, so p-values are optimistic and intervals too narrow."


@dataclass(eq=False)
class Model[E: Estimates]:
    """What lies behind a fit."""

    name: str
    design: Design
    summary: DataSummary
    estimates: E
    optional_training: Training | None = None
    descriptions: dict[Key, Description] = field(default_factory=dict)  # filled from the training rows on demand
    choice: Choice | None = None
    recipe: Any = None  # a `Recipe`, which is attached once the model is made
    why_no_training: str = NOT_STORED

    @staticmethod
    def trained[Learned: Estimates](name: str, training: Training, estimates: Learned) -> Model[Learned]:
        """A model that has just been fitted."""
        return Model(name, training.design, training.summary, estimates, training)

    @property
    def training(self) -> Training:
        """The training rows, or an error that says why there are none."""
        if self.optional_training is None:
            raise StatlinError(self.why_no_training)
        self.optional_training.check()
        return self.optional_training

    @property
    def training_data(self) -> Source:
        """What to give a fitter, so that it fits another model to the same data."""
        return self.training.source

    @property
    def members(self) -> tuple[Any, ...]:
        """The models that have the training rows: this one, or those that were pooled into it."""
        return (self,)

    @property
    def aliased(self) -> pd.Index:
        """The names of the redundant columns."""
        return self.design.layout.index[self.estimates.coordinates.aliased]

    @property
    def calendar_dates(self) -> frozenset[str]:
        """The columns whose values are printed as dates. Durations are printed as numbers of days."""
        return self.design.dates.difference(self.summary.durations)

    def describe(self, keys: Iterable[Key]) -> dict[Key, Description]:
        """The range and typical value of some columns or variables."""
        keys = list(dict.fromkeys(keys))
        if wanted := [key for key in keys if key not in self.descriptions]:
            self.descriptions |= describe(self.training, wanted)
        return {key: self.descriptions[key] for key in keys}

    @cached_property
    def ranges(self) -> Ranges:
        """The range of each numeric predictor in the training rows."""
        columns = self.design.predictor_columns
        if not self.summary.rows:
            return Ranges({})
        if self.summary.ranges is not None:
            return self.summary.ranges
        if all(name in self.descriptions for name in columns):
            numbers = {name: each for name in columns if not (each := self.descriptions[name]).is_factor}
            return Ranges({name: (number.quantile(0), number.quantile(1)) for name, number in numbers.items()})
        return self.training.reduce(lambda frame, rows: Ranges.of(frame, columns, rows.used))

    def request_data_check(self) -> None:
        """Have the training rows checked when they are next read, since the user may have edited their arrays."""
        if self.optional_training is not None and self.optional_training.watch is not None:
            self.optional_training.watch.is_due = True

    def indicators(self, columns: Iterable[str]) -> dict[str, tuple[Any, ...]]:
        """Of some columns, the numeric ones that take two values one apart, each with those values."""
        columns = [name for name in columns if name not in self.design.dates]
        if self.optional_training is not None:
            columns = may_be_indicators(self.training, columns)
        return {str(name): each.levels for name, each in self.describe(columns).items() if each.is_indicator}

    def source(self, new: Any, *more: str) -> Source:
        """The training data, or new data of which the predictors and some more columns will be read."""
        if new is None:
            return self.training.source
        return as_source(new).reading([*self.design.predictor_columns, *more])

    def per_row(
        self,
        new: Any,
        work: Callable[[Block], Array],
        label: Callable[[Array, pd.Index], Any],
        missing: Any = np.nan,
        unseen: str = "raise",
    ) -> Any:
        """``work`` on blocks in the solver's coordinates, as a labelled object with a row for each row given."""

        def by_index(values: Array, frame: Frame) -> Any:
            return label(values, frame.index.view())

        return self.on_rows(self.source(new), new is None, work, by_index, missing, unseen)

    def on_rows(
        self,
        source: Source,
        is_training: bool,
        work: Callable[[Block], Array],
        label: Callable[[Array, Frame], Any],
        missing: Any = np.nan,
        unseen: str = "raise",
    ) -> Any:
        """`per_row`, for a label that needs the whole frame."""
        coordinates, lenient = self.estimates.coordinates, is_lenient(unseen)

        def on_frame(frame: Frame) -> Any:
            rows = self.training_rows(frame) if is_training else self.new_rows(frame, lenient)
            return label(rows.each(lambda block: work(coordinates.block(block)), missing), frame)

        return source.per_row(on_frame)

    def new_rows(self, frame: Frame, lenient: bool = False) -> Rows:
        """The rows of a frame that can be predicted."""
        return self.determined(self.estimates.scorable_rows(self.design, frame, self.design.rows(frame, lenient)))

    def training_rows(self, frame: Frame) -> Rows:
        """The complete rows of the training data or of a partition, with their responses, even if they weigh 0."""
        design = self.design
        if self.summary.rows == self.summary.size and len(frame):
            return self.estimates.scorable_rows(design, frame, self.training.rows(frame))
        cases = design.cases(frame, lenient=True)
        rows = self.estimates.scorable_rows(design, frame, design.labelled(frame, cases, lenient=True, idle=True))
        return rows if cases.weights is None else self.determined(rows, in_fold=True)

    def determined(self, rows: Rows, in_fold: bool = False) -> Rows:
        """The rows whose prediction the training data determine. Outside a fold, a warning counts the others."""
        for way in self.estimates.indeterminacies(self.design):
            if not len(rows) or (in_fold and not way.in_folds):
                continue
            lost = way.among(rows)
            if lost.any() and not in_fold:
                warn(
                    f"The training data cannot determine {counted(lost.sum(), 'new row')}, which get NaN: {way.reason}."
                )
            rows = rows.chosen(np.flatnonzero(~lost)) if lost.any() else rows
        return rows

    def undetermined(self, centred: Block) -> Array:
        """Which rows of a centred block have a prediction that the training data do not determine."""
        lost = np.zeros(len(centred), dtype=bool)
        for way in self.estimates.indeterminacies(self.design):
            lost |= way.rows(centred)
        return lost

    @property
    def equations(self) -> pd.Index | None:
        """The class of each set of coefficients; None if there is just the one set."""
        classes = self.estimates.outcome.equations(self.design.response)
        return pd.Index(classes, name="class") if classes else None

    @property
    def reported(self) -> slice:
        """The columns whose coefficients are reported."""
        return slice(None) if self.estimates.outcome.has_intercept else slice(self.design.layout.intercept, None)

    def by_coefficient(self, values: Array) -> Any:
        """A Series, or a frame with a column for each equation."""
        index, values = self.design.layout.index, values[:, self.reported]
        index = index.view() if self.estimates.outcome.has_intercept else index[self.reported]
        if (equations := self.equations) is not None:
            return pd.DataFrame(values.T, index, equations.rename(None), copy=True)
        return pd.Series(values[0].copy(), index, copy=False)

    def title(self, name: str | None = None) -> str:
        """A report's title: the model's name, or another, with the formula."""
        formula = " ".join(self.recipe.formula.split())
        if len(formula) > 400:
            formula = formula[:400].rsplit(" ", 1)[0] + " ..."
        return f"{name or self.name}: {formula}"

    def facts(self, opening: str) -> list[Part]:
        """The lines under a report's title."""
        facts = data_facts(self.design, self.summary)
        if len(self.aliased):
            also = "" if self.design.layout.large_term is None else "the large factor and "
            facts.append(f"Redundant, given {also}the columns before, and left out: {listing(self.aliased, 20)}.")
        return [" ".join([opening, *facts[:1]]), *facts[1:]]


def is_lenient(unseen: str) -> bool:
    """Whether a row that the design cannot take, as with a new level, is to get NaN rather than raise."""
    check_choice("unseen", unseen, ("raise", "nan"))
    return unseen == "nan"


def model_of(fit: Any) -> Model[Any]:
    """The model behind a fit. This is the one way in for the rest of the package."""
    model = getattr(fit, "_model", None)
    if not isinstance(model, Model):
        raise StatlinError(f"This needs a fitted model, such as sl.logit(...) returns; got a {type(fit).__name__}.")
    return model


def data_facts(design: Design, summary: DataSummary) -> list[str]:
    """What a report must say of the data: reference levels, knots, weights, and the rows that were left out."""
    roles, facts = design.roles, []
    with_reference = {part.variable for term in design.layout.parts for part in term if part.first_level == 1}
    references = [
        f"{name} = {levels[0]}"
        for v, (name, levels) in enumerate(zip(design.terms.variable_labels, design.levels))
        if levels and v in with_reference
    ]
    if references:
        noun = "level" if len(references) == 1 else "levels"
        facts.append(f"Reference {noun}: {listing(references, 20)}.")
    facts += design.learned_facts()
    if roles.subset:
        condition = "the mask given as subset=" if roles.subset == "`(subset)`" else roles.subset
        facts.append(f"Only the rows that meet {condition} are used.")
    if roles.freq:
        facts.append(f"Each of the {counted(summary.rows, 'row')} given counts {roles.freq} times.")
    if roles.weight_kind == "sampling":
        facts.append(f"Sampling weights: {roles.weights}, rescaled to a mean of 1.")
    elif roles.weights:
        facts.append(f"Prior weights: {roles.weights}.")
    if summary.dropped:
        causes = listing([f"{name} ({n:,})" for name, n in summary.missing.items()], 10)
        facts.append(f"{counted(summary.dropped, 'row')} dropped for missing values of {causes}.")
    return facts
