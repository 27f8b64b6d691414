"""The first pass: count rows, and find levels and classes. The summaries of partitions add up."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from statlin.data.frames import Frame
from statlin.design.cases import Cases, Roles, in_sample, positions
from statlin.design.levels import Levels
from statlin.design.ranges import Ranges
from statlin.design.response import ResponseKind, ResponseSummary
from statlin.errors import StatlinError, listing
from statlin.formula.terms import Terms
from statlin.formula.values import Basis, Dates, Factor, Value
from statlin.numerics.blocks.block import Array
from statlin.numerics.blocks.reduction import add
from statlin.records import record

MOST_GATHERED = 1_000_000  # levels that the partitions of a Dask frame may send to one machine


@record("data_summary")
@dataclass(frozen=True)
class DataSummary:
    """Totals over the rows. The fields from ``variables`` on are needed only for fitting, and are not stored."""

    size: int
    rows: int  # those that are used
    nobs: float  # the same, with counts
    dropped: float
    missing: dict[str, int]  # the rows that lack each column, the most first
    total_weight: float = 0.0
    durations: tuple[str, ...] = ()  # those of ``dates`` that are lengths of time
    variables: tuple[Levels | int | None, ...] | None = None  # levels, the width of a basis, or None
    dates: frozenset[str] = field(default_factory=frozenset)  # the columns that are held as days
    response: ResponseSummary | None = None
    clusters: Levels | None = None
    least_weight: float = np.inf
    total_prior: float = 0.0  # of the weights as they were given, times the counts
    largest_prior: float = 0.0
    fractional_weights: bool = False
    sampled_rows: float = 0.0  # a survey's rows and clusters, used or not
    sampled_clusters: Levels | None = None
    ranges: Ranges | None = None  # of the predictors, where another pass to find them would be costly

    @classmethod
    def of(cls, frame: Frame, terms: Terms, roles: Roles, cases: Cases, kind: ResponseKind) -> DataSummary:
        """Summarise one frame."""
        used = positions(cases.counted)
        rows = len(frame) if used is None else len(used)

        def count(mask: Array) -> int:
            return int(mask.sum() if cases.freq is None else np.nan_to_num(cases.freq[mask], nan=1).sum())

        def among_used(values: Array) -> Array:
            return values if used is None else values[used]

        fields: dict[str, Any] = {
            "size": len(frame),
            "rows": rows,
            "nobs": rows if cases.freq is None else int(among_used(cases.freq).sum()),
            "dropped": 0 if cases.dropped is None else count(cases.dropped),
            "missing": _most_first(Counter({name: count(mask) for name, mask in cases.missing.items()})),
            "dates": frozenset(frame.dates),
            "durations": tuple(sorted(name for name in frame.dates if not isinstance(frame.column(name), Dates))),
        }
        if cases.cluster is not None:
            fields["clusters"] = Levels.of(cases.cluster, used)
        if roles.weights or roles.strata:
            sampled = in_sample(frame, roles)
            fields["sampled_rows"] = count(sampled)
            if cases.cluster is not None:
                fields["sampled_clusters"] = Levels.of(cases.cluster, positions(sampled), cases.freq)
        if not rows:
            return cls(**fields)
        if cases.prior is not None:
            prior = among_used(cases.prior)
            fields["total_prior"] = float(prior.sum() if cases.freq is None else prior @ among_used(cases.freq))
            fields["largest_prior"] = float(prior.max())
            fields["fractional_weights"] = bool((prior % 1).any())
        weights = None if cases.weights is None else among_used(cases.weights)
        return cls(
            **fields,
            total_weight=rows if weights is None else float(weights.sum()),
            least_weight=1.0 if weights is None else float(weights.min()),
            variables=tuple([_shape(value, used) for value in cases.values[: len(terms.variables)]]),
            response=ResponseSummary.of(cases.values[-1], used, cases.weights, kind),
        )

    def __add__(self, other: DataSummary) -> DataSummary:
        variables = self.variables or other.variables
        if self.variables and other.variables:
            if [*map(type, self.variables)] != [*map(type, other.variables)]:
                raise StatlinError("A column holds numbers in some partitions and text in others. Give it one dtype.")
            pairs = zip(self.variables, other.variables)
            variables = tuple(add(a, b) if isinstance(a, Levels) else a for a, b in pairs)
        clusters = add(self.clusters, other.clusters)
        for levels in (*(variables or ()), clusters):
            if isinstance(levels, Levels) and np.count_nonzero(levels.weights) > MOST_GATHERED:
                raise StatlinError(
                    f"A factor or cluster= has over {MOST_GATHERED:,} levels "
                    f"({listing(levels.values[:3], quote=True)}, ...), and listing them would collect the Dask column "
                    "on one machine. Take identifiers out of the formula, or use larger clusters."
                )
        return replace(
            self,
            size=self.size + other.size,
            rows=self.rows + other.rows,
            nobs=self.nobs + other.nobs,
            dropped=self.dropped + other.dropped,
            missing=_most_first(Counter(self.missing) + Counter(other.missing)),
            total_weight=self.total_weight + other.total_weight,
            variables=variables,
            dates=self.dates | other.dates,
            durations=tuple(sorted({*self.durations, *other.durations})),
            response=add(self.response, other.response),
            clusters=clusters,
            least_weight=min(self.least_weight, other.least_weight),
            total_prior=self.total_prior + other.total_prior,
            largest_prior=max(self.largest_prior, other.largest_prior),
            fractional_weights=self.fractional_weights or other.fractional_weights,
            sampled_rows=self.sampled_rows + other.sampled_rows,
            sampled_clusters=add(self.sampled_clusters, other.sampled_clusters),
            ranges=add(self.ranges, other.ranges),
        )

    def __record__(self) -> dict[str, Any]:
        return {
            name: getattr(self, name)
            for name in ("size", "rows", "nobs", "dropped", "missing", "total_weight", "durations")
        }


def _shape(value: Value, used: Array | None) -> Levels | int | None:
    if isinstance(value, Factor):
        return Levels.of(value, used)
    return len(value.columns) if isinstance(value, Basis) else None


def _most_first(counts: Counter[str]) -> dict[str, int]:
    return dict(counts.most_common()) if counts else {}
