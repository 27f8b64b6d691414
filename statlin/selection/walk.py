"""The walk of a stepwise search, from each model to its best neighbour."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from statlin.errors import StatlinError
from statlin.formula.marginality import addable, droppable
from statlin.formula.terms import Term
from statlin.numerics.optimisation.submodels import Submodel
from statlin.numerics.subsets.floors import Floors
from statlin.selection.candidates import TIE, Candidates
from statlin.selection.offers import Offer


class Stop(NamedTuple):
    """A model on the way, and the change that led to it."""

    change: str
    model: tuple[Term, ...]
    fit: Submodel
    score: float


def _less(model: tuple[Term, ...], term: Term) -> tuple[Term, ...]:
    return tuple([other for other in model if other != term])


class Walk:
    """From the start of an offer, to the model that no single change improves."""

    def __init__(self, models: Candidates, offer: Offer, direction: str, criterion: str) -> None:
        self.models = models
        self.direction = direction
        self.criterion = criterion
        self.first = offer.within(models.terms, offer.start)
        self.kept = offer.within(models.terms, offer.lower)
        self.floors = Floors(models.submodels)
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
        if len(here.model) == 1 and not self.models.has_constant:
            return []
        terms = [term for term in droppable(here.model) if term not in self.kept]
        bounds = dict.fromkeys(terms, -np.inf) | self._bounds(terms, here)
        stops, least = {}, here.score
        for term in sorted(terms, key=bounds.__getitem__):
            if bounds[term] <= least + TIE:
                stops[term] = self._stop(f"- {self.models.labels[term]}", _less(here.model, term), here.fit)
                self.without[term] = stops[term].fit
                least = min(least, stops[term].score)
        return [stops[term] for term in terms if term in stops]

    def _bounds(self, terms: list[Term], here: Stop) -> dict[Term, float]:
        """Floors under the criteria of the models that lack one of some terms."""
        parent = here.fit
        if parent.coef is None or parent.rank != len(parent.parameters):
            return {}
        terms = [term for term in terms if self.models.shares_design(_less(here.model, term))]
        spans = [self.models.spans[term] for term in terms]
        columns = set(parent.columns.tolist())
        bounds = {}
        for term, span, value in zip(terms, spans, self.floors.without(parent, spans).tolist()):
            earlier = self.without.get(term)  # no model fits better than one with all of its columns and more
            if earlier is not None and columns.difference(span) <= set(earlier.columns.tolist()):
                value = max(value, earlier.value)
            bounds[term] = self.models.criterion(value, parent.rank - len(parent.coef) * len(span), self.criterion)
        return bounds

    def _additions(self, here: Stop) -> Iterator[Stop]:
        for term in addable(set(here.model), self.models.terms.terms):
            stop = self._stop(f"+ {self.models.labels[term]}", tuple(sorted((*here.model, term), key=len)), here.fit)
            if stop.fit.rank == here.fit.rank or stop.score == np.inf:
                self.idle[term] = None
            else:
                yield stop
