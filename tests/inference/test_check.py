"""check() finds what is wrong, seldom cries wolf, and gives advice that works."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import special

import statlin as sl

HEART = sl.datasets.saheart()


def simulated(seed, n=300):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(size=n), "u": rng.lognormal(size=n), "g": rng.choice(list("abc"), n)})
    return rng, data, 0.7 * data.x + 0.1 * data.u.clip(upper=10)


def flagged(fit):
    return set(fit.check().table.query("attention").index)


def advised_update(fit, topic):
    """Make the call that a finding advises, as it is written."""
    advice = fit.check().table["finding"][topic]
    return eval("fit." + re.search(r"update\((cov=\"\w+\"|'.*')\)", advice)[0])


@pytest.mark.parametrize(
    ("topic", "formula", "data"),
    [
        ("Redundancy", "chd ~ age + I(2 * age)", HEART),
        ("Events per parameter", "chd ~ age + ldl + sbp", HEART[:50]),
        ("Collinearity", "chd ~ age + I(age + ldl / 9)", HEART),
        ("Influential rows", "chd ~ ldl", HEART.assign(ldl=HEART.ldl.mask(HEART.index == 2, 60))),
        ("Calibration", "I(abs(age - 40) > 9) ~ age", HEART),
        ("Curvature", "I(abs(age - 40) > 9) ~ age", HEART),
        ("Missing values", "chd ~ age", HEART.assign(age=HEART.age.mask(HEART.index < 99))),
    ],
)
def test_each_fault_is_found(topic, formula, data):
    assert topic in flagged(sl.logit(formula, data))
    assert not flagged(sl.logit("chd ~ 0 + famhist + age + ldl", HEART))


def test_a_curve_is_found_and_its_remedy_clears_it():
    rng, data, eta = simulated(0)
    fit = sl.ols("y ~ `x 1` + g", data.assign(y=eta + 0.5 * data.x**2 + rng.normal(size=300), **{"x 1": data.x}))
    assert "Curvature" in flagged(fit)
    assert "Curvature" not in flagged(advised_update(fit, "Curvature"))


@pytest.mark.parametrize("spread", ["np.exp(0.5 * x)", "1 + 2 * (g == 'b')"])
def test_unequal_variance_is_found_and_is_no_curve(spread):
    rng, data, eta = simulated(1)
    fit = sl.ols("y ~ x + u + g", data.assign(y=eta + eval(spread, {"np": np, **data}) * rng.normal(size=300)))
    assert flagged(fit) - {"Influential rows"} == {"Variance"}
    assert "Variance" not in flagged(advised_update(fit, "Variance"))


def test_overdispersion_is_no_influence():
    rng, data, eta = simulated(2, 100)
    data["y"] = rng.poisson(np.exp(5 + eta) * rng.gamma(8, 1 / 8, 100))
    fit = sl.glm("y ~ x + g", data, family="poisson")
    assert fit.influence()["cooks_distance"].max() > 0.5 and flagged(fit) == {"Dispersion"}
    for family in re.findall(r'"(\w+)"', fit.check().table["finding"]["Dispersion"]):
        assert not flagged(sl.glm("y ~ x + g", data, family=family))


def test_false_alarms_are_rare_on_true_models():
    alarms = 0
    for seed in range(40):
        rng, data, eta = simulated(seed)
        data["u"] = data.u.clip(upper=10)
        fits = [
            sl.ols("y ~ x + u + g", data.assign(y=eta + rng.standard_t(3, 300))),
            sl.glm("y ~ x + u + g", data.assign(y=rng.gamma(1.5, np.exp(eta))), family="gamma", link="log"),
            sl.logit("y ~ x + u + g", data.assign(y=rng.random(300) < special.expit(eta - 1.5))),
        ]
        alarms += sum(len(flagged(fit) & {"Curvature", "Variance", "Calibration"}) for fit in fits)
    assert alarms <= 6  # of 240 tests at the 1% level


def test_counts_are_checked_as_their_rows():
    counted = HEART.assign(n=1 + HEART.index % 3)
    table = sl.ols("sbp ~ age + ldl", counted, freq="n").check().table
    expanded = sl.ols("sbp ~ age + ldl", counted.loc[counted.index.repeat(counted.n)]).check().table
    assert table["attention"].equals(expanded["attention"])
