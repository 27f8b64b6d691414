"""Branch and bound over terms: the least loss for each number of terms, and the least of each criterion.

Dropping columns never lowers the loss, so the fit of some terms bounds the fits of all their subsets.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from statlin.numerics.blocks.block import Array
from statlin.numerics.blocks.coordinates import ROUNDING
from statlin.numerics.blocks.reduction import Blocks
from statlin.numerics.linalg import inverse
from statlin.numerics.optimisation.submodels import Submodel, Submodels
lazy from statlin.numerics.subsets.least_squares import Best, Given, Tree, advance, make_chain

SLICE = 1e8  # operations of compiled code between two looks at the keyboard


class Subset(NamedTuple):
    """Some terms, by position, with their least loss and their rank."""

    terms: tuple[int, ...]
    value: float
    rank: int


@dataclass
class Search:
    """A search among the subsets that hold the margins of their terms. Its methods yield counts of models tried."""

    spans: Sequence[range]  # the columns of each term
    margins: Sequence[frozenset[int]]  # the terms that each term contains
    max_size: int
    best: dict[int, Subset] = field(default_factory=dict)  # by size, and from −1 downwards by criterion

    @property
    def by_size(self) -> list[Subset]:
        """The subset of each size that has the least loss."""
        return [self.best[size] for size in range(self.max_size + 1)]

    @property
    def by_criterion(self) -> list[Subset]:
        """The subset that has the least of each criterion."""
        return [self.best[row] for row in sorted(self.best, reverse=True) if row < 0]

    def by_fitting(
        self,
        fit: Callable[[Sequence[int], Submodel | None], Submodel],
        criteria: Callable[[float, int], Sequence[float]],
        submodels: Submodels | None,
    ) -> Iterator[int]:
        """Search with any loss. ``criteria`` rise with it and the rank. Without ``submodels``, try every subset."""
        scores: dict[int, float] = {}

        def marks(sizes: range, value: float, rank: int) -> dict[int, float]:
            return dict.fromkeys(sizes, value) | {-1 - c: score for c, score in enumerate(criteria(value, rank))}

        def record(terms: Sequence[int], submodel: Submodel) -> None:
            for row, score in marks(range(len(terms), len(terms) + 1), submodel.value, submodel.rank).items():
                if (row not in scores or score < scores[row]) and len(terms) <= self.max_size:
                    scores[row], self.best[row] = score, Subset(tuple(sorted(terms)), submodel.value, submodel.rank)

        def promising(size: int, more: int, value: float, rank: int) -> bool:
            sizes = range(size, min(size + more, self.max_size) + 1)
            return bool(sizes) and any(s < scores.get(row, np.inf) for row, s in marks(sizes, value, rank).items())

        def visit(fixed: list[int], of_fixed: Submodel, free: list[int], whole: Submodel | None) -> Iterator[int]:
            """The subsets that add some of the free terms to the fixed. ``whole`` fits at least all of them."""
            size, have = len(fixed) + 1, set(fixed)
            # With few subsets left below, bounds would cost more than they save.
            bounded = submodels is not None and size < self.max_size
            while ready := [term for term in free if self.margins[term] <= have]:
                bound = 0.0 if whole is None else whole.value
                if not promising(size, len(free) - 1, bound, of_fixed.rank + 1):
                    return
                term = max(ready, key=self._evidence(whole, submodels).__getitem__) if submodels and whole else ready[0]
                free = [other for other in free if other != term]
                child = fit([*fixed, term], of_fixed)
                record([*fixed, term], child)
                yield 1
                yield from visit([*fixed, term], child, free, whole)
                free = [other for other in free if term not in self.margins[other]]
                if bounded and len(free) > 1:
                    whole = fit([*fixed, *free], whole)
                    record([*fixed, *free], whole)
                    yield 1

        everything, null = list(range(len(self.spans))), fit([], None)
        record([], null)
        yield from visit([], null, everything, fit(everything, None) if submodels and self.max_size > 1 else None)

    def _evidence(self, submodel: Submodel, submodels: Submodels) -> list[float]:
        """How much a fit would miss each term, by its columns' Wald statistics. It only sets the order."""
        squares = np.zeros(self.spans[-1].stop)
        if submodel.coef is not None:
            hessian = submodels.hessian(submodel)
            covariance = inverse(hessian + np.diag(1e-9 * hessian.diagonal() + 1e-300))  # some may be redundant
            squares[submodel.columns] = 0.0 if covariance is None else submodel.coef[0] ** 2 / covariance.diagonal()
        totals = [0.0, *squares.cumsum().tolist()]
        return [totals[span.stop] - totals[span.start] for span in self.spans]

    def by_least_squares(self, blocks: Blocks, prices: Array, charges: Array, perfect: float) -> Iterator[int]:
        """Search with the compiled loop. A loss below ``perfect`` is rounding.

        Each criterion is RSS × price + charge, and both of those arrays are by criterion and rank.
        """
        root = _triangle(blocks)
        p = len(self.spans)
        top = int(blocks.intercept)
        depths = self.max_size + 1
        height, width = root.shape
        starts = np.array([*(span.start for span in self.spans), width - 1])
        margins = np.full((p, max(map(len, self.margins), default=0)), -1)
        for row, of_term in zip(margins, self.margins):
            row[: len(of_term)] = sorted(of_term)
        # A fit calls a column redundant at this length.
        floors = 1e-7 * np.linalg.norm(root[:, :-1], axis=0) + ROUNDING * blocks.total_weight**0.5 * abs(blocks.centre)
        given = Given(
            starts,
            margins,
            floors**2,
            *_stiffness(root[top:, :-1], floors, top),
            prices,
            charges,
            2 * perfect,
        )

        def whole_numbers(*shape: int) -> Array:
            return np.zeros(shape, np.int64)

        tree = Tree(
            x=np.zeros((depths, width, height)),
            **{name: whole_numbers(depths) for name in ("rank", "height", "waiting", "link")},
            **{name: whole_numbers(depths, p + 1) for name in ("chain", "reach")},
            bounds=np.zeros((depths, p + 1)),
            pivots=whole_numbers(depths, width + 1),
            lows=np.full((depths, depths), given.perfect),
        )
        tree.x[0], tree.rank[0], tree.height[0], tree.link[0] = root.T, top, height, p
        coef = np.linalg.lstsq(root[:, :-1], root[:, -1])[0]
        each = given.stiffness * coef**2
        costs = [-1.0 if of_term else float(each[span].sum()) for of_term, span in zip(self.margins, self.spans)]
        tree.chain[0, :p], tree.waiting[0] = np.argsort(costs), sum(map(bool, self.margins))
        rows = [*range(depths), *range(-1, -1 - len(prices), -1)]
        null = max(float(root[top:, -1] @ root[top:, -1]), given.perfect)
        scores = np.r_[null, np.full(self.max_size, np.inf), null * prices[:, top] + charges[:, top]]
        best = Best(scores, np.full(len(rows), null), whole_numbers(len(rows)) + top, whole_numbers(len(rows), p) - 1)
        make_chain(given, tree, 0, whole_numbers(width))
        depth = 0 if self.max_size else -1
        while depth >= 0:
            depth, tried = advance(given, tree, best, depth, SLICE)
            yield tried
        for row, rss, rank, members in zip(rows, *best[1:]):
            self.best[row] = Subset(tuple(sorted(members[members >= 0].tolist())), rss / 2, int(rank))


