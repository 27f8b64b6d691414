"""The ways to estimate a covariance: from the information, as a sandwich, or from a survey's design."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd

from statlin.data.frames import Frame
from statlin.design.rows import Rows
from statlin.design.survey import Survey
from statlin.design.training import Training
from statlin.errors import StatlinError, check_choice, counted
from statlin.inference.covariance import Covariance
from statlin.inference.large_factor import group_products, groups_of
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.linalg import around

MOST_CLUSTERS_HELD = 20_000  # with more, a total for every cluster in every block costs more than sorting the rows
FEW_CLUSTERS = 30


class Scores(Protocol):
    """What a covariance needs of a likelihood. Blocks are in the solver's coordinates."""

    @property
    def training(self) -> Training: ...
    @property
    def bread(self) -> Array: ...
    @property
    def dispersion(self) -> float: ...
    @property
    def rank(self) -> int: ...
    @property
    def slopes(self) -> float: ...
    def model_covariance(self) -> Covariance: ...
    def in_coordinates(self, centred: Block) -> Block: ...
    def row_scores(self, block: Block) -> Array: ...
    def score_products(self, block: Block, weights: Array) -> Array: ...
    def leverage(self, block: Block) -> Array: ...
    def working_weights(self, block: Block) -> Array: ...


@dataclass(frozen=True)
class Classical:
    """The inverse of the information, times any dispersion."""

    def covariance(self, likelihood: Scores) -> Covariance:
        """The covariance of a likelihood's estimates."""
        return likelihood.model_covariance()


@dataclass(frozen=True)
class Robust(Classical):
    """B (sum of c s s') B, for the inverse information B and each row's score s. ``kind`` sets the factor c."""

    kind: str

    def covariance(self, likelihood: Scores) -> Covariance:
        power = {"HC2": 1, "HC3": 2}.get(self.kind)

        def sums(centred: Block) -> tuple[Array, Array | None]:
            block = likelihood.in_coordinates(centred)
            weights = block.weight_of_one**2 * block.copies
            if power is None:
                return likelihood.score_products(block, weights), None
            # A row of leverage 1 has no residual, so nothing is known of the variance of what depends on it.
            one_less_hat = 1 - likelihood.leverage(block)
            exact = one_less_hat < 1e-9
            weights = np.where(exact, 0.0, weights / np.where(exact, 1.0, one_less_hat) ** power)
            unmeasured = block.gram(exact * block.weighted(likelihood.working_weights(block))) if exact.any() else None
            return likelihood.score_products(block, weights), unmeasured

        meat, unmeasured = likelihood.training.blocks().reduce(sums)
        n = likelihood.training.summary.nobs
        if self.kind == "HC1" and n > likelihood.rank:
            meat = meat * (n / (n - likelihood.rank))
        df = likelihood.model_covariance().df
        return sandwich(likelihood, meat, df, self.kind, f"Standard errors: robust ({self.kind}).", unmeasured)


@dataclass(frozen=True)
class Clustered(Classical):
    """The sandwich of each cluster's total score, as ``sandwich::vcovCL`` gives it."""

    kind: str

    def covariance(self, likelihood: Scores) -> Covariance:
        training = likelihood.training
        assert training.summary.clusters is not None
        clusters = int(np.count_nonzero(training.summary.clusters.weights))
        n = training.summary.nobs
        if clusters < 2:
            raise StatlinError("cluster= has only one cluster in the rows that are used. It needs many.")
        meat = _products_by_cluster(likelihood, np.ones(len(training.summary.clusters.weights)))
        meat = meat * (clusters / (clusters - 1))
        if self.kind == "HC1":
            meat = meat * ((n - 1) / max(n - likelihood.rank, 1))
        name = f"clustered by {training.design.roles.cluster}"
        note = f"Standard errors: {name} ({counted(clusters, 'cluster')}, {self.kind}), with t on {clusters - 1:,} df."
        if clusters < FEW_CLUSTERS:
            note += " So few clusters estimate them poorly."
        return sandwich(likelihood, meat, clusters - 1, name, note)


@dataclass(frozen=True)
class DesignBased(Classical):
    """Taylor linearisation, as in ``survey::svyglm``.

    A stratum of n units with total scores t adds n / (n - 1) times the sum of (t - mean)(t - mean)'.
    """

    def covariance(self, likelihood: Scores) -> Covariance:
        training = likelihood.training
        roles = training.design.roles
        survey = Survey.of(roles, training.summary)
        factors = survey.sampled / np.maximum(survey.sampled - 1, 1)

        def products_by_row(centred: Block) -> Array:
            weights = factors[groups_of(centred, survey.stratum_of)] * centred.weight_of_one**2 * centred.copies
            return likelihood.score_products(likelihood.in_coordinates(centred), weights)

        if roles.cluster:
            products = _products_by_cluster(likelihood, factors[survey.stratum_of])
        else:
            products = training.blocks().reduce(products_by_row)
        meat = products - _products_by_group(likelihood, survey.stratum_of, factors / np.maximum(survey.sampled, 1))
        design_df = survey.units_in_use - survey.strata_in_use
        df = design_df - likelihood.slopes
        units = counted(survey.units_in_use, "cluster" if roles.cluster else "row")
        strata = f" in {counted(survey.strata_in_use, 'stratum', 'strata')}" if roles.strata else ""
        caveat = ""
        if df < 1:
            df = design_df
            caveat = " The slopes are not subtracted from these, since none would be left."
        note = f"Standard errors: from the survey design ({units}{strata}), with t on {df:,} df.{caveat}"
        return sandwich(likelihood, meat, df, "survey design", note, term_test="wald")


