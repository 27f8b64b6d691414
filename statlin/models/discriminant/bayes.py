"""The Bayes classifier for normal classes whose parameters are known."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from statlin.core.model import Recipe, fitter
from statlin.data.frames import Source
from statlin.design.prepare import prepare
from statlin.errors import StatlinError, check_number, counted, listing
from statlin.evaluation.predictors import Classifier
from statlin.formula.values import plain
from statlin.models.discriminant.base import SHOWN
from statlin.models.discriminant.inputs import class_priors
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.coordinates import Coordinates
from statlin.numerics.gaussian.rule import GaussianRule, whitener
from statlin.numerics.losses.loss import softmax
from statlin.reports import Report, Table, Text


@dataclass(frozen=True, eq=False, repr=False)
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

    rule: GaussianRule
    matrices: Array
    name = "Bayes classifier"
    is_trained = False

    @property
    def _columns(self) -> pd.Index:
        return self.sample.design.layout.index[1:]

    @property
    def means(self) -> pd.DataFrame:
        return pd.DataFrame(self.rule.means + self.coordinates.centre[1:], self.classes, self._columns)

    @property
    def covariances(self) -> dict[Any, pd.DataFrame]:
        names = self._columns
        return {label: pd.DataFrame(each, names, names, copy=True) for label, each in zip(self.classes, self.matrices)}

    @property
    def priors(self) -> pd.Series:
        return pd.Series(self.rule.priors, self.classes, name="prior", copy=True)

    def _scores(self, block: Block) -> Array:
        return self.rule.scores(block)

    def _source(self, new: Any, *more: str) -> Source:
        names = self.sample.design.predictor_columns
        if new is None:
            raise StatlinError("Known parameters come with no training rows. Pass some, as from simulate(1000).")
        if isinstance(new, np.ndarray | list):
            points = new if isinstance(new, np.ndarray) else np.array(new, dtype=object)
            if points.size % len(names) or points.shape[1:] not in ((), (len(names),)):
                raise StatlinError(f"Each point needs {len(names)} coordinates; got the shape {points.shape}.")
            new = pd.DataFrame(points.reshape(-1, len(names)), columns=names)
        return super()._source(new, *more)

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
        random, means = np.random.default_rng(None if seed is None else int(seed)), self.means
        y = random.choice(len(means), int(n), p=self.rule.priors)
        points = random.normal(size=(int(n), means.shape[1]))
        for k, matrix in enumerate(self.matrices):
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
        rule = self.rule
        if rule.is_linear and len(rule.priors) == 2:
            distance = max(float(np.linalg.norm((rule.means[1] - rule.means[0]) @ rule.whiteners[0])), 1e-300)
            shift = np.log(rule.priors / rule.priors[::-1]) / distance
            return float(rule.priors @ special.ndtr(-distance / 2 - shift))
        from scipy.stats import qmc

        normal = special.ndtri(qmc.Sobol(rule.means.shape[1], seed=0).random_base2(16).clip(1e-12)).T

        def missed(k: int) -> float:
            points = rule.means[k, :, None] + np.linalg.cholesky(self.matrices[k]) @ normal
            return 1 - softmax(rule.scores(Block(np.vstack([np.ones(normal.shape[1]), points])))).max(axis=0).mean()

        return float(rule.priors @ [missed(k) for k in range(len(rule.priors))])

    def _report(self) -> Report:
        shape = "one covariance, so the boundaries are linear" if self.rule.is_linear else "covariances of their own"
        table = Table.of(pd.concat([self.priors.rename("Prior"), self.means], axis=1), "Priors and means", most=SHOWN)
        return Report(
            self.name,
            [f"{len(self.classes)} normal classes with {shape}.", table, Text("Bayes error {}", self.bayes_error())],
        )


@fitter
def _not_fitted(formula: str, data: Any, **options: Any) -> Any:
    raise StatlinError("A Bayes classifier has known parameters, so it cannot be refitted. Evaluate it on a test set.")


def _matrix(covariance: Any, columns: pd.Index) -> Array:
    """A covariance as numbers. If both it and the means name their columns, it is put in the order of the means."""
    if isinstance(covariance, pd.DataFrame) and all(
        axis.inferred_type == "string" for axis in (columns, *covariance.axes)
    ):
        covariance = covariance.loc[columns, columns]
    return np.array(covariance, dtype=float)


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
    try:
        table = pd.DataFrame(list(means.values()), list(means)) if isinstance(means, Mapping) else pd.DataFrame(means)
        centres, labels = table.to_numpy(dtype=float), [plain(label) for label in table.index]
        classes, p = centres.shape
        if isinstance(covariances, Mapping | pd.Series):
            covariances = [covariances[label] for label in table.index]
        rows = covariances.to_numpy() if isinstance(covariances, pd.DataFrame) else covariances
        shared = not pd.api.types.is_list_like(rows) or (len(rows) == p and np.shape(rows[0]) == (p,))
        given = [_matrix(each, table.columns) for each in ([covariances] * classes if shared else covariances)]
        matrices = np.array([each.item() * np.eye(p) if each.size == 1 else each for each in given])
    except (LookupError, TypeError, ValueError):
        matrices, centres, classes, p = np.empty(0), np.empty(0), 0, 0
    if (
        classes < 2
        or not p
        or matrices.shape != (classes, p, p)
        or not np.isfinite(centres).all()
        or len(set(labels)) < classes
    ):
        raise StatlinError(
            "gaussian_bayes needs a row of finite means for each of two or more classes, and either one covariance "
            "matrix of those columns or one for each class."
        )
    found = [whitener(m, np.arange(p)) if np.allclose(m, m.T, atol=0) else None for m in matrices]
    if faulty := [label for label, each in zip(labels, found) if not isinstance(each, tuple)]:
        raise StatlinError(f"The covariance of {listing(faulty, quote=True)} is not symmetric and positive definite.")
    if pd.api.types.is_list_like(priors) and not isinstance(priors, Mapping | pd.Series):
        if len(priors) != classes:
            raise StatlinError(f"There are {counted(len(priors), 'prior')} for {classes} classes.")
        priors = dict(zip(labels, priors))
    names = [f"x{j + 1}" for j in range(p)] if isinstance(table.columns, pd.RangeIndex) else list(table.columns)
    frame = pd.DataFrame(centres, columns=names)
    if "y" in frame:
        raise StatlinError("The name y is kept for the class. Rename that column of the means.")
    sample = prepare("y ~ .", frame.assign(y=pd.Categorical(labels, labels)), "classes")
    whiteners, half_log_dets = zip(*(found[:1] if (matrices == matrices[0]).all() else found))
    weights = class_priors(priors, sample.design.response.classes, np.ones(classes))
    rule = GaussianRule(centres - sample.design.centre[1:], weights, np.array(whiteners), np.array(half_log_dets))
    return Recipe(_not_fitted, "y ~ .", {}).sign(
        BayesClassifier(sample, Coordinates.plain(sample.design.centre), rule, matrices)
    )
