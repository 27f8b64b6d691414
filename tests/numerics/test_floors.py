"""The floor under the loss of a model that lacks some columns."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from statlin.numerics.blocks.block import Block
from statlin.numerics.blocks.reduction import Blocks
from statlin.numerics.losses.families import Binomial, Gaussian, Poisson
from statlin.numerics.losses.loss import Softmax
from statlin.numerics.optimisation.objective import Objective
from statlin.numerics.optimisation.submodels import Submodels
from statlin.numerics.subsets.floors import Floors

SPANS = [range(1, 2), range(2, 3), range(1, 3)]


def rises(loss, n, seed, signal):
    """What dropping each span adds to the loss of a model and of a smaller one: the floors, and the truth."""
    random = np.random.default_rng(seed)
    x = np.vstack([np.ones(n), random.standard_t(3, size=(3, n))])
    scores = signal * np.tanh(x[1:]) + random.gumbel(size=(3, n))
    y = {"gaussian": scores[0], "binomial": (scores[0] > scores[1]) * 1.0, "poisson": np.round(np.abs(scores[0]))}
    block = Block(x, scores.argmax(axis=0) if isinstance(loss, Softmax) else y[loss.name], random.uniform(0.1, 3, n))
    submodels = Submodels(Objective(Blocks.of(block), loss))
    floors, bounds, truth = Floors(submodels), [], []
    for parent in (submodels.fit(np.arange(4)), submodels.fit(np.arange(3))):
        bounds += list(floors.without(parent, SPANS) - parent.value)
        truth += [submodels.fit(np.setdiff1d(parent.columns, span)).value - parent.value for span in SPANS]
    return np.array(bounds), np.array(truth)


@pytest.mark.parametrize("loss", [Gaussian("identity"), Binomial("logit"), Poisson("log"), Softmax(3)])
@given(st.integers(25, 300), st.integers(0, 1000), st.sampled_from([0, 1, 3]))
def test_no_model_is_below_its_floor(loss, n, seed, signal):
    floor, truth = rises(loss, n, seed, signal)
    assert (floor <= truth + 1e-8).all()


def test_the_floor_is_close_where_effects_are_weak():
    floor, truth = rises(Binomial("logit"), 5000, 0, 0)
    assert (floor > 0.6 * truth).all()
