"""Choose the size of a best subset by the deviance of held-out rows."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from statlin.core.model import Model
from statlin.data.frames import Frame
from statlin.numerics.blocks.block import Block
from statlin.numerics.losses.loss import FAR
from statlin.resampling.driver import Resampler
from statlin.resampling.held_out import CvCurve, HeldOut, held_out, scored_folds
from statlin.selection.candidates import Candidates

# From a fold's training rows: its candidates, and the best model of each size that is wanted.
FoldSearch = Callable[[Frame], tuple[Candidates, Sequence[Model]]]


def cross_validate_sizes(
    whole: Candidates, sizes: range, search: FoldSearch, folds: Any, groups: Any, seed: int
) -> CvCurve:
    """Search again in each fold, and score all its sizes on the same held-out rows."""
    loss = whole.likelihood.minimum.loss

    def score(train: Frame, held: Frame) -> HeldOut | None:
        candidates, models = search(train)
        design = candidates.scope.design
        rows = design.labelled(held, design.cases(held, lenient=True), lenient=True)
        if not len(rows):
            return None
        known = held.take(rows.positions)
        eta = np.array([model.design.rows(known).each(_scorer(model)) for model in models]).swapaxes(0, 1)
        block = Block(eta[0], rows.data.y[rows.selector], rows.row_weights)
        scored = held_out(loss, eta.clip(-FAR, FAR), block, bool(design.response.classes))
        return scored.times(whole.scope.design.roles.weight_scale / design.roles.weight_scale)

    resampler = Resampler(whole.scope, groups)
    assigned = resampler.folds(folds, seed)
    scored = scored_folds(resampler.over_folds(assigned, score, "Choosing the size"), 'Use best("bic")')
    return CvCurve.of(np.array(sizes), scored, len(assigned), whole.scope.summary.total_weight)


def _scorer(model: Model) -> Callable[[Block], Any]:
    return lambda block: model.estimates.scores(model.estimates.coordinates.block(block))
