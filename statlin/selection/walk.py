"""The walk of a stepwise search, from each model to its best neighbour."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from statlin.errors import StatlinError
from statlin.formula.terms import Term, addable, droppable
from statlin.numerics.optimisation.submodels import Submodel
from statlin.numerics.subsets.floors import floors
from statlin.selection.candidates import TIE, Candidates
from statlin.selection.offers import Offer


class Stop(NamedTuple):
    """A model on the way, and the change that led to it."""

    change: str
    model: tuple[Term, ...]
    fit: Submodel
    score: float


class Walk:
    """From the start of an offer, to the model that no single change improves."""

    def __init__(self, models: Candidates, offer: Offer, direction: str, criterion: str) -> None:
        self.models = models
        self.direction = direction
        self.criterion = criterion
        self.first = offer.within(models.terms, offer.start)
        self.kept = offer.within(models.terms, offer.lower)
        self.idle: dict[Term, None] = {}  # candidates that were skipped
        self.without: dict[Term, Submodel] = {}  # the last fit that tried to do without each term

    def path(self) -> Iterator[Stop]:
        """The start, and every step from it."""
        here: Stop | None = self._stop("start", self.first, self.models.whole_fit())
        if here and here.score == np.inf:
            raise StatlinError(
                "The model has a coefficient for every row, so it has no AIC or BIC. Start from a smaller one "
                'with direction="forward", or use sl.lasso.'
            )
        while here:
            yield here
            here = self._next(here)

    def _stop(self, change: str, model: tuple[Term, ...], near: Submodel | None) -> Stop:
        fit = self.models.fit(model, near)
        return Stop(change, model, fit, self.models.criterion(fit.value, fit.rank, self.criterion))

    def _next(self, here: Stop) -> Stop | None:
        """The best step, and of equal ones the first; None if none is better than staying."""
        drops = self._drops(here) if self.direction != "forward" else []
        if redundant := [stop for stop in drops if stop.fit.rank == here.fit.rank and stop.score < here.score + TIE]:
            return redundant[-1]  # as in R, a term that adds nothing goes first
        stops = [here, *drops, *(self._additions(here) if self.direction != "backward" else ())]
        least = min(stop.score for stop in stops)
        best = next(stop for stop in stops if stop.score <= least + TIE)
        return None if best is here else best

    def _drops(self, here: Stop) -> list[Stop]:
        """The models without one term, less those that a bound proves cannot be the best."""
        terms = [term for term in droppable(here.model) if term not in self.kept]
        if len(here.model) == 1 and not self.models.has_constant:
            return []
        smaller = {term: tuple(other for other in here.model if other != term) for term in terms}
        bounds = dict.fromkeys(terms, -np.inf) | self._bounds(smaller, here.fit)
        stops, least = {}, here.score
        for term in sorted(terms, key=bounds.__getitem__):
            if bounds[term] <= least + TIE:
                stops[term] = self._stop(f"- {self.models.labels[term]}", smaller[term], here.fit)
                self.without[term] = stops[term].fit
                least = min(least, stops[term].score)
        return [stops[term] for term in terms if term in stops]

    def _bounds(self, smaller: dict[Term, tuple[Term, ...]], parent: Submodel) -> dict[Term, float]:
        """Floors under the criteria of a model's neighbours, each of which lacks one term."""
        if parent.coef is None or parent.rank != len(parent.parameters):
            return {}
        subsets = {
            term: np.array([column for column in parent.columns.tolist() if column not in self.models.spans[term]], int)
            for term, model in smaller.items()
            if self.models.shares_design(model)
        }
        bounds = {}
        for (term, columns), value in zip(subsets.items(), floors(self.models.submodels, parent, [*subsets.values()])):
            earlier = self.without.get(term)  # no model fits better than one with all of its columns and more
            if earlier is not None and set(columns.tolist()) <= set(earlier.columns.tolist()):
                value = max(value, earlier.value)
            rank = parent.rank - len(parent.coef) * (len(parent.columns) - len(columns))
            bounds[term] = self.models.criterion(value, rank, self.criterion)
        return bounds

    def _additions(self, here: Stop) -> Iterator[Stop]:
        for term in addable(set(here.model), self.models.terms.terms):
            stop = self._stop(f"+ {self.models.labels[term]}", tuple(sorted((*here.model, term), key=len)), here.fit)
            if stop.fit.rank == here.fit.rank or stop.score == np.inf:
                self.idle[term] = None
            else:
                yield stop
