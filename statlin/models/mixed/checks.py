"""Data from which a mixed model cannot be estimated."""

import numpy as np

from statlin.errors import SeparationError, StatlinError, listing
from statlin.models.mixed.problem import Problem
from statlin.numerics.mixed.gaussian import GaussianIntegral
from statlin.numerics.mixed.identification import among_fixed, unidentified
from statlin.numerics.mixed.likelihood import Integral
from statlin.numerics.optimisation.minimum import Minimum


def _effects(problem: Problem) -> list[tuple[str, str]]:
    """The name of each effect and of its factor, in the order of the random design."""
    factors = [problem.factors[f] for f in problem.sequence]
    return [(effect, factor.name) for factor in factors for effect in factor.effects]


def check_identified(problem: Problem) -> None:
    """Refuse variances that no response on these rows could determine."""
    block, random = problem.block, problem.random
    if len(random.columns) == 1 and random.size < len(block) and problem.factors[0].effects == ("(Intercept)",):
        return
    copies = block.freq
    residual_variance = None
    is_binary = False
    if problem.family.quadratic:
        residual_variance = block.copies / block.weight_of_one
    elif problem.training.design.response.classes:
        copies, is_binary = block.weights, True
    lost = unidentified(random, copies, residual_variance, is_binary)
    if not lost:
        return
    first, second = (_effects(problem)[axis[lost[0]]] for axis in random.entries)
    name = first[1]
    if random.groups[random.entries[0][lost[0]]].size == len(block):
        kind = "the residual variance" if problem.family.quadratic else "the chance in a single yes or no"
        raise StatlinError(
            f"Each group of {name} has only one row, so the data cannot identify its variance apart from {kind}. "
            "Take its term out, or use groups that have several rows."
        )
    what = f"variance of {first[0]}" if first == second else f"covariance of {second[0]} and {first[0]}"
    raise StatlinError(
        f"The data cannot identify the {what} by {name}: the model's other variances can stand in for it. That happens "
        "where two factors make the same groups, a slope's variable is constant within groups, or groups have no more "
        "rows than effects. Simplify the random part."
    )


def check_variation(problem: Problem, plain: Minimum, integral: Integral) -> None:
    """Refuse groups whose effects are in the fixed part already, or which leave nothing else to chance."""
    response, block = problem.training.design.response, problem.block
    absorbed = []
    if any(factor.size <= len(plain.coordinates.kept) for factor in problem.factors):
        columns = plain.coordinates.block(block).full()[plain.coordinates.kept]
        absorbed = [_effects(problem)[a] for a in among_fixed(problem.random, columns)]
    if absorbed:
        effect, name = absorbed[0]
        raise StatlinError(
            f"The fixed terms already give each group of {name} its own {effect.strip('()').lower()}, so the data "
            f"cannot identify a variance for it. Keep {name} among the fixed terms or the random ones, not both."
        )
    if isinstance(integral, GaussianIntegral):
        size = float(np.abs(block.y).max())
        if np.sqrt(integral.plain_variance) <= 1e-14 * size:
            raise StatlinError(f"The fixed terms fit {response.name} perfectly, so no variance is left to estimate.")
    elif response.classes and ((block.y == 0) | (block.y == 1)).all():
        alike = [
            problem.factors[f].name
            for f, factor in zip(problem.sequence, problem.random.factors)
            if "(Intercept)" in problem.factors[f].effects
            and np.array_equal(factor.groups.spread(block.y[factor.groups.members]), block.y)
        ]
        if alike:
            raise SeparationError(
                f"{response.name} never varies within a group of {listing(alike)}, so the variance between the groups "
                "has no finite estimate. Fit sl.logit to one row for each group, or with cluster=."
            )
