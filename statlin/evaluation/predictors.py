"""The verbs that every classifier answers, and those of a model of a number."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statlin.core.model import Model
from statlin.data.frames import Frame
from statlin.design.design import Roles
from statlin.design.rows import Rows
from statlin.errors import StatlinError
from statlin.evaluation.decisions import Rule, decision_rule
from statlin.evaluation.labels import by_class, count_cases, marked
from statlin.evaluation.scored import Evaluation, Scored
from statlin.formula.values import Factor, as_array
from statlin.numerics.blocks.block import Array, Block, first_largest
from statlin.numerics.losses.loss import softmax

TINY = 1e-290


class Predictor(Model):
    """A model that can be scored against outcomes."""

    name = ""
    is_trained = True  # False for a rule with known parameters, which has no rows of its own

    def _scores(self, block: Block) -> Array:
        """A row of scores for each class in the solver's order, or a single row."""
        raise NotImplementedError

    def _scored_block(self, block: Block, rule: Rule | None) -> Scored:
        raise NotImplementedError

    def _rule(self, threshold: float | None, costs: Any) -> Rule | None:
        if threshold is None and costs is None:
            return None
        raise StatlinError(f"threshold= and costs= need probabilities, and this model ({self.name}) has none.")

    def score_rows(self, frame: Frame, kind: str, rule: Rule | None = None) -> tuple[Scored, float, float]:
        """Score a frame's rows. Also gives the rows dropped, and the cases that could not be scored."""
        design, lenient = self.sample.design, kind == "cross-validated"
        if kind == "training":
            rows = self.sample.rows(frame)
            return self.score_blocks(rows.reduce, rows.used, rule), 0, 0.0
        # New rows need not carry counts or weights, and never need clusters.
        roles = Roles(*(name if lenient or _has(frame, name) else None for name in design.roles[:2]))
        cases = design.cases(frame, roles, lenient)
        given = design.labelled(frame, cases, lenient)
        rows = self._determined(given, quietly=lenient)
        dropped: float = 0
        if cases.complete is not None:
            dropped = int((~cases.complete).sum() if cases.freq is None else count_cases(cases.freq, ~cases.complete))
        unscored = 0.0 if len(rows) == len(given) else self.cases_in(given).sum() - self.cases_in(rows).sum()
        return self.score_blocks(rows.reduce, rows.used, rule), dropped, float(unscored)

    def score_blocks(self, fold: Callable[..., Any], positions: Array | None, rule: Rule | None) -> Scored:
        """Score the centred blocks of a fold function, whose rows lie at some positions (None for all)."""
        parts = fold(lambda block: [(len(block), self._scored_block(self.coordinates.block(block), rule))])
        starts = np.cumsum([0, *(size for size, _ in parts)])
        scored = Scored.joined([replace(part, row=part.row + start) for start, (_, part) in zip(starts, parts)])
        return scored if positions is None else replace(scored, row=positions[scored.row])

    @property
    def _weights_are_counts(self) -> bool:
        """Whole weights on classes are numbers of trials. Others say how much a case matters, not how many it is."""
        response = self.sample.design.response
        return bool(response.grouped or (response.classes and not self.sample.summary.fractional_weights))

    def _amounts(self, block: Block) -> tuple[Array, Array]:
        """Each row's weight, and the number of independent cases that it stands for."""
        weight = block.row_weights
        return weight, weight if self._weights_are_counts else block.copies

    def cases_in(self, rows: Rows) -> Array:
        """The number of cases that each row stands for."""
        return np.concatenate(rows.reduce(lambda block: [self._amounts(block)[1]]))

    def evaluate(self, new: Any = None, *, threshold: float | None = None, costs: Any = None) -> Evaluation:
        """Compare predictions with the outcomes, on the training rows or on new ones.

        Parameters
        ----------
        new : frame, optional
            Rows with the response. Their counts and weights are used if they have those columns.
        threshold, costs : optional
            As in ``predict``.

        Examples
        --------
        >>> sl.qda("y ~ .", train).evaluate(test).errors
        244
        """
        design, rule = self.sample.design, self._rule(threshold, costs)
        source = self._source(new, *design.reader.columns_in(design.terms.nodes[-1]), *filter(None, design.roles[:2]))
        kind, classes, remote = ("training" if new is None else "test", len(design.response.classes), source.remote)

        def on_frame(frame: Frame) -> tuple[Any, ...]:
            scored, dropped, unscored = self.score_rows(frame, kind, rule)
            lacking = [name for name in design.roles[:2] if name and not _has(frame, name)]
            kept = (None, None) if remote else (scored, frame.index)
            return scored.totals(classes), *kept, dropped, unscored, lacking

        found = source.reduce(on_frame)
        if found is None:
            raise StatlinError("No row could be scored: the frame is empty.")
        totals, scored, index, dropped, unscored, lacking = found
        notes = [
            f"These rows are not weighted by {name.strip('()')}, which they lack." for name in dict.fromkeys(lacking)
        ]
        about = (self.n_dropped if new is None else dropped, unscored, notes, rule)
        return Evaluation(self._title(self.name), kind, design.response, totals, scored, index, *about)


def _has(frame: Frame, name: str | None) -> bool:
    return name in frame.names or name in frame.columns


class Regressor(Predictor):
    """A model of a number. Its one score is the mean."""

    def predict(self, new: Any = None) -> pd.Series:
        """The mean of the response, for new rows or the training rows. NaN where a value is missing.

        Examples
        --------
        >>> sl.ols("sbp ~ age", heart).predict({"age": [50]}).round(1).tolist()
        [142.2]
        """
        name = self.sample.design.response.name
        return self._per_row(new, self._scores, lambda means, index: pd.Series(means[0], index, name=name))

    def _scored_block(self, block: Block, rule: Rule | None) -> Scored:
        mean = self._scores(block)
        losses = {"mse": (block.y - mean[0]) ** 2, "mae": np.abs(block.y - mean[0])}
        return Scored(np.arange(len(block)), *self._amounts(block), block.y, mean[0], mean, losses)