def errors_for(training: Training, cov: str | None, clustered: str = "HC0", has_leverage: bool = True) -> Classical:
    """The kind of standard error that was asked for, or the default for these data."""
    check_choice("cov", cov, (None, "classical", "HC0", "HC1", "HC2", "HC3"))
    if cov in ("HC2", "HC3") and not has_leverage:
        raise StatlinError(f'{cov} is not defined for this model, whose rows have no leverage. Use cov="HC1".')
    roles = training.design.roles
    if roles.is_survey and cov is None:
        return DesignBased()
    if roles.strata:
        raise StatlinError(f"With strata=, the standard errors come from the survey design. Leave out cov={cov!r}.")
    if roles.cluster:
        if cov not in (None, "HC0", "HC1"):
            raise StatlinError(f'cluster= goes with cov="HC0" or "HC1", or with none; got cov={cov!r}.')
        return Clustered(cov or clustered)
    return Classical() if cov is None or cov == "classical" else Robust(cov)


def sandwich(
    likelihood: Scores,
    meat: Array,
    df: float | None,
    name: str,
    note: str,
    unmeasured: Array | None = None,
    term_test: str = "lr",
) -> Covariance:
    """The covariance B M B, for the inverse information B."""
    bread = likelihood.bread
    dispersion = likelihood.dispersion if likelihood.dispersion > 0 else 1.0
    return Covariance(
        matrix=around(bread, meat),
        df=df,
        name=name,
        note=note,
        trusts_likelihood=False,
        term_test=term_test,
        model_based=bread * dispersion,
        unmeasured=None if unmeasured is None else around(bread, unmeasured) * dispersion,
    )


def _weighted_scores(likelihood: Scores, centred: Block) -> Array:
    return centred.weighted(likelihood.row_scores(likelihood.in_coordinates(centred)))


def _products_by_cluster(likelihood: Scores, factors: Array) -> Any:
    """The sum of factor * t t' over the clusters' total scores t."""
    if len(factors) <= MOST_CLUSTERS_HELD or likelihood.training.design.layout.large_factor is not None:
        return _products_by_group(likelihood, np.arange(len(factors)), factors)
    roots = np.sqrt(factors)
    return cluster_products(
        likelihood.training, lambda block: _weighted_scores(likelihood, block) * roots[block.cluster]
    )


def _products_by_group(likelihood: Scores, group_of: Array, factors: Array) -> Any:
    """The sum of factor * t t' over the total scores t of groups of clusters, such as strata."""
    if likelihood.training.design.layout.large_factor is not None:
        return group_products(likelihood, group_of, factors)

    def sums(centred: Block) -> Array:
        groups = groups_of(centred, group_of)
        return np.array([np.bincount(groups, each, len(factors)) for each in _weighted_scores(likelihood, centred)])

    totals = likelihood.training.blocks().reduce(sums)
    return (totals * factors) @ totals.T


def cluster_products(training: Training, scores: Callable[[Block], Array]) -> Array:
    """The sum of t t' over the clusters, where t is the total of ``scores(block)`` over a cluster's rows.

    A cluster is squared and forgotten as soon as all its rows are in, so few are ever held at once.
    """
    assert training.summary.clusters is not None
    sizes = training.summary.clusters.weights
    Partial = tuple[pd.DataFrame, Array | float]  # the rows and totals of unfinished clusters, and the sum so far

    def settle(totals: pd.DataFrame, products: Array | float = 0.0) -> Partial:
        totals = totals.groupby(level=0, sort=False).sum()
        done = totals[0].to_numpy() == sizes[totals.index]
        finished = totals.to_numpy()[done, 1:]
        return totals[~done], products + finished.T @ finished

    def on_block(block: Block) -> Partial:
        assert block.cluster is not None
        starts = np.flatnonzero(np.diff(block.cluster, prepend=-1))
        sums = np.add.reduceat(np.vstack([np.ones(len(block)), scores(block)]), starts, axis=1)
        return settle(pd.DataFrame(sums.T, block.cluster[starts]))

    def merge(a: Partial, b: Partial) -> Partial:
        return settle(pd.concat([a[0], b[0]]), a[1] + b[1])

    def on_frame(_: Frame, rows: Rows) -> Partial:
        order = np.argsort(rows.data.cluster[rows.selector], kind="stable")
        return rows.chosen(order).reduce(on_block, merge)

    return np.asarray(training.reduce(on_frame, merge)[1])
