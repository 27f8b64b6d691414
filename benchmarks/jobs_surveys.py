"""Survey designs beside R's survey, and marginal effects beside R's marginaleffects. Both sides fit the model."""

from collections.abc import Iterator

import numpy as np
from harness import InR, Line, binary, close, race

import statlin as sl


def survey() -> Iterator[Line]:
    data, random = binary(200_000, 10), np.random.default_rng(1)
    formula = "y ~ " + " + ".join(data.columns[:-1])
    data["w"], data["s"], data["c"] = random.lognormal(5, 0.6, len(data)), *random.integers(50, size=(2, len(data)))
    design = "svydesign(~c, strata = ~s, weights = ~w, data = d, nest = TRUE)"
    peer = InR(data, f"SE(svyglm({formula}, {design}, family = quasibinomial))", setup="library(survey)")

    def ours() -> np.ndarray:
        return sl.logit(formula, data, sampling_weights="w", strata="s", cluster="c").se.to_numpy()

    yield from race("Survey logit, 200,000 x 10 in 2,500 clusters", ours, {"svyglm": peer}, 10, close(1e-4))


def marginal_effects() -> Iterator[Line]:
    """marginaleffects holds every row's derivatives for every level, so beside 200 levels it gets the numbers only."""
    data = binary(100_000, 5)
    numbers = list(data.columns[:-1])
    for levels in (4, 200):
        data["g"] = [f"g{k:03}" for k in np.random.default_rng(1).integers(levels, size=len(data))]
        asked = [*numbers, "g"] if levels == 4 else numbers
        variables = ", ".join(map(repr, asked))
        timed = f"avg_slopes(glm(y ~ ., binomial, d), variables = c({variables}))"
        peer = InR(data, timed, "result$std.error[result$term != 'g']", "library(marginaleffects)")

        def ours() -> np.ndarray:
            return sl.logit("y ~ .", data).marginal_effects()["se"][numbers].to_numpy()

        job = f"Marginal effects, 100,000 x 5 and a factor of {levels} levels"
        yield from race(job, ours, {"marginaleffects": peer}, 10, close(1e-3))
