"""The weighted counts of actual against predicted classes, and the rates and intervals that follow from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statlin.evaluation.sampling import Sampling
from statlin.numerics.blocks.block import Array
from statlin.significance import critical_value, ratio


class Proportion(NamedTuple):
    """The top and bottom of a rate. The last axis is the class."""

    hits: Array
    total: Array


@dataclass(frozen=True, eq=False)
class Tally:
    """Sums for each pair of an actual and a predicted class. Those of two sets of rows add up to those of both."""

    counts: Array  # of the weights
    squares: Array  # of each case's squared weight
    cases: float
    by_cluster: pd.Series | None = None  # the weights by cluster, actual class and predicted class

    @classmethod
    def of(cls, actual: Array, predicted: Array, size: int, sampling: Sampling | None = None) -> Tally:
        """Tabulate two sets of class numbers below ``size``."""

        def table(values: Array | None) -> Array:
            return tabulate(actual, predicted, values, size)

        if sampling is None:
            counts = table(None)
            return cls(counts, counts, len(actual))
        counts = squares = table(sampling.weights)
        if not np.array_equal(sampling.weights, sampling.cases):
            squares = table(sampling.weights**2 / sampling.cases)
        by_cluster = None
        if sampling.clusters is not None:
            by_cluster = pd.Series(sampling.weights).groupby([sampling.clusters, actual, predicted]).sum()
        return cls(counts, squares, float(sampling.cases.sum()), by_cluster)

    def __add__(self, other: Tally) -> Tally:
        by_cluster = None if self.by_cluster is None else self.by_cluster.add(other.by_cluster, fill_value=0)
        return Tally(self.counts + other.counts, self.squares + other.squares, self.cases + other.cases, by_cluster)

    def renumbered(self, numbers: Array) -> Tally:
        """The same sums, with class k called ``numbers[k]``."""
        order = np.argsort(numbers)
        by_cluster = self.by_cluster
        if by_cluster is not None:
            index = by_cluster.index
            by_cluster = by_cluster.set_axis(index.set_levels([numbers[index.levels[j]] for j in (1, 2)], level=[1, 2]))
        return Tally(self.counts[np.ix_(order, order)], self.squares[np.ix_(order, order)], self.cases, by_cluster)

    @cached_property
    def _cells(self) -> tuple[Array, Array, Array, Array]:
        """The cluster, actual class, predicted class and weight of each cell of ``by_cluster``."""
        assert self.by_cluster is not None
        cluster, actual, predicted = (self.by_cluster.index.get_level_values(j) for j in range(3))
        return pd.factorize(cluster)[0], actual.to_numpy(), predicted.to_numpy(), self.by_cluster.to_numpy()

    @property
    def clusters(self) -> int | None:
        """How many clusters there are, if the cases are not independent."""
        return None if self.by_cluster is None else int(self._cells[0].max()) + 1

    @cached_property
    def rates(self) -> dict[str, Array]:
        """Each rate for each class against the rest. Those of the whole table have a single value."""
        rates = {name: ratio(*proportion) for name, proportion in _proportions_of(self.counts).items()}
        rates["f1"] = _f1(rates.pop("jaccard"))
        rates["lr_positive"] = ratio(rates["sensitivity"], rates["fpr"])
        rates["lr_negative"] = ratio(rates["fnr"], rates["specificity"])
        rates["kappa"] = ratio(rates["accuracy"] - self._chance, 1 - self._chance)
        return rates

    @property
    def _chance(self) -> float:
        """The accuracy of predictions that are independent of the actual classes."""
        return self.counts.sum(axis=0) @ self.counts.sum(axis=1) / self.counts.sum() ** 2

    def intervals(self, level: float) -> dict[str, Array]:
        """The lower and upper ends for each of the `rates`."""
        multiple = critical_value(level, None if self.clusters is None else self.clusters - 1)
        rates, sizes = self.rates, self._effective_sizes()
        proportions = _proportions_of(self.counts)
        ends = {name: wilson(ratio(*proportions[name]) * n, n, multiple) for name, n in sizes.items()}
        ends["f1"] = _f1(ends.pop("jaccard"))
        for name, parts in (("lr_positive", ("sensitivity", "fpr")), ("lr_negative", ("fnr", "specificity"))):
            log_variance = sum(ratio(1 - rates[part], rates[part] * sizes[part]) for part in parts)
            half = np.where(np.isfinite(log_variance), multiple * np.sqrt(log_variance), np.nan)
            with np.errstate(over="ignore"):
                ends[name] = rates[name] * np.exp([-half, half])
        margin = multiple * self._kappa_error()
        ends["kappa"] = np.clip([rates["kappa"] - margin, rates["kappa"] + margin], -1, 1)
        return ends

    def _effective_sizes(self) -> dict[str, Array]:
        """For each proportion, the number of independent, equally weighted cases that would be as precise.

        Weights make it Kish's (sum of w)^2 / sum of w^2. Clusters can lower it to p(1 - p) / Var(p).
        """
        whole = _proportions_of(self.counts)
        squared = _proportions_of(self.squares, self._largest_class)
        sizes = {name: np.nan_to_num(ratio(whole[name].total ** 2, squared[name].total)) for name in whole}
        if self.clusters is None or self.clusters < 2:
            return sizes
        for name, (hits, totals) in self._proportions_by_cluster().items():
            rate, total = ratio(*whole[name]), whole[name].total
            variance = ratio(np.sum((hits - rate * totals) ** 2, axis=0), total**2) * self._correction
            # A rate of 0 or 1 shows nothing of how alike a cluster's cases are, so each cluster counts once.
            whole_clusters = ratio(total**2, np.sum(totals**2, axis=0))
            varies = (rate > 0) & (rate < 1) & (np.count_nonzero(totals, axis=0) > 1)
            sizes[name] = np.fmin(sizes[name], np.where(varies, ratio(rate * (1 - rate), variance), whole_clusters))
        return sizes

    @property
    def _largest_class(self) -> int:
        return int(self.counts.sum(axis=1).argmax())

    @property
    def _correction(self) -> float:
        """G / (G - 1) for G clusters."""
        assert self.clusters is not None
        return ratio(self.clusters, self.clusters - 1)

    def _proportions_by_cluster(self) -> dict[str, Proportion]:
        cluster, actual, predicted, weights = self._cells
        right, actuals, predictions = np.zeros((3, cluster.max() + 1, len(self.counts)))
        np.add.at(right, (cluster, actual), weights * (actual == predicted))
        np.add.at(actuals, (cluster, actual), weights)
        np.add.at(predictions, (cluster, predicted), weights)
        return _proportions(right, actuals, predictions, self._largest_class)

    def _kappa_error(self) -> float:
        """The standard error of Fleiss, Cohen and Everitt, from each cell's influence on kappa."""
        shares = self.counts / self.counts.sum()
        margins = shares.sum(axis=0)[:, None] + shares.sum(axis=1)
        influence = np.eye(len(shares)) - (1 - self.rates["kappa"]) * margins
        influence -= np.sum(shares * influence)
        if self.clusters is None:
            variance = np.sum(self.squares * influence**2)
        elif self.clusters < 2:
            return np.nan
        else:
            cluster, actual, predicted, weights = self._cells
            variance = np.sum(np.bincount(cluster, weights * influence[actual, predicted]) ** 2) * self._correction
        return float(ratio(np.sqrt(variance) / self.counts.sum(), 1 - self._chance))


