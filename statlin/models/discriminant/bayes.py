"""The Bayes classifier for normal classes whose parameters are known."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy import special
lazy from scipy.stats import qmc

from statlin.core.model import Model
from statlin.core.outcomes import ClassProbabilities
from statlin.core.recipe import Recipe, fitter
from statlin.data.frames import Source
from statlin.design.summary import DataSummary
from statlin.errors import StatlinError, check_number, counted
from statlin.fits.predictors import Classifier
from statlin.models.discriminant.base import SHOWN, class_series, class_table, predictor_names
from statlin.models.discriminant.estimates import KnownParameters
from statlin.models.discriminant.inputs import class_priors
from statlin.models.discriminant.known import NormalClasses
from statlin.numerics.blocks.block import Block
from statlin.numerics.blocks.coordinates import Coordinates
from statlin.numerics.gaussian.rule import GaussianRule
from statlin.numerics.losses.loss import softmax
from statlin.records import record
from statlin.reports import Part, Report, Table, Text


@dataclass(eq=False)
class KnownModel(Model[KnownParameters]):
    """A model that was never fitted. New rows may be given as bare points."""

    why_no_training: str = "A rule with known parameters has no training rows. Pass some, as from simulate(1000)."

    def source(self, new: Any, *more: str) -> Source:
        names = self.design.predictor_columns
        if isinstance(new, np.ndarray | list):
            points = new if isinstance(new, np.ndarray) else np.array(new, dtype=object)
            if points.size % len(names) or points.shape[1:] not in ((), (len(names),)):
                raise StatlinError(f"Each point needs {len(names)} coordinates; got the shape {points.shape}.")
            new = pd.DataFrame(points.reshape(-1, len(names)), columns=names)
        return super().source(new, *more)


@record("bayes_classifier")
class BayesClassifier(Classifier):
    """The best possible rule for known normal classes. It has the methods of `Classifier`, given new rows.

    Attributes
    ----------
    means : DataFrame
    covariances : dict
    priors : Series

    Examples
    --------
    >>> sl.gaussian_bayes({"a": [0], "b": [2]}, 1).predict({"x1": [0.9, 1.1]}).tolist()
    ['a', 'b']
    """

    _model_class = KnownModel

    @property
    def means(self) -> pd.DataFrame:
        estimates = self._model.estimates
        means = estimates.rule.means + estimates.coordinates.centre[1:]
        return class_table(self._model, means, predictor_names(self._model))

    @property
    def covariances(self) -> dict[Any, pd.DataFrame]:
        names = predictor_names(self._model)
        matrices = self._model.estimates.covariances
        return {label: pd.DataFrame(each, names, names, copy=True) for label, each in zip(self.classes, matrices)}

    @property
    def priors(self) -> pd.Series:
        return class_series(self._model, self._model.estimates.rule.priors, "prior")

    def simulate(self, n: int, seed: int | None = 0) -> pd.DataFrame:
        """Draw ``n`` rows: the predictors, and the class ``y``.

        Examples
        --------
        >>> list(sl.gaussian_bayes([[0, 0], [1, 1]], 1).simulate(5, seed=1))
        ['x1', 'x2', 'y']
        """
        check_number("n", n, 0, 1e8, whole=True)
        if seed is not None:
            check_number("seed", seed, 0, whole=True)
        random = np.random.default_rng(None if seed is None else int(seed))
        estimates, means = self._model.estimates, self.means
        y = random.choice(len(means), int(n), p=estimates.rule.priors)
        points = random.normal(size=(int(n), means.shape[1]))
        for k, matrix in enumerate(estimates.covariances):
            points[y == k] = means.to_numpy()[k] + points[y == k] @ np.linalg.cholesky(matrix).T
        return pd.DataFrame(points, columns=means.columns).assign(y=self.classes[y])

    def bayes_error(self) -> float:
        """The error rate of this rule, which no other can beat.

        It is exact for two classes with one covariance. Otherwise it is an integral over 65,536 Sobol points for
        each class, good to about 0.001 in ten dimensions and far better in one or two.

        Examples
        --------
        >>> round(sl.gaussian_bayes([[0], [2]], 1).bayes_error(), 4)
        0.1587
        """
        rule = self._model.estimates.rule
        covariances = self._model.estimates.covariances
        if rule.is_linear and len(rule.priors) == 2:
            distance = max(float(np.linalg.norm((rule.means[1] - rule.means[0]) @ rule.whiteners[0])), 1e-300)
            shift = np.log(rule.priors / rule.priors[::-1]) / distance
            return float(rule.priors @ special.ndtr(-distance / 2 - shift))
        normal = special.ndtri(qmc.Sobol(rule.means.shape[1], seed=0).random_base2(16).clip(1e-12)).T

        def error_in_class(k: int) -> float:
            points = rule.means[k, :, None] + np.linalg.cholesky(covariances[k]) @ normal
            return 1 - softmax(rule.scores(Block(np.vstack([np.ones(normal.shape[1]), points])))).max(axis=0).mean()

        return float(rule.priors @ [error_in_class(k) for k in range(len(rule.priors))])

    def _new_report(self) -> Report:
        is_linear = self._model.estimates.rule.is_linear
        shape = "one covariance, so the boundaries are linear" if is_linear else "covariances of their own"
        parts: list[Part] = [
            f"{len(self.classes)} normal classes with {shape}.",
            Table.of(pd.concat([self.priors.rename("Prior"), self.means], axis=1), "Priors and means", most=SHOWN),
            Text("Bayes error {}", self.bayes_error()),
        ]
        return Report(self._model.name, parts)


@fitter
def known_parameters(formula: str, data: Any, **options: Any) -> Any:
    """Stands for the fitter of a rule that has none."""
    raise StatlinError("A Bayes classifier has known parameters, so it cannot be refitted. Evaluate it on a test set.")


def gaussian_bayes(means: Any, covariances: Any, priors: Any = "equal") -> BayesClassifier:
    """The Bayes classifier for normal classes with known parameters.

    Parameters
    ----------
    means : mapping, DataFrame or array-like
        A row for each class. Unless they are labelled, classes are 0, 1, ... and columns are x1, x2, ....
    covariances : number, matrix, or one of those for each class
        A number stands for that multiple of the identity. A mapping goes by class label, and a frame by
        the names of the means' columns.
    priors : mapping, array-like or "equal"

    Examples
    --------
    >>> rule = sl.gaussian_bayes({"a": [0, 0], "b": [2, 0]}, [[1, 0.5], [0.5, 1]], {"a": 0.7, "b": 0.3})
    >>> round(rule.bayes_error(), 3)
    0.109
    """
    classes = NormalClasses.read(means, covariances)
    labels, design = classes.labels, classes.design()
    if pd.api.types.is_list_like(priors) and not isinstance(priors, Mapping | pd.Series):
        if len(priors) != len(labels):
            raise StatlinError(f"There are {counted(len(priors), 'prior')} for {len(labels)} classes.")
        priors = dict(zip(labels, priors))
    weights = class_priors(priors, labels, np.ones(len(labels)))
    rule = GaussianRule.of(classes.means - design.centre[1:], weights, classes.whitenings())
    model = KnownModel(
        name="Bayes classifier",
        design=design,
        summary=DataSummary(size=0, rows=0, nobs=0, dropped=0, missing={}),
        estimates=KnownParameters(
            ClassProbabilities(len(labels)), Coordinates.plain(design.centre), rule, classes.covariances
        ),
        descriptions=classes.descriptions(weights),
        recipe=Recipe(known_parameters, "y ~ .", {}),
    )
    return BayesClassifier(model)
