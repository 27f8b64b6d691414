"""Survey designs beside R's survey, and marginal effects beside R's marginaleffects. Both sides fit the model."""

from collections.abc import Iterator

import numpy as np
from harness import InR, Line, binary, close, race

import statlin as sl


def _survey(rows: int, strata: int, clusters: int, goal: float) -> list[Line]:
    data, random = binary(rows, 10), np.random.default_rng(1)
    formula = "y ~ " + " + ".join(data.columns[:-1])
    data["w"] = random.lognormal(5, 0.6, rows)
    data["s"] = random.integers(strata, size=rows)
    data["c"] = random.integers(clusters, size=rows)
    design = "svydesign(~c, strata = ~s, weights = ~w, data = d, nest = TRUE)"
    peer = InR(data, f"SE(svyglm({formula}, {design}, family = quasibinomial))", setup="library(survey)")

    def ours() -> np.ndarray:
        return sl.logit(formula, data, sampling_weights="w", strata="s", cluster="c").se.to_numpy()

    job = f"Survey logit, {rows:,} x 10 in {strata * clusters:,} clusters"
    return race(job, ours, {"svyglm": peer}, goal, close(1e-4))


def _marginal_effects(rows: int, levels: int, goal: float, only_x0: bool = False) -> list[Line]:
    data = binary(rows, 5)
    data["g"] = [f"g{k:03}" for k in np.random.default_rng(1).integers(levels, size=rows)]
    variables = '"x0"' if only_x0 else "NULL"
    timed = f"avg_slopes(glm(y ~ ., binomial, d), variables = {variables})"
    peer = InR(data, timed, "with(result, c(estimate, std.error)[term == 'x0'])", "library(marginaleffects)")

    def ours() -> np.ndarray:
        return sl.logit("y ~ .", data).marginal_effects().loc["x0", ["estimate", "se"]].to_numpy()

    job = f"Marginal effects, {rows:,} x 5 and a factor of {levels} levels"
    name = f"marginaleffects, for 1 of the {levels + 4} effects" if only_x0 else "marginaleffects"
    return race(job, ours, {name: peer}, goal, close(1e-3))


def survey() -> Iterator[Line]:
    yield from _survey(200_000, 50, 50, 10)
    yield from _survey(400, 5, 6, 1)


def marginal_effects() -> Iterator[Line]:
    yield from _marginal_effects(100_000, 4, 10)
    yield from _marginal_effects(400, 4, 1)


def marginal_effects_of_many_levels() -> Iterator[Line]:
    """marginaleffects builds every row at every level, which here would take over 30 GB. So it finds one slope."""
    yield from _marginal_effects(100_000, 200, 10, only_x0=True)
