"""A model as expressions, from which its equation and its SQL are both made."""

from typing import Any, NamedTuple

from statlin.core.model import Model
from statlin.core.outcomes import written_event_score
from statlin.core.writer import Writer
from statlin.design.explicit import Explicit
from statlin.errors import StatlinError
from statlin.formula.syntax import Name, Node

MOST_COEFFICIENTS = 20_000


class Written(NamedTuple):
    """The writer holds the steps and the conditions."""

    writer: Writer
    results: dict[Any, Node]  # by class; or with the one key None, the event's probability, the mean or the score


def write(model: Model, digits: int | None = None) -> Written:
    """Ask a model's estimates for their expressions."""
    design = model.design
    estimates = model.estimates
    classes = model.design.response.coded_classes
    if len(design.centre) * max(len(classes) - 1, 1) > MOST_COEFFICIENTS:
        raise StatlinError(f"A model with over {MOST_COEFFICIENTS:,} coefficients is not written out. Use save().")
    writer = Writer(design, estimates.coordinates, Explicit(design.reader, _column_levels(model)), digits)
    results = estimates.written(writer)
    if len(classes) > 2:
        by_class = dict(zip(classes, results))
        return Written(writer, {label: by_class[label] for label in design.response.classes})
    if len(results) == 2 and not estimates.outcome.has_probabilities:
        return Written(writer, {None: written_event_score(results)})
    return Written(writer, {None: results[-1]})


def _column_levels(model: Model) -> dict[str, Any]:
    """The levels of each column that is a factor inside a call. The design has those of the others."""
    design = model.design
    inside = design.reader.columns_in(*(node for node in design.terms.nodes[:-1] if not isinstance(node, Name)))
    return {str(name): each.levels for name, each in model.describe(inside).items() if each.is_factor}
