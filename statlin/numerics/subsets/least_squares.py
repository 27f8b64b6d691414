"""The compiled loop of the best-subset search for least squares. Importing this module imports Numba.

A node of the tree has some terms fixed in the model and others free. It holds the free columns and the
response as residuals on the fixed ones. Reflections take in the free terms one by one, the least useful
first, which makes a chain. Child i fixes the i-th term of the chain and leaves free those before it, so
the residual sum of squares at that point of the chain is a bound on every model below it.
A model that lacks j of those terms does worse by at least the j smallest of their costs: if XᵀX − diag(c) is
positive semidefinite, setting some coefficients β to zero adds at least Σ cβ².

Nothing is inverted or squared, so the search is as accurate as a QR fit, and a redundant column is passed over.
"""

from typing import NamedTuple

import numpy as np

from statlin.numerics.blocks.block import Array
from statlin.numerics.compiled import compiled, inlined

u = np.uint64  # an index that cannot be negative lets a loop use vector instructions


class Given(NamedTuple):
    """The problem."""

    starts: Array  # each term's first column, and then the response's, which is the last
    margins: Array  # a row per term, padded with −1
    floors: Array  # a column whose squared residual is below its floor is redundant
    stiffness: Array  # c for each column
    deficit: int  # how many columns are redundant
    prices: Array  # by criterion and rank: the criterion rises and falls with RSS × price + charge
    charges: Array
    perfect: float  # a smaller RSS is rounding


class Tree(NamedTuple):
    """The nodes on the way to the present one, by depth. It outlasts a call, so that the search can pause."""

    x: Array  # a row for each column
    rank: Array  # of the fixed terms; only the entries of a column from here
    height: Array  # to here count
    chain: Array  # the free terms
    waiting: Array  # so many of them come first, and lack a margin
    link: Array  # the child in hand; they are visited from the last
    bounds: Array  # the RSS after each link
    reach: Array  # the rank before each link, and after the last
    pivots: Array  # the column that was reflected onto each entry; −1 at the first if there is no chain
    lows: Array  # by size, a bound on the RSS of the models below the node


class Best(NamedTuple):
    """The records: a row for each size, and then one for each criterion."""

    scores: Array
    rss: Array
    rank: Array
    members: Array


@inlined
def _dot(x: Array, d: int, a: int, b: int, top: int, height: int) -> float:
    total = 0.0
    for i in range(u(top), u(height)):
        total += x[u(d), u(a), i] * x[u(d), u(b), i]
    return total


@inlined
def _take_in(x: Array, d: int, columns: Array, last: int, top: int, height: int, floors: Array) -> int:
    """Reflect ``columns[last]`` onto entry ``top``, and those before it alike. Gives 1, or 0 if it is redundant."""
    pivot = columns[last]
    squares = _dot(x, d, pivot, pivot, top, height)
    independent = squares > floors[pivot]
    if independent:
        length = np.copysign(np.sqrt(squares), x[d, pivot, top])
        x[d, pivot, top] += length
        scale = 1 / (length * x[d, pivot, top])
        for k in range(u(last)):
            other = u(columns[k])
            share = scale * _dot(x, d, pivot, other, top, height)
            for i in range(u(top), u(height)):
                x[u(d), other, i] -= share * x[u(d), u(pivot), i]
        x[d, pivot, top] = -length
        for i in range(u(top + 1), u(height)):
            x[u(d), u(pivot), i] = 0.0
    return 1 if independent else 0


@inlined
def _list_columns(columns: Array, starts: Array, chain: Array, d: int, first: int, stop: int) -> int:
    """List the response, and then the columns of some links from the last to the first. Gives their number."""
    columns[0], count = starts[-1], 1
    for k in range(stop - 1, first - 1, -1):
        term = u(chain[u(d), u(k)])
        for j in range(starts[term], starts[term + u(1)]):
            columns[u(count)] = j
            count += 1
    return count


@compiled
def make_chain(given: Given, tree: Tree, d: int, columns: Array) -> None:
    """Take in a node's free terms one by one, and find the bounds."""
    starts = given.starts
    floors = given.floors
    x = tree.x
    chain = tree.chain
    y = starts[-1]
    top = tree.rank[d]
    height = tree.height[d]
    free = tree.link[d]
    last = _list_columns(columns, starts, chain, d, 0, free) - 1
    for link in range(free):
        term, tree.reach[d, link] = chain[d, link], top
        for _ in range(starts[term], starts[term + 1]):
            tree.pivots[d, top] = columns[last]
            top += _take_in(x, d, columns, last, top, height, floors)
            last -= 1
        tree.bounds[d, link] = _dot(x, d, y, y, top, height)
    tree.reach[d, free] = top


@inlined
def _costs(
    x: Array, d: int, link: int, reach: Array, pivots: Array, stiffness: Array, work: Array, chain: Array, order: Array
) -> None:
    """Put in ``work[0]`` the costs Σ cβ² of the terms before a link, least first, by back-substitution."""
    top, y = u(reach[d, 0]), u(x.shape[1] - 1)
    for i in range(top, u(reach[d, link + 1])):
        work[1, i] = x[u(d), y, i]
    for k in range(link, -1, -1):
        cost = 0.0
        for row in range(reach[d, k + 1] - 1, reach[d, k] - 1, -1):
            j = u(pivots[d, row])
            coef = work[1, u(row)] / x[u(d), j, u(row)]
            cost += stiffness[j] * coef**2
            for i in range(top, u(row)):
                work[1, i] -= coef * x[u(d), j, i]
        at = k
        while at < link - 1 and work[0, u(at + 1)] < cost:
            work[0, u(at)], order[u(at)] = work[0, u(at + 1)], order[u(at + 1)]
            at += 1
        work[0, u(at)], order[u(at)] = cost, chain[d, k]


