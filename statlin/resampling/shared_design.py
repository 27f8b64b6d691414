"""The fits of all the folds at once, where the design learns nothing from the rows.

Each fit is the one that its training rows alone would give. The whole fit lends only its columns and a place to
start. A fold that lacks a level or a class, or is near separation, gets None here and is fitted from scratch.
"""

import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from statlin.core.model import sub_fits
from statlin.data.frames import Frame
from statlin.design.rows import CACHED_CELLS
from statlin.design.training import Training
from statlin.errors import StatlinError
from statlin.evaluation.decisions import Rule
from statlin.evaluation.predictors import Predictor
from statlin.evaluation.scored import Scored
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.coordinates import well_conditioned
from statlin.numerics.blocks.reduction import add
from statlin.numerics.gaussian.moments import Detail, Moments
from statlin.numerics.linalg import inverse
from statlin.numerics.losses.families import Binomial
from statlin.numerics.losses.loss import Loss
from statlin.numerics.optimisation.minimum import Minimum
from statlin.numerics.optimisation.separation import has_collapsed
from statlin.numerics.threads import map_reduce

BY_LIKELIHOOD = ("logit", "glm", "ols", "multinomial")
MOST_NUMBERS = 20_000_000  # in the matrices of all the folds together
MOST_STEPS = 30
TOLERANCE = 1e-15  # of Newton's decrement: the squared distance from the minimum, in standard errors


