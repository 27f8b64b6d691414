"""The first pass: count rows, and find levels and classes. Surveys of partitions add up."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from statlin.data.frames import Frame
from statlin.design.design import Cases, positions
from statlin.design.levels import Levels
from statlin.design.response import ResponseKind, ResponseSummary
from statlin.errors import StatlinError, listing
from statlin.formula.terms import Terms
from statlin.formula.values import Basis, Factor
from statlin.numerics.blocks.reduction import add

MOST_GATHERED = 1_000_000  # levels that the partitions of a Dask frame may send to one machine


@dataclass(frozen=True)
class DataSummary:
    """Totals over the rows. The fields from ``variables`` on are None or empty if no row is usable."""

    size: int
    rows: int  # those that are used
    nobs: float  # the same, with counts
    dropped: float
    missing: Counter[str]
    dates: frozenset[str]
    variables: tuple[Levels | int | None, ...] | None = None  # levels, the width of a basis, or None
    response: ResponseSummary | None = None
    clusters: Levels | None = None
    total_weight: float = 0.0
    least_weight: float = np.inf
    fractional_weights: bool = False

    @classmethod
    def of(cls, frame: Frame, terms: Terms, cases: Cases, kind: ResponseKind) -> "DataSummary":
        """Summarise one frame."""
        used, size = positions(cases.counted), len(frame)
        rows = size if used is None else len(used)

        def count(mask: np.ndarray) -> float:
            return int(mask.sum() if cases.freq is None else np.nan_to_num(cases.freq[mask], nan=1).sum())

        def among_used(values: np.ndarray) -> np.ndarray:
            return values if used is None else values[used]

        nobs = rows if cases.freq is None else int(among_used(cases.freq).sum())
        missing = Counter({name: count(mask) for name, mask in cases.missing.items()})
        totals = (size, rows, nobs, 0 if cases.complete is None else count(~cases.complete), missing)
        if not rows:
            return cls(*totals, frozenset(frame.dates))
        weights = None if cases.weights is None else among_used(cases.weights)
        return cls(
            *totals,
            frozenset(frame.dates),
            tuple(
                Levels.of(v, used) if isinstance(v, Factor) else len(v.columns) if isinstance(v, Basis) else None
                for v in cases.values[: len(terms.variables)]
            ),
            ResponseSummary.of(cases.values[-1], used, cases.weights, kind),
            None if cases.cluster is None else Levels.of(cases.cluster, used),
            rows if weights is None else float(weights.sum()),
            1.0 if weights is None else float(weights.min()),
            cases.prior is not None and bool((among_used(cases.prior) % 1).any()),
        )

    def __add__(self, other: "DataSummary") -> "DataSummary":
        variables = self.variables or other.variables
        if self.variables and other.variables:
            if [*map(type, self.variables)] != [*map(type, other.variables)]:
                raise StatlinError("A column holds numbers in some partitions and text in others. Give it one dtype.")
            variables = tuple(a + b if isinstance(a, Levels) else a for a, b in zip(self.variables, other.variables))  # type: ignore[operator]
        clusters = add(self.clusters, other.clusters)
        for found in (*(variables or ()), clusters):
            if isinstance(found, Levels) and np.count_nonzero(found.weights) > MOST_GATHERED:
                raise StatlinError(
                    f"A factor or cluster= has over {MOST_GATHERED:,} levels ({listing(found.values[:3], quote=True)}, "
                    "...), and listing them would collect the Dask column on one machine. Take identifiers out "
                    "of the formula, or use larger clusters."
                )
        return DataSummary(
            self.size + other.size,
            self.rows + other.rows,
            self.nobs + other.nobs,
            self.dropped + other.dropped,
            self.missing + other.missing,
            self.dates | other.dates,
            variables,
            add(self.response, other.response),
            clusters,
            self.total_weight + other.total_weight,
            min(self.least_weight, other.least_weight),
            self.fractional_weights or other.fractional_weights,
        )
