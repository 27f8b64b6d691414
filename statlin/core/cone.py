"""Under separation, the directions that separate form a cone: all z with Az >= 0."""

import numpy as np
lazy from scipy.optimize import nnls

from statlin.numerics.blocks.block import Array

TOLERANCE = 1e-6


def rise_throughout(constraints: Array, slopes: Array) -> Array:
    """For each row s of ``slopes``, whether s.z >= 0 for every z of the cone.

    By Farkas' lemma, s is then a sum of rows of A with no negative weight. Solving for one s settles many others:
    if it is such a sum, the rows that it uses make others too, and if not, what is left over is a z that refutes.
    """
    slopes = slopes / np.linalg.norm(slopes, axis=1, keepdims=True)
    rises = np.zeros(len(slopes), dtype=bool)
    unsettled = np.arange(len(slopes) if len(constraints) else 0)
    while len(unsettled):
        first, others = unsettled[0], unsettled[1:]
        weights, distance = nnls(constraints.T, slopes[first], maxiter=30 * len(constraints))
        if distance < TOLERANCE:
            used = constraints[weights > 0]
            shares = slopes[others] @ np.linalg.pinv(used)
            settled = (shares >= 0).all(axis=1) & (np.linalg.norm(shares @ used - slopes[others], axis=1) < TOLERANCE)
            rises[first] = True
            rises[others[settled]] = True
        else:
            settled = slopes[others] @ (slopes[first] - weights @ constraints) > TOLERANCE * distance
        unsettled = others[~settled]
    return rises


def binding(constraints: Array) -> Array:
    """The rows of A that the others do not imply. They give the same cone, and are seldom many."""
    kept, waiting = constraints[:0], constraints
    while len(waiting):
        # Those that point most nearly against the rest are likeliest to bind.
        order = np.argsort(waiting @ waiting.mean(axis=0))
        batch = max(len(kept) // 2, 2 * constraints.shape[1])
        kept = np.vstack([kept, waiting[order[:batch]]])
        waiting = waiting[order[batch:]]
        waiting = waiting[~rise_throughout(kept, waiting)]
    for i in reversed(range(len(kept) if len(kept) > constraints.shape[1] else 0)):
        if rise_throughout(np.delete(kept, i, axis=0), kept[i : i + 1])[0]:
            kept = np.delete(kept, i, axis=0)
    return kept
