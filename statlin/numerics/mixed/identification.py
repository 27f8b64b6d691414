"""Variances that no data of this design could determine.

The covariance of the linear predictors is Σ σₐᵦ·Vₐᵦ over the variances and covariances σₐᵦ, where Vₐᵦ has
zₐ(i)·zᵦ(j) + zᵦ(i)·zₐ(j) for each two rows i and j of one group. They are identified if those matrices are independent.
"""

from itertools import combinations_with_replacement

import numpy as np

from statlin.numerics.blocks.block import Array
from statlin.numerics.linalg import independent_columns, solve
from statlin.numerics.mixed.design import RandomDesign
from statlin.numerics.mixed.groups import Groups


def unidentified(
    design: RandomDesign, copies: Array | None, residual_variance: Array | None, binary: bool
) -> list[int]:
    """The positions within θ of the covariances that earlier ones leave undetermined.

    ``copies`` is how many observations each row stands for. If the response has a variance to estimate,
    ``residual_variance`` is each row's multiple of it. A ``binary`` observation tells nothing of its own variance.
    """
    first, second = design.entries
    columns = design.columns
    counted = columns if copies is None else columns * copies
    gram = np.zeros((len(first), len(first)))
    for f, g in combinations_with_replacement(range(len(design.factors)), 2):
        first_span, second_span = design.spans[f], design.spans[g]
        cells = Groups.crossing([design.factors[h].groups for h in {f, g}])
        sums = np.array([cells.sums(column * columns[second_span]) for column in counted[first_span]])
        flat = sums.reshape(-1, cells.size)
        products = (flat @ flat.T).reshape(sums.shape[:2] * 2)
        i, j = (np.flatnonzero((span.start <= first) & (first < span.stop)) for span in (first_span, second_span))
        a, b = first[i, None] - first_span.start, second[i, None] - first_span.start
        c, d = first[j] - second_span.start, second[j] - second_span.start
        gram[np.ix_(i, j)] = (products[a, c, b, d] + products[a, d, b, c]) / 2
        gram[np.ix_(j, i)] = gram[np.ix_(i, j)].T
    sizes = gram.diagonal().copy()
    diagonals = counted[first] * columns[second]
    if binary:
        gram -= diagonals @ (columns[first] * columns[second]).T
    elif residual_variance is not None:
        shared = diagonals @ residual_variance
        gram -= np.outer(shared, shared) / (residual_variance**2 * (1.0 if copies is None else copies)).sum()
    vanished = gram.diagonal() <= 1e-10 * sizes
    gram[vanished] = gram[:, vanished] = 0.0
    return sorted(set(range(len(gram))).difference(independent_columns(gram, 1e-10)[0]))


def among_fixed(design: RandomDesign, columns: Array) -> list[int]:
    """The effects that the fixed columns, given as rows, already fit in every group."""
    suspects = [a for a, groups in enumerate(design.groups) if groups.size <= len(columns)]
    gram = columns @ columns.T if suspects else np.empty(0)
    absorbed = []
    for a in suspects:
        sums = design.groups[a].sums(columns * design.columns[a])
        fitted = solve(gram, sums)
        if fitted is not None and (sums * fitted).sum() > (1 - 1e-9) * (design.columns[a] ** 2).sum():
            absorbed.append(a)
    return absorbed
