"""Evaluations by group, of batches with strange rows, and on Dask."""

import dask.dataframe as dd
import numpy as np
import pytest
from fitters import FORMULA, message
from numpy.testing import assert_allclose
from pytest import approx
from sklearn.metrics import brier_score_loss, roc_auc_score

import statlin as sl

HEART = sl.datasets.saheart().assign(year=2000 + np.arange(462) % 3)
FIT = sl.logit(FORMULA, HEART[::2])


@pytest.mark.parametrize("data", [HEART, dd.from_pandas(HEART, 3)], ids=["pandas", "dask"])
def test_each_group_is_scored_apart(data):
    found = FIT.evaluate(data, by="year")
    for year, rows in HEART.groupby("year"):
        p = FIT.predict_proba(rows)[1]
        expected = [len(rows), roc_auc_score(rows.chd, p), brier_score_loss(rows.chd, p)]
        assert_allclose(found.table.loc[year, ["nobs", "auc", "brier"]], expected)
    assert list(found) == [2000, 2001, 2002] and "by group" in str(found)


def test_dask_gives_the_auc_calibration_and_gains():
    found, expected = FIT.evaluate(dd.from_pandas(HEART, 3)), FIT.evaluate(HEART)
    assert (found.roc.auc, found.roc.ks) == approx((expected.roc.auc, expected.roc.ks))
    assert found.calibration().slope == approx(expected.calibration().slope)
    assert_allclose(found.gains(), expected.gains())
    assert "binned scores" in str(found)


def test_strange_rows_are_counted():
    batch = HEART.astype({"famhist": str})
    batch.loc[:2, "famhist"], batch.loc[3:6, "ldl"] = "Unknown", 400
    assert "'Unknown'" in message(FIT.evaluate, batch)
    found = sl.logit(FORMULA, HEART).evaluate(batch, unseen="nan")
    assert (found.nobs, found.n_unscored, found.n_outside) == (459, 3, 4) and "range of ldl (4)" in str(found)


def test_curves_side_by_side_are_on_the_same_rows():
    gaps = HEART.assign(ldl=HEART.ldl.mask(HEART.age < 30))
    fits = {"age": sl.logit("chd ~ age", gaps), "ldl": sl.logit("chd ~ ldl", gaps)}
    complete = gaps.dropna()
    labels = [text.get_text() for text in sl.plot.roc(fits).get_legend().get_texts()]
    assert labels[0] == f"age: AUC {roc_auc_score(complete.chd, complete.age):.3f}"
    assert "different rows" in message(sl.plot.roc, {name: sl.roc(gaps.chd, fit.fitted) for name, fit in fits.items()})
    benefits = {name: sl.net_benefit(gaps.chd, fit.fitted) for name, fit in fits.items()}
    assert "different rows" in message(sl.plot.decision_curve, benefits)


def test_the_plots_of_a_risk_score():
    held = FIT.evaluate(HEART[1::2])
    assert_allclose(sl.plot.calibration(held).lines[-1].get_ydata(), held.calibration().curve["observed"])
    assert_allclose(sl.plot.lift(held).lines[0].get_ydata(), held.gains(20)["cumulative_lift"])
    assert sl.plot.gains(held).lines[0].get_xydata()[-1] == approx([1, 1])
