"""A case's points, added up by hand, give the fit's prediction."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from fitters import CLASSIFIERS, message
from numpy.testing import assert_allclose

import statlin as sl

CASE = {"age": 47.0, "ldl": 5.5, "sbp": 150.0, "famhist": "Present"}


def added_up(fit, numbers=("age", "ldl")):
    """The linear predictor of the case, from the table of points alone."""
    score = fit.points({name: [CASE[name], 2] for name in numbers})
    table = score.table
    is_own = table["value"] == table["predictor"].map(CASE)
    is_own &= table["given"].isin(["", "famhist = Present"])
    return score.intercept + score.slope * table.loc[is_own, "points"].sum()


@pytest.mark.parametrize("right", ["age + ldl + famhist", "ns(age, 3) * famhist + log(ldl)", "age + offset(ldl / 9)"])
def test_points_add_up_to_the_log_odds(right, heart, tmp_path):
    fit = sl.logit(f"chd ~ {right}", heart)
    fit.save(tmp_path / "model.json")
    assert_allclose(added_up(sl.load(tmp_path / "model.json")), fit.decision_function(pd.DataFrame([CASE])))


@pytest.mark.parametrize("name", ["probit", "multinomial", "lda", "fisher", "hinge", "lasso"])
def test_every_linear_classifier(name, heart):
    fit = CLASSIFIERS[name]("chd ~ age + ldl + famhist", heart)
    assert_allclose(added_up(fit), fit.decision_function(pd.DataFrame([CASE])))


def test_the_totals_of_a_rate(heart):
    score = sl.glm("typea ~ age + offset(log(sbp))", heart, family="poisson").points()
    assert_allclose(score.totals.iloc[:, 0], np.exp(score.intercept + score.slope * score.totals.index))
    assert score.table["points"].max() == pytest.approx(100)


@pytest.mark.parametrize("fitter", [sl.qda, partial(sl.one_vs_rest, sl.logit)])
def test_a_model_without_one_linear_predictor_is_refused(fitter, heart):
    assert "equation()" in message(fitter("cut(sbp, 3) ~ age", heart).points)


def test_values_that_the_model_cannot_take_are_refused(heart):
    assert "values of age" in message(sl.logit("chd ~ log(age) + ldl", heart).points, {"age": [-1, 0]})


def test_a_missing_value_has_points_if_the_model_takes_it(heart):
    fit = sl.logit("chd ~ is.na(ldl) + ifelse(is.na(ldl), 0, ldl)", heart.assign(ldl=heart.ldl.mask(heart.age > 60)))
    score = fit.points()
    value, points = score.table.iloc[-1][["value", "points"]]
    assert np.isnan(value) and "missing" in [text.get_text() for text in sl.plot.nomogram(score).texts]
    assert_allclose(score.intercept + score.slope * points, fit.decision_function({"ldl": [np.nan]}))


def test_interpolating_between_the_listed_values_is_accurate(heart):
    fit = sl.logit("chd ~ log(alcohol + 0.5)", heart)
    score = fit.points()
    by_hand = np.interp(heart.alcohol, score.table["value"], score.table["points"])
    assert_allclose(by_hand, (fit.decision_function() - score.intercept) / score.slope, atol=1.5)


def test_the_table_gives_dates_as_dates(heart):
    dated = heart.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(20 * heart["age"], "D"))
    days = sl.logit("chd ~ day + ldl", dated).points().table.query("predictor == 'day'")["value"]
    assert [days.iloc[0], days.iloc[-1]] == [dated["day"].min(), dated["day"].max()]
