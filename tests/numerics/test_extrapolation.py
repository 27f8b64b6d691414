"""A sample of the rows stands in for a pass, and changes no answer."""

from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import statlin as sl
from statlin.data.partitions import Partitions


@pytest.mark.parametrize(
    ("fitter", "response"),
    [(sl.logit, "I(y > 1)"), (partial(sl.glm, family="poisson"), "y"), (sl.multinomial, "pmin(y, 2)")],
    ids=["logit", "poisson", "multinomial"],
)
def test_three_passes_give_the_answer_in_memory(fitter, response, monkeypatch):
    random = np.random.default_rng(0)
    x, z = random.normal(size=(2, 250_000))
    data = pd.DataFrame({"x": x, "z": z, "y": random.poisson(np.exp(0.5 * x - 0.2 * z))}).sort_values("y")
    passes, reduce = [], Partitions.reduce
    monkeypatch.setattr(Partitions, "reduce", lambda *arguments: passes.append(1) or reduce(*arguments))
    found = fitter(f"{response} ~ x + z", dd.from_pandas(data.reset_index(drop=True), npartitions=3))
    expected = fitter(f"{response} ~ x + z", data)
    assert_allclose(found.coef, expected.coef, atol=1e-10)
    assert_allclose(found.se, expected.se, rtol=1e-6)
    assert len(passes) == 3