def tabulate(actual: Array, predicted: Array, weights: Array | None, size: int) -> Array:
    """The confusion counts of two sets of class numbers."""
    cells = actual.astype(np.intp) * size + predicted
    return np.bincount(cells, weights, minlength=size * size).reshape(size, size).astype(float)


def _proportions_of(table: Array, largest_class: int | None = None) -> dict[str, Proportion]:
    actual = table.sum(axis=1)
    largest_class = int(actual.argmax()) if largest_class is None else largest_class
    return _proportions(table.diagonal(), actual, table.sum(axis=0), largest_class)


def _proportions(tp: Array, actual: Array, predicted: Array, largest_class: int) -> dict[str, Proportion]:
    """The rates that are proportions, from each class's true positives, actual cases and predicted cases."""
    total = actual.sum(axis=-1, keepdims=True)
    fn = actual - tp
    fp = predicted - tp
    tn = total - actual - fp
    tn[tn < 1e-14 * total] = 0  # rounding, with fractional weights
    return {
        "accuracy": Proportion(tp.sum(axis=-1, keepdims=True), total),
        "base_rate": Proportion(actual[..., [largest_class]], total),
        "sensitivity": Proportion(tp, tp + fn),
        "specificity": Proportion(tn, tn + fp),
        "ppv": Proportion(tp, tp + fp),
        "npv": Proportion(tn, tn + fn),
        "fpr": Proportion(fp, tn + fp),
        "fnr": Proportion(fn, tp + fn),
        "jaccard": Proportion(tp, tp + fn + fp),
    }


def _f1(jaccard: Array) -> Array:
    return 2 * jaccard / (1 + jaccard)


def wilson(hits: Any, n: Any, z: float) -> Array:
    """The ends of Wilson's interval for a proportion."""
    half = z * np.sqrt(np.maximum(ratio(hits * (n - hits), n), 0) + z**2 / 4)
    return np.clip((hits + z**2 / 2 + np.array([-half, half])) / (n + z**2), 0, 1)
