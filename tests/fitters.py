"""Every classifier behind one signature, for the tests that all must pass."""

from functools import partial

import numpy as np

import statlin as sl

CLASSIFIERS = {
    "logit": sl.logit,
    "firth": partial(sl.logit, method="firth"),
    "probit": partial(sl.glm, family="binomial", link="probit"),
    "multinomial": sl.multinomial,
    "ordinal": sl.ordinal,
    "quasibinomial": partial(sl.glm, family="quasibinomial"),
    "lda": sl.lda,
    "qda": sl.qda,
    "rda": sl.rda,
    "naive_bayes": sl.naive_bayes,
    "fisher": sl.fisher_discriminant,
    "indicator": sl.indicator_regression,
    "hinge": partial(sl.margin_classifier, loss="hinge", lam=0.05),
    "squared_hinge": partial(sl.margin_classifier, loss="squared_hinge"),
    "exponential": partial(sl.margin_classifier, loss="exponential"),
    "ridge": partial(sl.ridge, lam=0.05),
    "lasso": partial(sl.lasso, lam=0.02),
    "one_vs_rest": partial(sl.one_vs_rest, sl.logit),
}
FORMULA = "chd ~ ldl + famhist + age"


def scores(fit, new=None):
    return np.asarray(fit.decision_function(new), dtype=float)


def message(call, *arguments, **options):
    """The text of the StatlinError that a call must raise."""
    try:
        call(*arguments, **options)
    except sl.StatlinError as error:
        return str(error)
    raise AssertionError("no error was raised")
