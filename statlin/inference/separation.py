"""What a fit says and does when its coefficients run off to infinity."""

import numpy as np

from statlin.core.estimates import LinearEstimates
from statlin.core.recipe import in_sub_fit
from statlin.design.training import Training
from statlin.errors import SeparationError, SeparationWarning, agreeing, counted, warn
from statlin.inference.large_factor import alike_note
from statlin.numerics.estimate import estimate
from statlin.numerics.optimisation.minimum import Minimum
from statlin.numerics.optimisation.objective import Objective


def describe_separation(estimates: LinearEstimates, minimum: Minimum, training: Training, remedies: str) -> str:
    """What runs off, which rows or classes stand apart, and what to do; nothing if the estimate is finite."""
    if minimum.limit is None:
        return ""
    design, perfect = training.design, minimum.limit.rows_apart
    separated = estimates.separated
    opening = ""
    if design.layout.large_factor is not None:
        opening = alike_note(design, minimum.limit)
        if not separated[design.layout.listed_columns[design.layout.intercept :]].any():
            return opening
        separated[design.layout.large_factor.start : design.layout.large_factor.stop] = False
    first = 0 if estimates.outcome.has_intercept else 1
    subject = agreeing(design.layout.index[first:][separated[first:]], "has", "have", 12)
    sentences = [f"{opening} Also," if opening else "Quasi-complete separation:", f"{subject} no finite estimate."]
    advice = "Merge rare levels"
    if len(perfect) > 1:
        sizes = training.blocks().reduce(lambda block: np.count_nonzero(design.response.shares(block.y), axis=1))
        alone = [name for name, n, size in zip(design.response.coded_classes, perfect, sizes) if n == size]
        if alone:
            noun = "class" if len(alone) == 1 else "classes"
            sentences.append(f"The {noun} {agreeing(alone, 'stands', 'stand', quote=True)} apart from the others.")
            advice = "Choose another base= to compare the other classes" if perfect[0] == sizes[0] else "Fit the others"
    if perfect.sum():
        sentences.append(f"The fit is perfect on {counted(perfect.sum(), 'row')}.")
    return " ".join([*sentences, f"These numbers are the likelihood's limit. {advice}, or use {remedies}."])


def announce_separation(
    estimates: LinearEstimates, minimum: Minimum, training: Training, remedies: str, fatal: bool = False
) -> None:
    """Raise under complete separation and warn under the other kind, unless this fit is one of many."""
    if minimum.limit is None or in_sub_fit.get():
        return
    if not (minimum.limit.complete or fatal):
        warn(describe_separation(estimates, minimum, training, remedies), SeparationWarning)
        return
    kind, where = ("Complete", "") if minimum.limit.complete else ("Quasi-complete", " in some rows")
    subject = agreeing(_separating_terms(minimum, training), "predicts", "together predict", 12)
    raise SeparationError(
        f"{kind} separation: {subject} {training.design.response.name} perfectly{where}, so no finite estimate "
        f"exists. Check that no predictor gives the outcome away, or use {remedies}."
    )


def _separating_terms(minimum: Minimum, training: Training) -> list[str]:
    """A few of the likeliest terms, if they separate on their own, or else all of them."""
    design, limit = training.design, minimum.limit
    assert limit is not None
    spread = np.sqrt(minimum.metric.diagonal())[: limit.direction.size].reshape(limit.direction.shape)
    movement = np.abs(limit.direction * spread).max(axis=0)[minimum.coordinates.positions]
    order = np.argsort([-movement[span].max() for span in design.layout.spans])
    intercept = [0] if design.layout.intercept else []
    for terms in (order[:1], order[1:2], order[2:3], order[:2], order[:3]):
        if 0 < len(terms) < len(order) and limit.complete and not training.source.remote:
            columns = np.sort(intercept + [c for t in terms for c in design.layout.spans[t]])
            alone = estimate(Objective(training.blocks(), minimum.loss), columns).limit
            if alone is not None and alone.complete:
                return [design.terms.labels[t] for t in terms]
    return [design.terms.labels[t] for t in order] or ["the intercept"]
