"""Stepwise selection, against R 4's `step` and against refitting every neighbour."""

import itertools

import numpy as np
import pandas as pd
import pytest
from searches import BOOK, CLASSES, SPLINES, mixed, noise

import statlin as sl


@pytest.mark.parametrize(
    ("start", "options", "changes", "value"),
    [
        (lambda d: sl.logit(BOOK, d), {}, "- alcohol - sbp - obesity", 495.443861006),
        (lambda d: sl.logit(SPLINES, d), {}, "- ns(alcohol, 4)", 502.0879441),
        (
            lambda d: sl.logit("chd ~ tobacco + ldl + famhist + age", d),
            {"scope": "~ .^2"},
            "+ ldl:famhist",
            488.174547362,
        ),
        (
            lambda d: sl.glm("chd ~ (sbp + ldl + famhist + age)^2", d, family="binomial", link="probit"),
            {"direction": "both"},
            "- ldl:age - sbp:ldl - famhist:age - sbp:age - sbp:famhist - sbp",
            497.353367753,
        ),
        (
            lambda d: sl.logit("chd ~ 1", d),
            {"direction": "forward", "criterion": "bic"},
            "+ age + famhist + tobacco + typea + ldl",
            512.49896738,
        ),
        (lambda d: sl.ols("sbp ~ .", d), {}, "- ldl - tobacco - famhist - typea - obesity - chd", 4018.48896419),
        (
            lambda d: sl.ols("sbp ~ .", d),
            {"scope": {"lower": "~ typea + ldl"}, "direction": "backward", "criterion": "bic"},
            "- tobacco - famhist - obesity - chd - alcohol",
            4050.01593704,
        ),
        (lambda d: sl.glm("typea ~ .", d, family="poisson"), {}, "- tobacco - famhist - sbp", 3519.52472175),
        (
            lambda d: sl.glm("ldl ~ .", d, family="gamma", link="log"),
            {},
            "- sbp - tobacco - age - obesity - famhist - typea",
            1756.00179714,
        ),
        (
            lambda d: sl.ols("sbp ~ ldl + age + both + typea + obesity", d.assign(both=d.ldl + d.age)),
            {},
            "- both - ldl - typea",
            4023.76502932,
        ),
        (lambda d: sl.multinomial(CLASSES, d), {}, "- famhist - tobacco", 904.023913262),
    ],
)
def test_step_takes_the_path_that_r_takes(heart, start, options, changes, value):
    first, criterion = start(heart), options.get("criterion", "aic")
    fit = sl.step(first, **options)
    assert " ".join(fit.steps["change"][1:]) == changes
    assert [getattr(fit, criterion), fit.steps[criterion].iloc[-1]] == pytest.approx([value] * 2, rel=1e-8)
    assert fit.steps[["deviance", "df_resid"]].iloc[-1].tolist() == pytest.approx([fit.deviance, fit.df_resid])
    assert type(fit) is type(first) and first.steps is None


def test_step_gives_the_textbook_table_and_tells_its_story(heart):
    fit = sl.step(sl.logit(BOOK, heart))
    assert fit.coef.round(3).tolist() == [-4.204, 0.081, 0.168, 0.924, 0.044]
    assert fit.se.round(3).tolist() == [0.498, 0.026, 0.054, 0.223, 0.010]
    assert all(words in fit.summary() for words in ("Backward selection by AIC", "- alcohol", "optimistic"))
    assert "optimistic" not in fit.update(". ~ . + sbp").summary()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("first", "scope", "intercept"),
    [
        ("a b c d e f g", "a:f b:c", True),
        ("a", "b c f g a:f a:b", True),
        ("f g a b c", "d", False),
        ("a:f g b", "f a c", True),
    ],
)
def test_each_step_is_the_best_one(seed, first, scope, intercept):
    data, model, terms = mixed(seed), set(first.split()), f"{first} {scope}".split()
    fit = sl.ols(f"y ~ {int(intercept)} + {' + '.join(first.split())}", data)
    chosen = sl.step(fit, scope=f"~ {' + '.join(terms)}")

    def refit(model):
        return sl.ols(" + ".join([f"y ~ {int(intercept)}", *sorted(model)]), data).aic

    def inside(a, b):
        return set(a.split(":")) < set(b.split(":"))

    for here, after in itertools.zip_longest(chosen.steps["aic"], chosen.steps["change"][1:]):
        moves = [t for t in model if not any(inside(t, other) for other in model)]
        moves += [t for t in terms if t not in model and all(m in model for m in terms if inside(m, t))]
        best = min(refit(model ^ {t}) for t in moves if intercept or model ^ {t})
        assert here == pytest.approx(refit(model))
        if after is None:
            assert best > here - 1e-6
        else:
            model ^= {next(t for t in moves if set(t.split(":")) == set(after[2:].split(":")))}
            assert refit(model) == pytest.approx(best) or refit(model) == pytest.approx(here)


