"""One small fit of each kind. Running this file saves those that are not yet in saved/, with their predictions.

A file in saved/ is never written again: every later release must go on opening it.
"""

import json
import warnings
from pathlib import Path

import numpy as np

import statlin as sl

SAVED = Path(__file__).with_name("saved")
ROW = np.arange(462)
DATA = sl.datasets.saheart().assign(site=ROW % 8, w=1 + ROW % 7, n=2 + ROW % 3, ward=ROW % 310)
DATA = DATA.assign(
    grade=np.digitize(DATA.sbp, [125, 145]),
    visits=(DATA.alcohol // 10).astype(int),
    rare=(DATA.chd == 1) & (DATA.age > 63),
    gap=DATA.ldl.mask(ROW % 9 == 0),
)
NEW = DATA[:40:4]
TWO, THREE = "chd ~ ldl + famhist", "grade ~ age + famhist"
CURVES = "ns(age, 3) + bs(ldl, 4) + poly(sbp, 2) + rcs(obesity, 3) + cr(typea, df = 3) + scale(alcohol)"
CUTS = "cut(age, 3) + C(factor(site), contr.sum) + I(ldl > median(ldl)) + center(sbp) + offset(tobacco / 10)"

KINDS = {
    "logit": lambda: sl.logit("chd ~ ldl * famhist", DATA),
    "curves": lambda: sl.logit(f"chd ~ {CURVES}", DATA),
    "cuts": lambda: sl.logit(f"chd ~ {CUTS}", DATA),
    "grouped": lambda: sl.glm("cbind(chd, n) ~ ldl", DATA, family="binomial", link="cloglog"),
    "firth": lambda: sl.logit(TWO, DATA, method="firth"),
    "separated": lambda: sl.logit("chd ~ ldl + rare", DATA),
    "redundant": lambda: sl.logit("chd ~ ldl + I(2 * ldl) + I(ldl + age / 1e6)", DATA, cov="HC3"),
    "survey": lambda: sl.logit(TWO, DATA, sampling_weights="w", strata="n", cluster="site", subset="age > 20"),
    "stepwise": lambda: sl.step(sl.logit("chd ~ ldl + alcohol + famhist", DATA)),
    "pooled": lambda: sl.logit("chd ~ gap + age", sl.impute(DATA[["chd", "gap", "age"]], m=3, iterations=2)),
    "shrunk": lambda: sl.validate(sl.logit(TWO, DATA), 5).shrunk,
    "ols": lambda: sl.ols("sbp ~ age + famhist", DATA, weights="w"),
    "large_factor": lambda: sl.ols("sbp ~ age + factor(ward)", DATA),
    "gamma": lambda: sl.glm("ldl ~ age", DATA, family="gamma"),
    "quasipoisson": lambda: sl.glm("visits ~ age", DATA, family="quasipoisson"),
    "negative_binomial": lambda: sl.glm("visits ~ age", DATA, family="negative_binomial"),
    "multinomial": lambda: sl.multinomial(THREE, DATA),
    "ordinal": lambda: sl.ordinal(THREE, DATA),
    "conditional": lambda: sl.conditional_logit("chd ~ ldl + strata(site)", DATA),
    "mixed": lambda: sl.mixed("chd ~ ldl + (1 | grade)", DATA),
    "mixed_gaussian": lambda: sl.mixed("sbp ~ age + (ldl | grade) + (1 | site)", DATA),
    "lda": lambda: sl.lda(THREE, DATA),
    "qda": lambda: sl.qda(THREE, DATA),
    "rda": lambda: sl.rda(THREE, DATA, alpha=0.5, gamma=0.9),
    "fisher": lambda: sl.fisher_discriminant(TWO, DATA),
    "indicator": lambda: sl.indicator_regression(THREE, DATA),
    "naive_bayes": lambda: sl.naive_bayes(THREE, DATA),
    "gaussian_bayes": lambda: sl.gaussian_bayes(DATA.groupby("chd")[["age", "ldl"]].mean(), np.diag([200, 4])),
    "hinge": lambda: sl.margin_classifier(TWO, DATA, loss="hinge", lam=0.05),
    "one_vs_rest": lambda: sl.one_vs_rest(sl.logit, THREE, DATA),
    "lasso": lambda: sl.lasso(TWO, DATA, folds=3),
    "ridge": lambda: sl.ridge("sbp ~ age + famhist", DATA, lam=0.1),
    "group_lasso": lambda: sl.group_lasso("visits ~ age + factor(site)", DATA, family="poisson", lam=0.1),
}


def fitted(kind):
    with warnings.catch_warnings(action="ignore", category=sl.SeparationWarning):
        return KINDS[kind]()


def predictions(fit):
    """The probabilities, or else the scores or means, of the new rows."""
    if not hasattr(fit, "classes"):
        return fit.predict(NEW).to_numpy()
    try:
        return fit.predict_proba(NEW).to_numpy()
    except sl.StatlinError:
        return fit.decision_function(NEW).to_numpy()


if __name__ == "__main__":
    SAVED.mkdir(exist_ok=True)
    for kind in KINDS:
        if not (SAVED / f"{kind}.json").exists():
            fit = fitted(kind)
            fit.save(SAVED / f"{kind}.json")
            answers = {"predictions": predictions(fit).tolist()}
            if hasattr(fit, "se"):
                answers["se"] = np.nan_to_num(fit.se).tolist()
            (SAVED / f"{kind}.expected.json").write_text(json.dumps(answers) + "\n")
