"""Products of many columns with a few vectors, compiled. Import this module only when it is needed.

BLAS copies both matrices before it multiplies them, which for ten vectors takes longer than the arithmetic.
"""

import numpy as np

from statlin.numerics.blocks.block import Array
from statlin.numerics.compiled import compiled

u = np.uint64  # an index that cannot be negative needs no check


@compiled
def dot_products(vectors: Array, columns: Array, first: int, stop: int, out: Array) -> None:
    """Set ``out[k, j]`` to the product of ``vectors[k]`` and ``columns[j]``, for j from ``first`` to ``stop``.

    Two columns meet five vectors at a time, so that the sums stay in registers. At an edge, the last is repeated.
    """
    last = len(vectors) - 1
    for j in range(first, stop, 2):
        a, b = u(j), u(min(j + 1, stop - 1))
        for k in range(0, len(vectors), 5):
            k0 = u(k)
            k1 = u(min(k + 1, last))
            k2 = u(min(k + 2, last))
            k3 = u(min(k + 3, last))
            k4 = u(min(k + 4, last))
            a0 = a1 = a2 = a3 = a4 = b0 = b1 = b2 = b3 = b4 = 0.0
            for i in range(u(columns.shape[1])):
                x, y = columns[a, i], columns[b, i]
                a0, b0 = a0 + x * vectors[k0, i], b0 + y * vectors[k0, i]
                a1, b1 = a1 + x * vectors[k1, i], b1 + y * vectors[k1, i]
                a2, b2 = a2 + x * vectors[k2, i], b2 + y * vectors[k2, i]
                a3, b3 = a3 + x * vectors[k3, i], b3 + y * vectors[k3, i]
                a4, b4 = a4 + x * vectors[k4, i], b4 + y * vectors[k4, i]
            out[k0, a], out[k1, a], out[k2, a], out[k3, a], out[k4, a] = a0, a1, a2, a3, a4
            out[k0, b], out[k1, b], out[k2, b], out[k3, b], out[k4, b] = b0, b1, b2, b3, b4


@compiled
def combinations(coefs: Array, columns: Array) -> Array:
    """``coefs @ columns``, eight columns at a time."""
    out = np.zeros((len(coefs), columns.shape[1]))
    whole = len(columns) - len(columns) % 8
    for j in range(0, whole, 8):
        x = columns[j : j + 8]
        for k in range(len(coefs)):
            c0, c1, c2, c3, c4, c5, c6, c7 = coefs[k, j : j + 8]
            for i in range(u(columns.shape[1])):
                first_four = c0 * x[0, i] + c1 * x[1, i] + c2 * x[2, i] + c3 * x[3, i]
                out[k, i] += first_four + c4 * x[4, i] + c5 * x[5, i] + c6 * x[6, i] + c7 * x[7, i]
    for j in range(whole, len(columns)):
        for k in range(len(coefs)):
            coef = coefs[k, j]
            for i in range(u(columns.shape[1])):
                out[k, i] += coef * columns[j, i]
    return out
