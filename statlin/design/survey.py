"""A survey's design: how many sampling units each stratum has."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from statlin.design.cases import Roles
from statlin.design.summary import DataSummary
from statlin.errors import StatlinError, agreeing
from statlin.numerics.blocks.block import Array


@dataclass(frozen=True)
class Survey:
    """Strata, and the units that were sampled in each with replacement: clusters, or else rows."""

    strata: pd.Index
    stratum_of: Array  # for each code that a block holds as its ``cluster``
    sampled: Array  # the units of each stratum, with those whose rows the fit leaves out
    units_in_use: float
    strata_in_use: int

    @classmethod
    def of(cls, roles: Roles, summary: DataSummary) -> Survey:
        """The design that some roles describe."""
        if summary.clusters is None or summary.sampled_clusters is None:
            return cls(pd.Index([""]), np.zeros(1, dtype=int), np.array([summary.sampled_rows]), summary.nobs, 1)
        levels = summary.sampled_clusters.values
        rows = summary.sampled_clusters.weights
        in_use = summary.clusters.weights > 0
        if roles.cluster is None:
            return cls(pd.Index(levels), np.arange(len(levels)), rows, summary.nobs, int(in_use.sum()))
        labels = [level[0] for level in levels] if roles.strata else [""] * len(levels)
        stratum_of, strata = pd.factorize(pd.Series(labels, dtype=object))
        sampled = np.bincount(stratum_of, rows > 0)
        return cls(strata, stratum_of, sampled, int(in_use.sum()), len(np.unique(stratum_of[in_use])))

    def check(self, roles: Roles) -> None:
        """Refuse a stratum of one unit, which says nothing of the variance between units."""
        lonely = self.strata[self.sampled == 1]
        if not len(lonely):
            return
        unit = "cluster" if roles.cluster else "row"
        if roles.strata is None:
            raise StatlinError(f"The sample has only one {unit}, so it has no variance to estimate.")
        raise StatlinError(
            f"In strata={roles.strata!r}, {agreeing(lonely.tolist(), 'has', 'have', quote=True)} only one {unit}, "
            "so the variance there cannot be estimated. Merge each such stratum with a similar one."
        )
