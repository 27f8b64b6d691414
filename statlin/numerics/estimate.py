"""The one way in to the solvers of smooth losses."""

from statlin.numerics.blocks.block import Array
from statlin.numerics.optimisation.minimum import Minimum, find_minimum
from statlin.numerics.optimisation.objective import Objective
lazy from statlin.numerics.large_factor.minimum import estimate_with_factor


def estimate(objective: Objective, columns: Array | None = None) -> Minimum:
    """Minimise an objective on centred blocks, over the given columns or all of them."""
    if objective.blocks.large_factor is not None:
        return estimate_with_factor(objective, columns)
    return find_minimum(objective, columns)
