"""Score tests of a model's form: whether an effect is curved, and whether the variance is what it assumes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
lazy from scipy import special

from statlin.formula.syntax import spell
from statlin.inference.regression import RegressionModel
from statlin.inference.scenarios import Scenarios
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.reduction import Blocks
from statlin.significance import ratio, two_sided_p

MOST_ROWS = 30_000  # a fault that so many rows do not show is too small to matter
MOST_VARIABLES = 100
POWERS = (2, 3)


class Curvature(NamedTuple):
    """The strongest sign of a curve, with its p-value adjusted for the number of tests."""

    variable: str | None  # as a formula spells it; None for the linear predictor as a whole
    power: int
    p: float


@dataclass(frozen=True)
class Residuals:
    """Some or all of the training rows, in a model with one linear predictor."""

    model: RegressionModel
    centred: Blocks
    share: float  # of the whole weight

    @classmethod
    def of(cls, model: RegressionModel) -> Residuals:
        """Spread over the training rows."""
        whole = model.training.blocks()
        is_thinned = whole.large_factor is None and (whole.remote or whole.n > MOST_ROWS)  # a level needs all its rows
        blocks = whole.thin(MOST_ROWS) if is_thinned else None
        blocks = (blocks or whole).kept()
        return cls(model, blocks, blocks.total_weight / whole.total_weight)

    def _blocks(self) -> list[Block]:
        return self.centred.reduce(lambda block: [block])

    def curvature(self) -> Curvature | None:
        """Test the square and the cube of each number that has a straight line, and of the linear predictor."""
        model, likelihood = self.model, self.model.likelihood
        names, selectors = _straight_lines(model)
        centred = self._blocks()
        blocks = [likelihood.in_coordinates(block) for block in centred]
        eta = _joined([model.estimates.scores(block) for block in blocks])
        values = _joined([block.times(selectors) for block in centred])
        if len(names) > 1 or len(model.design.terms.terms) > 1:
            names = [*names, None]
            values = np.vstack([values, np.where(np.isfinite(eta), eta, 0.0)])
        if not names:
            return None
        standardised = _standardised(values)
        added = np.vstack([standardised**power for power in POWERS])
        z = np.abs(self._score_statistics(blocks, added, eta))
        if np.isnan(z).all():
            return None
        power, variable = divmod(int(np.nanargmax(z)), len(names))
        p = two_sided_p(np.nanmax(z), model.estimates.covariance.df) * np.count_nonzero(~np.isnan(z))
        return Curvature(names[variable], POWERS[power], min(float(p), 1.0))

    def _score_statistics(self, blocks: list[Block], added: Array, eta: Array) -> Array:
        """Z for adding each of some columns. Its variance is the model's or the residuals', whichever is larger."""
        likelihood = self.model.likelihood
        information = _joined([block.weighted(likelihood.working_weights(block)) for block in blocks])
        unexplained = added - self._fitted(blocks, added * information)
        pearson, leverage, copies = self._by_row(blocks)
        direction = np.sign(self.model.estimates.outcome.jacobian(eta)[0, 0])
        columns = unexplained * direction * np.sqrt(information / copies)  # on the scale of Pearson's residuals
        sizes = columns**2 @ copies
        is_new = sizes > 1e-6 * (added**2 @ information)  # else the model has that column already
        sizes = np.where(is_new, sizes, np.nan)
        scores = columns @ (pearson * copies)

        # The residuals once each column is in, inflated for their leverage as in HC3.
        remaining = pearson - (scores / sizes)[:, None] * columns
        one_less_hat = np.maximum(1 - leverage - columns**2 / sizes[:, None], 0.01)
        terms = columns * remaining / one_less_hat
        variances = terms**2 @ copies
        if self.model.design.roles.cluster:
            clusters = np.unique(_joined([np.asarray(block.cluster) for block in blocks]), return_inverse=True)[1]
            by_cluster = [np.sum(np.bincount(clusters, each * copies) ** 2) for each in terms]
            variances = np.maximum(variances, by_cluster)
        dispersion = likelihood.dispersion
        if likelihood.minimum.loss.has_dispersion:
            dispersion = dispersion * ratio(remaining**2 @ copies, pearson**2 @ copies)
        return ratio(scores, np.sqrt(np.maximum(variances, sizes * dispersion)))

    def _by_row(self, blocks: list[Block]) -> tuple[Array, Array, Array]:
        """Pearson's residuals, the leverages, and how many rows each row stands for."""
        likelihood = self.model.likelihood
        pearson = _joined([likelihood.residuals(block, "pearson")[0] for block in blocks])
        leverage = _joined([likelihood.leverage(block) for block in blocks])
        return pearson, leverage, _joined([block.copies for block in blocks])

    def _fitted(self, blocks: list[Block], values: Array) -> Array:
        """X (X'WX)^-1 X'v, for each row v of ``values``."""
        pieces = np.split(values, np.cumsum([len(block) for block in blocks[:-1]]), axis=1)
        sums = np.sum([block.sums(piece) for block, piece in zip(blocks, pieces)], axis=0)
        coef = sums @ self.model.likelihood.bread / self.share
        return _joined([block.times(coef) for block in blocks])

    def variance(self) -> float:
        """The p-value of a test that the residuals' sizes do not depend on the fitted mean or on the columns.

        It is Breusch and Pagan's, on the ranks of the sizes, so that heavy tails raise no false alarm.
        """
        model, likelihood = self.model, self.model.likelihood
        blocks = [likelihood.in_coordinates(block) for block in self._blocks()]
        pearson, leverage, copies = self._by_row(blocks)
        is_free = leverage < 0.99  # a row that is fitted exactly says nothing of its variance
        counted = copies * is_free
        if counted.sum() < 10:
            return np.nan
        centred = (pearson - _median(pearson, counted)) / np.sqrt(np.where(is_free, 1 - leverage, 1))
        sizes = _normalised_ranks(np.abs(centred), counted)
        sizes /= np.sqrt(_variance_of_sizes(sizes, centred, counted))
        means = _normalised_ranks(_joined([model.estimates.scores(block)[0] for block in blocks]), counted)
        along_mean = two_sided_p((sizes * means) @ counted / np.sqrt(counted.sum()))
        weights = _joined([block.weight_of_one * likelihood.working_weights(block) for block in blocks])
        weighted = (sizes * counted * np.sqrt(weights))[None]
        along_columns = special.chdtrc(likelihood.rank, (weighted * self._fitted(blocks, weighted)).sum())
        return min(2 * float(min(along_mean, along_columns)), 1.0)