def test_step_keeps_the_options_and_one_set_of_rows(heart):
    data = heart.assign(typea=heart.typea.mask(heart.index < 40), alcohol=heart.alcohol.mask(heart.index > 440))
    options = {"event": 0, "ref": {"famhist": "Present"}}
    fit = sl.step(sl.logit("chd ~ famhist + alcohol + age", data, **options), scope="~ . + typea + ldl")
    same = sl.logit(fit.formula, data.dropna(), **options)
    assert "alcohol" not in fit.formula and (fit.nobs, fit.n_dropped) == (401, 61)
    pd.testing.assert_series_equal(fit.coef, same.coef)
    assert fit.steps["aic"][0] == pytest.approx(same.update("chd ~ famhist + alcohol + age").aic)
    assert "leaves out 40 rows" in fit.summary()
    new = heart.drop(columns="alcohol")
    assert fit.evaluate(new).errors == same.evaluate(new).errors


def test_forward_passes_over_columns_that_cannot_be_predictors(heart):
    odd = {"id": heart.index.map("p{}".format), "one": 1.0, "site": "A", "blank": np.nan, "n": 1 * (heart.index > 5)}
    fit = sl.step(sl.logit("chd ~ 1", heart.assign(**odd, months=12 * heart.age), weights="n"), direction="forward")
    assert fit.aic == pytest.approx(sl.step(sl.logit("chd ~ 1", heart, weights=odd["n"]), direction="forward").aic)
    assert "id (an identifier), one (constant), site (one level) and blank (empty)" in fit.summary()
    assert "Skipped for adding no column, or leaving no residual df: months" in fit.summary()


def test_a_scope_may_be_wider_than_the_data_are_long():
    data = noise(12, 40)
    fit = sl.step(sl.ols("y ~ 1", data), direction="forward")
    assert fit.steps["change"][1] == "+ " + data.corr()["y"].drop("y").abs().idxmax()
    assert fit.df_resid >= 1 and fit.aic == pytest.approx(fit.steps["aic"].iloc[-1])
    with pytest.raises(sl.StatlinError, match="coefficient for every row"):
        sl.step(sl.ols("y ~ .", data))


def test_the_caution_about_selection_follows_the_fit(heart):
    chosen = sl.step(sl.logit("chd ~ age + ldl + alcohol", heart))
    for result in (chosen.update(cov="HC3"), sl.odds_table(chosen), sl.coef_table({"Chosen": chosen})):
        assert "optimistic" in result.summary()
    for result in (chosen.update(data=heart[:300]), chosen.update(". ~ . + sbp")):
        assert "optimistic" not in result.summary() and result.steps is None


@pytest.mark.parametrize(
    ("start", "changes", "aic"),
    [
        (
            lambda d: sl.ordinal(CLASSES.replace("99))", "99), ordered_result = TRUE)"), d),
            "famhist alcohol tobacco",
            919.531968,
        ),
        (
            lambda d: sl.glm(
                "round(alcohol / 10) ~ sbp + tobacco + ldl + famhist + typea + obesity + age",
                d,
                family="negative_binomial",
            ),
            "age obesity typea",
            1584.284904,
        ),
        (
            lambda d: sl.conditional_logit(f"{BOOK} + strata(set)", d.assign(set=np.arange(462) // 6)),
            "sbp alcohol obesity",
            281.113898,
        ),
    ],
    ids=["polr", "glm.nb", "clogit"],
)
def test_step_serves_any_model_with_an_aic(heart, start, changes, aic):
    first = start(heart)
    fit = sl.step(first)
    assert fit.steps["change"].tolist()[1:] == [f"- {term}" for term in changes.split()]
    assert [fit.aic, fit.steps["aic"].iloc[-1]] == pytest.approx([aic] * 2, rel=1e-8)
    assert fit.steps["df_resid"].iloc[-1] == fit.df_resid
    terms = first.formula.split("~")[1].removesuffix(" + strata(set)")
    forward = sl.step(first.update(f". ~ . - ({terms}) + ldl"), scope=f"~ {terms}")
    assert forward.aic == pytest.approx(forward.steps["aic"].iloc[-1]) and len(forward.steps) > 2


def test_step_compares_mixed_models_by_maximum_likelihood(heart):
    data = heart.assign(g=heart.adiposity // 3)
    chosen = sl.step(sl.mixed("sbp ~ age + typea + ldl + (1 | g)", data, family="gaussian"))
    assert chosen.formula == "sbp ~ age + (1 | g)"
    assert chosen.steps["aic"].iloc[-1] == pytest.approx(chosen.update(reml=False).aic)
    assert "as REML cannot compare fixed terms" in str(chosen)