def _stiffness(root: Array, floors: Array, skip: int) -> tuple[Array, int]:
    """A c for which RᵀR − diag(c) is positive semidefinite, and at most how many columns are redundant.

    With V the inverse of RᵀR, and λ the largest eigenvalue of V as a correlation matrix, c = 1 / (λ diag V).
    A column that others all but explain gets zero, as do the first ``skip``.
    """
    stiffness, root = np.zeros(root.shape[1]), root[:, skip:]
    lengths = np.linalg.norm(root, axis=0)
    _, sizes, axes = np.linalg.svd(root / np.where(lengths > 0, lengths, 1))
    sizes = np.r_[sizes, np.zeros(len(axes) - len(sizes))]
    half = axes / np.maximum(sizes, 1e-10)[:, None]
    spread = np.linalg.norm(half, axis=0)
    firm = (spread < 1e4) & (lengths > 100 * spread * floors[skip:])
    if firm.any():
        largest = np.linalg.norm(half[:, firm] / spread[firm], 2) ** 2
        stiffness[skip:][firm] = 0.999 * (lengths / spread)[firm] ** 2 / largest
    return stiffness, int((~firm).sum())


def _triangle(blocks: Blocks) -> Array:
    """R of the QR factors of the weighted columns and response, which has all their sums of squares."""
    return blocks.qr_root(
        lambda block: np.vstack([block.full(), block.y if block.offset is None else block.y - block.offset])
    )
