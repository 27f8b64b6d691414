"""Every result shows only documented names, cannot be changed, and has its class in ``sl.results``."""

import contextlib
import functools
import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pytest

import statlin as sl

HEART = sl.datasets.saheart()
DATA = HEART.assign(grade=np.digitize(HEART.sbp, [125, 145]), gap=HEART.ldl.mask(np.arange(462) % 9 == 0))


@functools.cache
def logit():
    return sl.logit("chd ~ age + famhist", DATA)


@functools.cache
def three_classes():
    return sl.lda("grade ~ age + ldl", DATA).evaluate(DATA)


RESULTS = {
    "Bootstrap": lambda: sl.bootstrap(logit(), 5),
    "Calibration": lambda: logit().calibration(DATA),
    "Calibrations": lambda: three_classes().calibration(),
    "Check": lambda: logit().check(),
    "Comparison": lambda: sl.compare({"a": logit(), "b": logit().update(". ~ age")}, DATA),
    "Confusion": lambda: three_classes().confusion,
    "Curves": lambda: three_classes().roc,
    "Equation": lambda: logit().equation(),
    "Evaluation": three_classes,
    "Evaluations": lambda: logit().evaluate(by="famhist"),
    "Imputations": lambda: sl.impute(DATA[["chd", "gap", "age"]], m=2, iterations=1),
    "PaperTable": lambda: sl.odds_table(logit()),
    "PenaltyPath": lambda: sl.penalty_path("chd ~ age + ldl", DATA),
    "Points": lambda: logit().points(),
    "PrecisionRecall": lambda: sl.precision_recall(DATA.chd, DATA.age),
    "Report": lambda: logit().summary(),
    "Roc": lambda: sl.roc(DATA.chd, DATA.age),
    "Sentences": lambda: logit().interpret(),
    "Stability": lambda: sl.psi(DATA.age, DATA.age + 2),
    "Subgroups": lambda: sl.subgroups(logit(), "famhist", by="age > 50"),
    "Subsets": lambda: sl.best_subset("chd ~ age + ldl", DATA),
    "TestResult": lambda: logit().wald_test("age"),
    "Tuning": lambda: sl.tune(sl.rda("grade ~ age + ldl", DATA), alpha=[0, 1], folds=2),
    "Validation": lambda: sl.validate(logit(), 3),
}


def test_every_class_but_the_fits_is_tried_here():
    others = {name for name in sl.results.__all__ if not issubclass(getattr(sl.results, name), sl.results.Fit)}
    assert others == RESULTS.keys()


@pytest.mark.parametrize("kind", RESULTS)
def test_a_result_shows_only_documented_names_and_cannot_be_changed(kind):
    result = RESULTS[kind]()
    assert type(result) is getattr(sl.results, kind)
    ours = [each for each in type(result).__mro__ if each.__module__.startswith("statlin")]
    inherited = {name for each in type(result).__mro__ if each not in ours for name in dir(each)}
    described = " ".join(each.__doc__ or "" for each in ours)
    for name in (name for name in dir(result) if not name.startswith("_") and name not in inherited):
        member = getattr(type(result), name, None)
        assert ">>>" in member.__doc__ if callable(member) else re.search(rf"\b{name}\b", described), name
        with pytest.raises(AttributeError):
            setattr(result, name, None)
    with pytest.raises(AttributeError):
        result.misspelt = None
    if isinstance(result, Mapping):
        with pytest.raises(TypeError):
            result["another"] = None


@pytest.mark.parametrize("kind", RESULTS)
def test_editing_a_table_leaves_its_result_alone(kind):
    result = RESULTS[kind]()
    for name in (name for name in dir(result) if not name.startswith("_")):
        with contextlib.suppress(sl.StatlinError):
            if isinstance(table := getattr(result, name), pd.DataFrame | pd.Series):
                table.index = ["edited"] * len(table)
                assert "edited" not in list(getattr(result, name).index), name
