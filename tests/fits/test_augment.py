"""Every fit that predicts sets its predictions beside the data, and marks the rows beyond its training range."""

import numpy as np
import pandas as pd
import pytest
from fitters import CLASSIFIERS, FORMULA, scores
from numpy.testing import assert_allclose

import statlin as sl

BATCH = pd.DataFrame(
    {"ldl": [4, 4, 4, np.nan], "famhist": ["Absent", "Absent", "?", "Absent"], "age": [50, 600, 50, 50]}
)


@pytest.mark.parametrize("name", sorted(set(CLASSIFIERS) - {"multinomial", "ordinal"}))
def test_two_classes(name, heart):
    fit = CLASSIFIERS[name](FORMULA, heart)
    table = fit.augment(BATCH, unseen="nan")
    assert table["outside"].tolist() == [False, True, True, False]
    if "score" in table:
        assert_allclose(table["score"][:2], scores(fit, BATCH[:2]))
    else:
        assert_allclose(table["fitted"], fit.predict_proba(BATCH, unseen="nan")[1])


def test_more_classes_and_a_number(heart):
    data = heart.assign(size=pd.cut(heart.obesity, [0, 23, 27, 99], labels=["small", "mid", "large"]))
    fit = sl.lda("size ~ age + ldl", data)
    assert_allclose(fit.augment()[["fitted[small]", "fitted[mid]", "fitted[large]"]], fit.predict_proba())
    shrunk = sl.validate(sl.ols("sbp ~ age + ldl", data), 5).shrunk
    assert_allclose(shrunk.augment(BATCH)["fitted"], shrunk.predict(BATCH))
