"""Data as people type it: the same answer as clean data, or an error that names the cause."""

import datetime
import decimal
import io
import pickle

import numpy as np
import pandas as pd
import pytest
from fitters import CLASSIFIERS, FORMULA, message, scores
from numpy.testing import assert_allclose

import statlin as sl

pytestmark = pytest.mark.filterwarnings("error")
every_classifier = pytest.mark.parametrize("fitter", CLASSIFIERS.values(), ids=CLASSIFIERS)


def as_typed(heart):
    text = heart.to_csv(index=False).replace(",", ", ").replace("Absent", "Absent ", 40) + ",,,,,,,,,\n" * 2
    return pd.read_csv(io.StringIO(text))


SAME_DATA = {
    "typed": as_typed,
    "nullable": lambda d: d.convert_dtypes(),
    "arrow": lambda d: d.astype({"famhist": str}).convert_dtypes(dtype_backend="pyarrow"),
    "object": lambda d: d.astype(object),
    "decimal": lambda d: d.assign(ldl=[decimal.Decimal(str(v)) for v in d.ldl], age=d.age.astype("int8")),
    "booleans": lambda d: d.assign(famhist=d.famhist == "Present", chd=d.chd == 1),
    "words": lambda d: d.assign(chd=np.where(d.chd, "Yes", "no")),
    "unused level": lambda d: d.assign(famhist=pd.Categorical(d.famhist, ["?", "Absent", "Present"], ordered=True)),
    "look-alikes": lambda d: d.assign(famhist=np.where(d.famhist == "Absent", "A", ["Pé", "Pe\u0301\u200b"] * 231)),
    "repeated labels": lambda d: d.set_axis([0] * len(d)),
    "dates": lambda d: d.assign(age=pd.Timestamp("2020-01-01") + pd.to_timedelta(d.age, "D")),
    "date objects": lambda d: d.assign(age=[datetime.date(2020, 1, 1) + datetime.timedelta(n) for n in d.age]),
    "mapping": lambda d: {name: list(column) for name, column in d.items()},
}


@every_classifier
@pytest.mark.parametrize("change", SAME_DATA.values(), ids=SAME_DATA)
def test_same_answer_as_clean_data(fitter, change, heart):
    if fitter is sl.ordinal and change is SAME_DATA["words"]:
        assert "order=" in message(fitter, FORMULA, change(heart))
        return
    fit = fitter(FORMULA, change(heart))
    assert_allclose(scores(fit, change(heart))[:462], scores(fitter(FORMULA, heart)), atol=1e-6)
    assert fit.nobs == 462 and "chd" in str(fit)


BAD_DATA = {
    "no rows": (lambda d: d[:0], "no rows"),
    "one class": (lambda d: d[d.chd == 0], "only one class"),
    "one level": (lambda d: d[d.famhist == "Absent"], "only one level"),
    "repeated name": (lambda d: pd.concat([d, d.age], axis=1), "2 columns named 'age'"),
    "infinite": (lambda d: d.assign(ldl=d.ldl.where(d.index != 7, np.inf)), "ldl is infinite"),
    "huge": (lambda d: d.assign(ldl=d.ldl * 1e200), "ldl is infinite"),
    "stray mark": (lambda d: d.assign(ldl=d.ldl.astype(str).where(d.index != 7, "?")), "'?'"),
    "decimal comma": (lambda d: d.assign(ldl=d.ldl.astype(str).str.replace(".", ",")), "'0,98'"),
    "case": (lambda d: d.assign(famhist=d.famhist.astype(str).where(d.index != 7, "present")), "'present'"),
    "full stop": (lambda d: d.assign(famhist=d.famhist.astype(str).where(d.index != 7, "Present.")), "'Present.'"),
    "in the index": (lambda d: d.set_index("age"), "reset_index"),
    "empty column": (lambda d: d.assign(ldl=None), "ldl (462)"),
    "lists": (lambda d: d.assign(ldl=[[1]] * len(d)), "containers"),
    "identifier": (lambda d: d.assign(famhist=[f"id{i}" for i in d.index]), "identifier"),
    "separator": (lambda d: pd.read_csv(io.StringIO(d.to_csv(sep=";"))), "sep=';'"),
    "title row": (lambda d: pd.read_csv(io.StringIO("Study" + "," * 10 + "\n" + d.to_csv())), "title row"),
    "two other cases": (lambda d: d.rename(columns={"age": "Age", "sbp": "AGE"}), "no column 'age'"),
    "array": (lambda d: d.to_numpy(), "named columns"),
}


@every_classifier
@pytest.mark.parametrize(("change", "words"), BAD_DATA.values(), ids=BAD_DATA)
def test_error_names_the_cause(fitter, change, words, heart):
    assert words in message(fitter, FORMULA, change(heart))


