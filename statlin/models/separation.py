"""What a fit says and does when its coefficients run off to infinity."""

import numpy as np

from statlin.core.model import in_sub_fit
from statlin.design.training import Training
from statlin.errors import SeparationError, SeparationWarning, agreeing, counted, warn
from statlin.numerics.optimisation.minimum import Minimum, estimate
from statlin.numerics.optimisation.objective import Objective


def describe_separation(found: Minimum, sample: Training, remedies: str) -> str:
    """What runs off, which rows or classes stand apart, and what to do; nothing if the estimate is finite."""
    if found.limit is None:
        return ""
    response, lost = sample.design.response, found.separated()
    apart = found.limit.rows_apart
    subject = agreeing(sample.design.layout.index[lost], "has", "have", 12)
    words, advice = [f"Quasi-complete separation: {subject} no finite estimate."], "Merge rare levels"
    if len(apart) > 1:
        sizes = sample.blocks().reduce(lambda block: np.bincount(block.y, minlength=len(apart)))
        alone = [name for name, n, size in zip(response.coded_classes, apart, sizes) if n == size]
        if alone:
            subject = agreeing(alone, "stands", "stand", quote=True)
            words.append(f"The class{'es' * (len(alone) > 1)} {subject} apart from the others.")
            advice = "Choose another base= to compare the other classes" if apart[0] == sizes[0] else "Fit the others"
    words += [f"The fit is perfect on {counted(apart.sum(), 'row')}."] * bool(apart.sum())
    return " ".join([*words, f"These numbers are the likelihood's limit. {advice}, or use {remedies}."])


def announce_separation(found: Minimum, sample: Training, remedies: str, fatal: bool = False) -> None:
    """Raise under complete separation and warn under the other kind, unless this fit is one of many."""
    if found.limit is None or in_sub_fit.get():
        return
    if not (found.limit.complete or fatal):
        warn(describe_separation(found, sample, remedies), SeparationWarning)
        return
    kind = "Complete" if found.limit.complete else "Quasi-complete"
    subject = agreeing(_culprits(found, sample), "predicts", "together predict", 12)
    raise SeparationError(
        f"{kind} separation: {subject} {sample.design.response.name} "
        f"perfectly{'' if found.limit.complete else ' in some rows'}, so no finite estimate exists. "
        f"Check that no predictor gives the outcome away, or use {remedies}."
    )


def _culprits(found: Minimum, sample: Training) -> list[str]:
    """A few of the likeliest terms, if they separate on their own, or else all of them."""
    design, limit = sample.design, found.limit
    assert limit is not None
    pull = np.abs(limit.direction * np.sqrt(found.metric.diagonal()).reshape(limit.direction.shape)).max(axis=0)
    order = np.argsort([-pull[span].max() for span in design.layout.spans])
    for terms in (order[:1], order[1:2], order[2:3], order[:2], order[:3]):
        if 0 < len(terms) < len(order) and limit.complete and not sample.source.remote:
            columns = np.sort([0] * design.layout.intercept + [c for t in terms for c in design.layout.spans[t]])
            alone = estimate(Objective(sample.blocks(), found.loss), columns).limit
            if alone is not None and alone.complete:
                return [design.terms.labels[t] for t in terms]
    return [design.terms.labels[t] for t in order] or ["the intercept"]