@inlined
def _room(
    scores: Array,
    ranks: Array,
    prices: Array,
    charges: Array,
    lows: Array,
    size: int,
    most: int,
    rank: int,
    deficit: int,
) -> int:
    """The most terms, beyond the ``size`` fixed ones of that rank, with which a model could set a record; or −1."""
    more = most
    while more >= 0:
        low = lows[size, size + more]
        hopeful = low < scores[size + more]
        least_rank = rank + max(more - deficit, 0)
        if least_rank < ranks[size + more]:  # otherwise the best model of that size is as good by every criterion
            for c in range(len(prices)):
                hopeful |= low * prices[c, least_rank] + charges[c, least_rank] < scores[len(lows) + c]
        if hopeful:
            break
        more -= 1
    return more


@compiled
def _keep_free(margins: Array, tree: Tree, d: int, links: int, state: Array, order: Array) -> int:
    """Hand down a node's first links, less the terms that have lost a margin. Gives how many are left."""
    chain = tree.chain
    free = 0
    waiting = 0
    state[:] = 0
    state[-1] = 2  # 0 is out, 1 free and 2 fixed, as the padding is
    for k in range(links):
        state[chain[d, k]] = 1
    for k in range(d + 1):
        state[chain[k, tree.link[k]]] = 2
    for k in range(links):
        term, ready = order[k], 2
        for m in range(margins.shape[1]):
            ready = min(ready, state[margins[term, m]])
        chain[d + 1, free] = term
        if ready == 1:
            chain[d + 1, free], chain[d + 1, waiting] = chain[d + 1, waiting], term
            waiting += 1
        free += ready > 0
    tree.waiting[d + 1] = waiting
    return free


@compiled
def advance(given: Given, tree: Tree, best: Best, d: int, budget: float) -> tuple[int, int]:
    """Search on from depth d for about ``budget`` operations. Gives the depth, −1 at the end, and the models tried."""
    starts, margins, floors, stiffness, deficit, prices, charges, perfect = given
    x, ranks, heights, chain, waiting, links, bounds, reach, pivots, lows = tree
    scores = best.scores
    best_ranks = best.rank
    y = starts[-1]
    tried = 0
    columns = np.empty(y + 1, np.int64)
    sums = np.empty((2, y + 2))
    state = np.empty(len(margins) + 1, np.int64)
    order = np.empty(len(margins), np.int64)
    while d >= 0 and budget > 0:
        if links[d] == waiting[d]:
            d -= 1
            continue
        links[d] -= 1
        link = links[d]
        size = d + 1
        top = ranks[d]
        term = chain[d, link]
        bound = bounds[d, link]
        height = reach[d, link + 1]
        most = min(link, len(lows) - 1 - size)
        least_rank = top + height - reach[d, link]
        for more in range(most + 1):
            lows[size, size + more] = max(bound, lows[d, size + more])
        room = _room(scores, best_ranks, prices, charges, lows, size, most, least_rank, deficit)
        if room >= 0 and link and pivots[d, top] >= 0:
            _costs(x, d, link, reach, pivots, stiffness, sums, chain, order)
            low = bound
            for more in range(link - 1, -1, -1):
                low += sums[0, link - 1 - more]
                if more <= room:
                    lows[size, size + more] = max(low, lows[size, size + more])
            room = _room(scores, best_ranks, prices, charges, lows, size, room, least_rank, deficit)
        elif room > 0:
            for k in range(link):
                order[k] = chain[d, k]
        if room < 0:
            continue
        free = _keep_free(margins, tree, d, link, state, order) if room else 0

        # The child's columns. Beyond the link's reach only the response has entries, and one will do for them.
        count = _list_columns(columns, starts, chain, size, 0, free)
        short = height < heights[d]
        for j in range(starts[term], starts[term + 1]):
            columns[count] = j
            count += 1
        for k in range(count):
            column = u(columns[k])
            for i in range(u(top), u(height)):
                x[u(size), column, i] = x[u(d), column, i]
            if short:
                x[size, column, height] = 0.0 if k else np.sqrt(bound)
        height += short
        for last in range(count - 1, count - 1 - starts[term + 1] + starts[term], -1):
            top += _take_in(x, size, columns, last, top, height, floors)

        rss = max(_dot(x, size, y, y, top, height), perfect)
        for c in range(-1, len(prices)):
            row, score = (
                (size, rss) if c < 0 else (len(scores) - len(prices) + c, rss * prices[c, top] + charges[c, top])
            )
            if score < scores[row]:
                scores[row], best.rss[row], best.rank[row] = score, rss, top
                for k in range(best.members.shape[1]):
                    best.members[row, k] = chain[k, links[k]] if k < size else -1
        tried, budget = tried + 1, budget - 200 - count * height
        if not free:
            continue
        d, ranks[size], heights[size], links[size] = size, top, height, free
        if room > 1:
            make_chain(given, tree, d, columns)
            budget -= count**2 * height / 2
        else:  # the children have none of their own, and it costs less to fit them than to bound them
            pivots[d, top] = -1
            for k in range(free + 1):
                bounds[d, k], reach[d, k] = bound, height
    return d, tried