class SharedDesign:
    """A sample's rows, cut into its folds."""

    def __init__(self, sample: Training, frame: Frame, held: list[Array]) -> None:
        self.sample, self.frame, self.held = sample, frame, held
        self.whole = sample.rows(frame)
        self.parts = [replace(self.whole, used=positions) for positions in held]
        is_small = len(self.whole) * len(self.whole.layout.dense_at) <= CACHED_CELLS
        self.blocks: list[dict[int, Block] | None] = [{} if is_small else None for _ in held]
        self.moments: dict[Detail, list[Moments]] = {}

    def reduce(self, k: int, work: Callable[[Block], Any]) -> Any:
        """The sum of ``work(block)`` over the held-out rows of one fold."""
        return self.parts[k].reduce(work, add, self.blocks[k])

    def each(self, work: Callable[[int], Any]) -> list[Any]:
        """``work(k)`` for each fold, on threads if there are rows enough to pay for them."""
        folds = range(len(self.parts))
        return [*map(work, folds)] if len(self.whole) < 10_000 else map_reduce(lambda k: [work(k)], folds, add)

    def scores(self, fit: Predictor, rule: Rule | None) -> list[Scored | None]:
        """Each fold's held-out rows, as scored by the fit to the other folds."""
        models = self._fits(fit)

        def score(k: int) -> Scored | None:
            model = models[k]
            return None if model is None else model.score_blocks(functools.partial(self.reduce, k), self.held[k], rule)

        return self.each(score)

    def _fits(self, fit: Predictor) -> list[Predictor | None]:
        """For each fold, a model that is good for scoring its held-out rows and nothing else; or None."""
        design, options = self.sample.design, fit.recipe.options
        found: list[Predictor | None] = [None] * len(self.parts)
        if design.reader.learned or fit.recipe.selection is not None or fit.is_limit:
            return found
        if fit.recipe.fitter.__name__ in BY_LIKELIHOOD and options.get("method", "mle") == "mle":
            for k, estimate in self._estimates(fit.estimate):  # type: ignore[attr-defined]
                found[k] = replace(fit, estimate=estimate)  # type: ignore[call-arg]
        elif isinstance(moments := getattr(fit, "moments", None), Moments):
            for k, sample in self._samples(moments):
                found[k] = _refit(fit, sample)
        return found

    def _estimates(self, whole: Minimum) -> Iterator[tuple[int, Minimum]]:
        """Newton's steps from the whole fit, each fold keeping the Hessian that its training rows have there."""
        loss, size, turn = whole.loss, len(self.parts), whole.coordinates.block
        if size * whole.hessian.size > MOST_NUMBERS:
            return

        def first(block: Block) -> tuple[Array, Array]:
            block = turn(block)
            _, score, curvature = loss.rowwise(block.predictor(whole.coef), block.y)
            return block.sums(block.weighted(score)).ravel(), loss.gram(block, curvature)

        def scores(coef: Array, folds: Array, k: int) -> Array:
            """What the rows of fold k add to the score of each of some folds: nothing, to their own."""
            found, others = np.zeros_like(coef), folds != k
            if others.any():
                found[others] = self.reduce(k, lambda block: _scores_at(coef[others], loss, turn(block)))
            return found

        slopes, hessians = (np.array(each) for each in zip(*self.each(lambda k: self.reduce(k, first))))
        inverses = [inverse(hessian, whole.free) for hessian in hessians.sum(axis=0) - hessians]
        going = np.flatnonzero([not has_collapsed(each, whole.metric) for each in inverses])
        coef, slopes = np.tile(whole.coef.ravel(), (len(going), 1)), (slopes.sum(axis=0) - slopes)[going]
        unit, previous = whole.objective(self.sample.blocks()).unit(whole.value), np.full(len(going), np.inf)
        for _ in range(MOST_STEPS if len(going) else 0):
            steps = np.array([inverses[k] @ slope for k, slope in zip(going, slopes)])
            coef, decrement = coef + steps, np.einsum("kj,kj->k", steps, slopes)
            # The decrement falls by a steady factor, which tells what is left after this step. On the way to
            # infinity it falls ever more slowly, and the fold is given up.
            rate = np.where(np.isfinite(previous), decrement / previous, 1.0)
            done = (decrement * np.minimum(10 * rate, 1) <= TOLERANCE * unit) & (decrement <= 1e-9 * unit)
            for k, found in zip(going[done], coef[done]):
                yield k, replace(whole, coef=found.reshape(whole.coef.shape))
            kept = ~done & (decrement < previous / 3)
            going, coef, previous = going[kept], coef[kept], decrement[kept]
            if not len(going):
                return
            slopes = np.sum(self.each(functools.partial(scores, coef, going)), axis=0)

    def _samples(self, whole: Moments) -> Iterator[tuple[int, Training]]:
        """Each fold's training sample, with its class moments merged from those of the other folds."""
        sample, classes = self.sample, len(whole.counts)
        known = {key: each[0] for key, each in sample.memo.items() if type(each) is tuple and each[-1] is whole}
        plain = all(each.whitening is None and not len(each.aliased) for each in known.values())
        if not (known and plain and 0 < len(self.parts) * whole.scatter.size <= MOST_NUMBERS / 3):
            return
        detail: Detail = "each" if len(whole.scatter) > 1 else "pooled"
        if detail not in self.moments:
            own = self.each(lambda k: self.reduce(k, lambda block: Moments.of(block, classes, detail)))
            before, after = ([None, *itertools.accumulate(each[:-1])] for each in (own, own[::-1]))
            self.moments[detail] = [*map(add, before, after[::-1])]
        for k, moments in enumerate(self.moments[detail]):
            if moments.counts.all() and well_conditioned(moments.gram(), sample.design.centre):
                total, rows = round(moments.counts.sum()), np.concatenate(self.held[:k] + self.held[k + 1 :])
                summary = replace(sample.summary, size=len(rows), rows=len(rows), nobs=total, total_weight=total)
                source = self.frame.take(rows)
                memo = {key: (coordinates, moments) for key, coordinates in known.items()}
                yield k, replace(sample, source=source, summary=summary, memo=memo)


def _scores_at(coef: Array, loss: Loss, block: Block) -> Array:
    """A block's score vector at each row of ``coef``, in two matrix products for all of them."""
    eta = block.predictor(coef.reshape(len(coef) * loss.predictors, -1))
    with np.errstate(all="ignore"):  # a step too far gives scores that are not finite
        if loss == Binomial("logit"):  # y − p in place, at a third of the cost of the loss and both its derivatives
            np.exp(eta, out=eta)
            eta += 1
            score = np.add(np.reciprocal(eta, out=eta), block.y - 1, out=eta)
        else:
            side_by_side = np.hstack(np.split(eta, len(coef)))
            score = np.vstack(np.hsplit(loss.rowwise(side_by_side, np.tile(block.y, len(coef)))[1], len(coef)))
        return block.sums(block.weighted(score)).reshape(coef.shape)


def _refit(fit: Predictor, sample: Training) -> Predictor | None:
    try:
        with sub_fits():
            model: Predictor = fit.recipe.fit(sample)
    except StatlinError:  # the fit from scratch says which fold is at fault
        return None
    return model if model.sample is sample else None
