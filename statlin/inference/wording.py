"""What tables, plots and sentences call a model's variables and their values."""

from dataclasses import dataclass
from typing import Any

from statlin.core.model import Model
from statlin.inference.effects import Effect, value_words
from statlin.inference.scenarios import Predictor, Scenarios
from statlin.reports.labels import checked_labels


@dataclass(frozen=True)
class Wording:
    """Names as they are in the formula, unless ``labels=`` has other words for them."""

    scenarios: Scenarios
    labels: dict[str, str]

    @classmethod
    def of(cls, scenarios: Scenarios, labels: Any) -> Wording:
        """Check a user's ``labels=``."""
        design = scenarios.design
        known = [design.response.name, *design.predictor_columns]
        known += [f"{design.response.name}[{label}]" for label in design.response.classes]
        for predictor in scenarios.predictors:
            known += [predictor.name, *(f"{predictor.name}[{level}]" for level in predictor.levels or ())]
        return cls(scenarios, checked_labels(labels, known, data_columns(scenarios.model)))

    @property
    def response(self) -> str:
        """The words for the response."""
        return self.column(self.scenarios.design.response.name)

    def column(self, name: str) -> str:
        """The words for a column."""
        return self.labels.get(name, name)

    def _names(self, predictor: Predictor) -> list[str]:
        """A predictor's own name, and that of the one column whose levels or ranges it shows, as in cut(age, 3)."""
        if not predictor.variables:  # the column of an offset
            return [predictor.name]
        v = predictor.variables[0]
        columns = self.scenarios.reads[v]
        levels = self.scenarios.design.levels[v]
        if len(columns) == 1 and levels and not isinstance(levels[0], bool):
            return [predictor.name, *columns]
        return [predictor.name]

    def name(self, predictor: Predictor) -> str:
        """The words for a predictor."""
        return next((self.labels[name] for name in self._names(predictor) if name in self.labels), predictor.name)

    def value(self, predictor: Predictor, value: Any) -> str:
        """The words for one of its levels or values."""
        keys = [f"{name}[{value}]" for name in self._names(predictor)]
        plain = value_words(predictor, value, self.scenarios.model.calendar_dates)
        return next((self.labels[key] for key in keys if key in self.labels), plain)

    def coefficients(self) -> dict[str, str]:
        """The words for the coefficient of each level of a labelled factor, such as "Sex: Female"."""
        words = {}
        for predictor in self.scenarios.predictors:
            if predictor.levels and self.name(predictor) != predictor.name:
                for column, level in zip(self.scenarios.effect_columns(predictor) or (), predictor.levels[1:]):
                    if not predictor.is_indicator or self.value(predictor, level) != str(level):
                        name = self.scenarios.design.layout.names[column]
                        words[name] = f"{self.name(predictor)}: {self.value(predictor, level)}"
        return words

    def held(self, effect: Effect) -> str:
        """Where an effect's partners are held."""
        return ", ".join(f"{self.name(partner)} = {self.value(partner, value)}" for partner, value in effect.given)

    def change(self, effect: Effect) -> str:
        """A predictor with the change in it: "age (per 10)", "age (55 vs 31)"."""
        predictor, name = effect.predictor, self.name(effect.predictor)
        if effect.units is None:
            return f"{name} ({self.value(predictor, effect.high)} vs {self.value(predictor, effect.low)})"
        return name if effect.units == 1 else f"{name} (per {effect.units:,g})"

    @property
    def event(self) -> str:
        """The words for the event of two classes. A label for a response of 0 and 1 is taken to name the 1."""
        response = self.scenarios.design.response
        if response.name in self.labels and response.event == 1:
            return self.response
        return f"{self.response} = {self.labels.get(f'{response.name}[{response.event}]', response.event)}"

    def subject(self, equation: int) -> str:
        """What the coefficients of one equation are about."""
        response = self.scenarios.design.response
        plain = self.scenarios.model.estimates.outcome.subject(response, equation)
        if response.classes and plain == f"{response.name} = {response.event}":
            return self.event
        return plain.replace(response.name, self.response, 1)


def data_columns(model: Model) -> tuple[str, ...] | None:
    """All the columns of the training data; None if the model no longer knows them."""
    training = model.members[0].optional_training
    return None if training is None or training.source.pickled else training.source.names
