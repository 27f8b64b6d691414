"""statlin's numbers beside R's."""

import functools
import json

import numpy as np
import pytest
from r.cases import CASES, VALUES, frames

import statlin as sl

WANTED, NAMES = json.loads(VALUES.read_text()), {"sl": sl, **frames()}


@functools.cache
def fitted(code):
    return eval(code, NAMES)


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_r(name):
    fit, expression, _, _, rtol = CASES[name]
    got, want = np.ravel(eval(expression, NAMES | {"f": fitted(fit)})).astype(float), np.array(WANTED[name], float)
    assert got.shape == want.shape
    np.testing.assert_allclose(got, want, rtol=rtol, atol=0.01 * rtol * np.nanmax(np.abs(want)))