@every_classifier
def test_missing_values(fitter, heart):
    holes = heart.astype({"famhist": object})
    holes.loc[3, "ldl"], holes.loc[5, "famhist"], holes.loc[9, "sbp"] = np.nan, " ", np.nan
    fit = fitter(FORMULA, holes)
    assert (fit.nobs, fit.n_dropped) == (460, 2) and "ldl (1)" in fit.summary()
    assert_allclose(scores(fit, heart), scores(fitter(FORMULA, heart.drop([3, 5])), heart), atol=1e-6)
    for predicted in (fit.predict(), fit.predict(holes), fit.decision_function(holes)):
        assert list(predicted.index[predicted.isna()]) == [3, 5]
    assert fit.predict(holes.loc[[3]]).isna().all() and fit.predict(holes[:0]).empty
    assert fit.evaluate(holes).n_dropped == 2
    assert "ldl" in message(fitter, FORMULA, holes, missing="raise")


@every_classifier
def test_new_rows_that_do_not_fit(fitter, heart):
    fit = fitter(FORMULA, heart)
    assert "'Maybe'" in message(fit.predict, heart.assign(famhist="Maybe"))
    assert "numbers now" in message(fit.predict, heart.assign(famhist=1))
    assert "held numbers" in message(fit.predict, heart.assign(age="old"))
    assert "dates" in message(fit.predict, heart.assign(age=pd.Timestamp("2020-01-01")))
    assert "'age'" in message(fit.predict, heart.drop(columns="age"))
    assert "not seen: 2" in message(fit.evaluate, heart.assign(chd=heart.chd * 2))


@pytest.mark.parametrize(
    "name", [name for name in CLASSIFIERS if name not in ("hinge", "ridge", "lasso", "naive_bayes")]
)
def test_redundant_columns(name, heart):
    fitter, data = CLASSIFIERS[name], heart.assign(total=heart.ldl + heart.age, third=(heart.ldl + 0.3) - heart.ldl)
    fit = fitter(FORMULA + " + total + third", data)
    assert list(fit.aliased) == ["total", "third"] and "total and third" in fit.summary()
    assert_allclose(scores(fit, data), scores(fitter(FORMULA, heart)), atol=1e-6)
    with pytest.warns(sl.StatlinWarning, match="total"):
        assert list(fit.predict(data[:2].assign(total=[data.total[0], 0])).isna()) == [False, True]


@every_classifier
def test_a_fit_is_a_snapshot_and_pickles_only_what_it_uses(fitter, heart):
    data = heart.assign(secret="confidential")
    fit = fitter(FORMULA, data)
    before, stored = scores(fit), pickle.dumps(fit)
    data.loc[:, "ldl"] = 0.0
    assert b"confidential" not in stored and b"secret" not in stored
    for each in (fit, fit.update(), pickle.loads(stored), pickle.loads(stored).update(missing="raise")):
        assert_allclose(scores(each), before)
    assert "pickled" in message(pickle.loads(stored).update, ". ~ . + sbp")
    with pytest.raises(AttributeError):
        fit.sample = None


@every_classifier
def test_options_are_checked(fitter, heart):
    assert "Did you mean 'missing'" in message(fitter, FORMULA, heart, misisng="drop")
    assert "negative" in message(fitter, FORMULA, heart, freq=heart.age - 20)
    assert "fractional" in message(fitter, FORMULA, heart, freq="ldl")
    assert "3 values for 462 rows" in message(fitter, FORMULA, heart, freq=[1, 2, 3])
    assert "no level 'x'" in message(fitter, FORMULA, heart, ref={"famhist": "x"})
    assert "formula comes first" in message(fitter, heart, FORMULA)


def test_a_series_is_matched_by_label_and_an_array_by_position(heart):
    weights = 1 + heart.age % 3
    by_name = sl.logit("chd ~ .", heart.assign(w=weights), freq="w").coef
    assert_allclose(sl.logit("chd ~ .", heart, freq=weights[::-1]).coef, by_name)
    assert_allclose(sl.logit("chd ~ .", heart, sampling_weights=list(weights)).coef, by_name)
    assert "lacks the rows" in message(sl.logit, FORMULA, heart, freq=weights[5:])


def test_fractional_weights_are_sampling_weights(heart):
    fit = sl.logit(FORMULA, heart, weights=heart.sbp / 140)
    assert "from the survey design" in fit.summary()
    assert_allclose(fit.se, fit.update(weights=heart.sbp / 1.4).se, rtol=1e-7)


def test_an_empty_cell_cannot_be_predicted(heart):
    data = heart.assign(old=heart.age > 60).query("not (old and famhist == 'Absent')")
    fit = sl.logit("chd ~ old * famhist", data)
    with pytest.warns(sl.StatlinWarning):
        assert np.isnan(fit.contrast({"old": True}, {"old": False})["estimate"])
    with pytest.warns(sl.StatlinWarning):
        assert list(fit.odds_ratios()["odds_ratio"].isna()) == [True, False, False, True]


def test_oversized_input_is_refused_before_any_work():
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 50))).add_prefix("x").assign(y=[0, 1] * 30)
    assert ".^10" in message(sl.logit, "y ~ .^10", wide)
    assert "5,000" in message(sl.logit, "y ~ .^3", wide)
    many = pd.DataFrame({"id": np.arange(200_000).astype(str), "y": np.arange(200_000) % 2}).assign(
        id=lambda d: "p" + d.id
    )
    assert "'id' has 200,000 levels" in message(sl.logit, "y ~ id", many)
    assert "too many distinct" in message(sl.multinomial, "id ~ y", many)
