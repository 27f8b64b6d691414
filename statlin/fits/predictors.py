"""The methods of every classifier, and those of every model of a number."""

from typing import Any

import pandas as pd

from statlin.core.model import Model
from statlin.core.outcomes import event_score
from statlin.errors import StatlinError
from statlin.evaluation.labels import by_class, marked
from statlin.evaluation.scoring import rule_for
from statlin.fits.fit import Fit
from statlin.formula.values import Factor, as_array
from statlin.numerics.blocks.block import Array, Block


def fitted_means(model: Model, new: Any = None, name: str = "fitted", unseen: str = "raise") -> Any:
    """Each row's mean: for two classes the event's probability, and for more a column for each class."""
    estimates, response = model.estimates, model.design.response

    def label(means: Array, index: pd.Index) -> Any:
        if estimates.outcome.by_class:
            return by_class(means, index, response)
        return marked(pd.Series(means[0], index, name=name), response)

    return model.per_row(new, lambda block: estimates.outcome.mean(estimates.scores(block)), label, unseen=unseen)


class Regressor(Fit):
    """A model of a number.

    Examples
    --------
    >>> isinstance(sl.ols("sbp ~ age", heart), sl.results.Regressor)
    True
    """

    def predict(self, new: Any = None, *, unseen: str = "raise") -> pd.Series:
        """The mean of the response, for new rows or the training rows. NaN where a value is missing.

        With ``unseen="nan"``, a new level or a value that a term cannot take gives NaN too, instead of an error.

        Examples
        --------
        >>> sl.ols("sbp ~ age", heart).predict({"age": [50]}).round(1).tolist()
        [142.2]
        """
        return fitted_means(self._model, new, self._model.design.response.name, unseen)


class Classifier(Fit):
    """A model of classes.

    Attributes
    ----------
    classes : Index
        The labels, in the data's order.
    event : label
        For two classes, the one that scores and odds refer to.

    Examples
    --------
    >>> isinstance(sl.logit("chd ~ age", heart), sl.results.Classifier)
    True
    """

    @property
    def classes(self) -> pd.Index:
        return pd.Index(self._model.design.response.classes)

    @property
    def event(self) -> Any:
        response = self._model.design.response
        return response.event if len(response.classes) == 2 else None

    def predict(
        self, new: Any = None, *, threshold: float | None = None, costs: Any = None, unseen: str = "raise"
    ) -> pd.Series:
        """The predicted class of each row; NaN where a value is missing.

        Parameters
        ----------
        new : frame, optional
            By default the training rows.
        threshold : float, optional
            For two classes: predict the event at or above this probability.
        costs : mapping, optional
            ``{(actual, predicted): cost}``. Errors that are not listed cost 1.
        unseen : {"raise", "nan"}
            What a row gets if it has a level that the fit never saw, or a value that a term cannot take, such as one
            beyond the breaks of a ``cut``. Every prediction method takes this.

        Examples
        --------
        >>> sl.logit("chd ~ age", heart).predict({"age": [30, 45, 60]}, threshold=0.3).tolist()
        [0, 1, 1]
        """
        estimates = self._model.estimates
        response = self._model.design.response
        rule = rule_for(self._model, threshold, costs)

        def choose(block: Block) -> Array:
            scores = estimates.scores(block)
            return estimates.likeliest(block, scores) if rule is None else rule(estimates.outcome.probabilities(scores))

        def label(codes: Array, index: pd.Index) -> pd.Series:
            labels = as_array(Factor(codes, response.coded_classes))
            return marked(pd.Series(labels, index, name=response.name, copy=False), response, holds_classes=True)

        return self._model.per_row(new, choose, label, missing=-1, unseen=unseen)

    def predict_proba(self, new: Any = None, *, unseen: str = "raise") -> pd.DataFrame:
        """The probability of each class, with a column for each; NaN where a value is missing.

        Examples
        --------
        >>> sl.logit("chd ~ age", heart).predict_proba({"age": [60]}).round(2)
              0     1
        0  0.42  0.58
        """
        estimates = self._model.estimates
        response = self._model.design.response
        if not estimates.outcome.has_probabilities:
            raise StatlinError(
                f"This model ({self._model.name}) has no probabilities. Use decision_function for scores."
            )
        return self._model.per_row(
            new,
            lambda block: estimates.outcome.probabilities(estimates.scores(block)),
            lambda probabilities, index: by_class(probabilities, index, response),
            unseen=unseen,
        )

    def decision_function(self, new: Any = None, *, unseen: str = "raise") -> Any:
        """Scores, highest for the likeliest class: a column for each class, or for two a Series for the event.

        Examples
        --------
        >>> sl.logit("chd ~ age", heart).decision_function({"age": [60]}).round(2).tolist()
        [0.32]
        """
        estimates = self._model.estimates
        response = self._model.design.response

        def label(scores: Array, index: pd.Index) -> Any:
            if len(response.classes) > 2:
                return by_class(scores, index, response)
            return marked(pd.Series(event_score(scores), index, name="score"), response)

        return self._model.per_row(
            new, lambda block: estimates.outcome.decision(estimates.scores(block)), label, unseen=unseen
        )

    def calibration(self, new: Any = None, groups: int = 10) -> Any:
        """Compare fitted probabilities with observed rates, in groups cut at their quantiles.

        Beyond two classes, each class is set against the rest.

        Parameters
        ----------
        new : frame, optional
            By default the training rows.
        groups : int
            Fewer result where many probabilities are tied.

        Examples
        --------
        >>> round(sl.logit("chd ~ age + ldl", heart.iloc[::2]).calibration(heart.iloc[1::2]).slope, 1)
        1.0
        """
        return self.evaluate(new).calibration(groups)