class Classifier(Predictor):
    """A model of classes.

    Attributes
    ----------
    classes : Index
        The labels, in the data's order.
    event : label
        For two classes, the one that scores and odds refer to.
    """

    has_probabilities = True

    @property
    def classes(self) -> pd.Index:
        return pd.Index(self.sample.design.response.classes)

    @property
    def event(self) -> Any:
        response = self.sample.design.response
        return response.event if len(response.classes) == 2 else None

    def _probabilities(self, scores: Array) -> Array:
        return softmax(scores)

    def _log_probabilities(self, scores: Array) -> Array:
        shifted = scores - scores.max(axis=0)
        return shifted - np.log(np.exp(shifted).sum(axis=0))

    def _likeliest(self, block: Block, scores: Array) -> Array:
        """The class to predict when all errors cost the same."""
        return first_largest(scores) if len(scores) > 2 else (event_score(scores) >= 0).astype(np.intp)

    def _rule(self, threshold: float | None, costs: Any) -> Rule | None:
        if not self.has_probabilities or (threshold is None and costs is None):
            return super()._rule(threshold, costs)
        return decision_rule(self.sample.design.response, threshold, costs)

    def predict(self, new: Any = None, *, threshold: float | None = None, costs: Any = None) -> pd.Series:
        """The predicted class of each row; NaN where a value is missing.

        Parameters
        ----------
        new : frame, optional
            By default the training rows.
        threshold : float, optional
            For two classes: predict the event at or above this probability.
        costs : mapping, optional
            ``{(actual, predicted): cost}``. Errors that are not listed cost 1.

        Examples
        --------
        >>> sl.logit("chd ~ age", heart).predict({"age": [30, 45, 60]}, threshold=0.3).tolist()
        [0, 1, 1]
        """
        rule, response = self._rule(threshold, costs), self.sample.design.response

        def choose(block: Block) -> Array:
            scores = self._scores(block)
            return self._likeliest(block, scores) if rule is None else rule(self._probabilities(scores))

        def label(codes: Array, index: pd.Index) -> pd.Series:
            labels = as_array(Factor(codes, response.coded_classes))
            return marked(pd.Series(labels, index, name=response.name, copy=False), response, holds_classes=True)

        return self._per_row(new, choose, label, missing=-1)

    def predict_proba(self, new: Any = None) -> pd.DataFrame:
        """The probability of each class, with a column for each; NaN where a value is missing.

        Examples
        --------
        >>> sl.logit("chd ~ age", heart).predict_proba({"age": [60]}).round(2)
              0     1
        0  0.42  0.58
        """
        if not self.has_probabilities:
            raise StatlinError(f"This model ({self.name}) has no probabilities. Use decision_function for scores.")
        return self._per_row(new, lambda block: self._probabilities(self._scores(block)), self._by_class)

    def decision_function(self, new: Any = None) -> Any:
        """Scores, highest for the likeliest class: a column for each class, or for two a Series for the event.

        Examples
        --------
        >>> sl.logit("chd ~ age", heart).decision_function({"age": [60]}).round(2).tolist()
        [0.32]
        """
        if self.event is None:
            return self._per_row(new, self._scores, self._by_class)
        return self._per_row(
            new,
            lambda block: event_score(self._scores(block)),
            lambda scores, index: self._marked(pd.Series(scores, index, name="score")),
        )

    def _by_class(self, values: Array, index: pd.Index) -> pd.DataFrame:
        return by_class(values, index, self.sample.design.response)

    def _marked(self, result: Any) -> Any:
        return marked(result, self.sample.design.response)

    def _scored_block(self, block: Block, rule: Rule | None) -> Scored:
        return self._scored(block, self._scores(block), rule)

    def _scored(self, block: Block, scores: Array, rule: Rule | None) -> Scored:
        row, (weight, cases) = np.arange(len(block)), self._amounts(block)
        p = self._probabilities(scores) if self.has_probabilities else None
        predicted, actual = self._likeliest(block, scores) if rule is None or p is None else rule(p), block.y
        if self.sample.design.response.grouped:  # a row becomes its failures and its successes
            weight = (weight[:, None] * np.c_[1 - actual, actual]).ravel()
            row, actual = np.divmod(np.flatnonzero(weight > 0), 2)
            weight = cases = weight[weight > 0]
            predicted, scores, p = predicted[row], scores[:, row], None if p is None else p[:, row]
        actual, entry = actual.astype(np.intp), np.arange(len(row))
        losses, two = {"error_rate": (predicted != actual) * 1.0}, self.event is not None
        if p is None:
            return Scored(row, weight, cases, actual, predicted, event_score(scores)[None] if two else scores, losses)
        own = p[actual, entry]
        losses["log_loss"] = -np.log(np.maximum(own, TINY))
        if (far := np.flatnonzero(own < TINY)).size:  # the probability underflows, but its logarithm does not
            losses["log_loss"][far] = -self._log_probabilities(scores[:, far])[actual[far], np.arange(len(far))]
        losses["brier"] = (p[1] - actual) ** 2 if two else np.einsum("km,km->m", p, p) - 2 * own + 1
        return Scored(row, weight, cases, actual, predicted, p[two:], losses)


def event_score(scores: Array) -> Array:
    """The one score of a two-class model."""
    return scores[0] if len(scores) == 1 else scores[1] - scores[0]