def _straight_lines(model: RegressionModel) -> tuple[list[str | None], Array]:
    """The numbers that enter as one column of their own, and for each a row that picks that column."""
    terms, layout = model.design.terms, model.design.layout
    spans = dict(zip(terms.terms, layout.spans))
    numbers = [each.variables for each in Scenarios(model).predictors if each.levels is None]
    alone = [term for term in dict.fromkeys(numbers) if len(term) == 1 and len(spans.get(term, ())) == 1]
    alone = alone[:MOST_VARIABLES]
    selectors = np.zeros((len(alone), len(layout.names)))
    selectors[np.arange(len(alone)), [spans[term][0] for term in alone]] = 1
    return [spell(terms.variables[v]) for (v,) in alone], selectors


def _joined(pieces: list[Array]) -> Array:
    return np.concatenate(pieces, axis=-1)


def _standardised(values: Array) -> Array:
    """Each row held within its 1st and 99th percentiles, so that no outlier makes a curve, and put on -1 to 1."""
    low, high = np.quantile(values[:, :: max(values.shape[1] // 5_000, 1)], [0.01, 0.99], axis=1)[..., None]
    half_range = np.where(high > low, (high - low) / 2, 1.0)
    return (values.clip(low, high) - (low + high) / 2) / half_range


def _variance_of_sizes(sizes: Array, residuals: Array, counts: Array) -> float:
    """The variance of the sizes' ranks, allowing for the error of the coefficients, which skewness passes on to them.

    If a shift of the residuals e moves the mean rank at the rate m, it is the variance of rank - m e.
    """
    distances = np.abs(residuals)
    order = np.argsort(distances)
    shift = np.average(distances, weights=counts) / 4
    above, below = (np.interp(np.abs(residuals + each), distances[order], sizes[order]) for each in (shift, -shift))
    corrected = sizes - ratio(np.average(above - below, weights=counts), 2 * shift) * residuals
    return max(float(np.cov(corrected, aweights=counts, ddof=0)), 1.0)


def _median(values: Array, counts: Array) -> float:
    return float(np.quantile(values, 0.5, weights=counts, method="inverted_cdf"))


def _normalised_ranks(values: Array, counts: Array) -> Array:
    """Mid-ranks with a mean of 0 and a variance of 1, where each value occurs ``counts`` times."""
    _, positions = np.unique(values, return_inverse=True)
    tied = np.bincount(positions, counts)
    ranks = (np.cumsum(tied) - tied / 2 - counts.sum() / 2)[positions]
    return np.nan_to_num(ratio(ranks, np.sqrt(np.average(ranks**2, weights=counts))))
