"""The same questions put to statlin and to R. Running this file asks R again and rewrites values.json.

R needs MASS, nnet, sandwich, car, logistf, pROC, e1071, ordinal, survival, survey and jsonlite.
The tests need only the JSON file.
"""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import statlin as sl

VALUES = Path(__file__).with_name("values.json")


def frames():
    """The heart data with more kinds of column (d), grouped (g), and with a separated level (s)."""
    d = sl.datasets.saheart()
    row = np.arange(len(d))
    d = d.assign(
        a=np.array(list("pqr"))[d.typea % 3],
        b=np.array(list("uv"))[d.sbp // 2 % 2],
        site=np.array(list("ABCDEFGH"))[row * 7 % 8],
        w=1 + row % 3,
        k=d.age // 20,
        smokes=d.tobacco > 1,
        visits=(d.ldl * d.age / 60).astype(int),
        gap=d.ldl.where(row % 11 != 0),
        dose=(d.tobacco - 1).clip(lower=0),
    )
    g = d.groupby(["famhist", "k", "a"], observed=True).chd.agg(cases="sum", n="size").reset_index()
    s = d.head(60).assign(z=lambda t: ((t.chd == 1) & (t.age > 57)).astype(int))
    return {"d": d, "g": g, "s": s}


FORMULAS = [
    "a * b", "a:b", "age:a", "age + age:a", "(a + b + famhist)^2", "a / b", "(a + b) / famhist", "age %in% a",
    "age:ldl + age:a", "a + b + b:a", "a + b + a:b:famhist", "0 + a + b", "0 + age + a:b", "age + (ldl - 1)",
    "smokes - 1", "smokes:age", "site * age", "site:b + ldl", "a * b - a:b", "(age + ldl + a)^3 - age:ldl:a",
    "I(age^2) + I(-age^2 + 2^ldl^0.5)", "I(age %% 7) + I(age %/% 7)", "I(age > 40 & !smokes | ldl > 9)", "(age > 40)",
    "I(a %in% c('p', 'q'))", "log(ldl, 2) + log1p(tobacco) + sqrt(age) + abs(age - 40) + exp(-ldl)",
    "ifelse(age > 40, ldl, 0)", "ifelse(age > 40, 'old', 'young')", "pmin(age, 50) + pmax(ldl, 3, k)",
    "poly(age, 4)", "poly(ldl, 2, raw = TRUE)", "poly(age, 2):a", "ns(age, 3) * b", "ns(dose, 4)", "ns(gap, 3) + age",
    "ns(age, knots = c(30, 50), Boundary.knots = c(20, 60))", "splines::bs(age, 6)", "bs(ldl, degree = 1, knots = 4)",
    "ns(log(ldl), df = 2)", "ns(age, knots = quantile(age, c(0.3, 0.6)))",
    "scale(gap) + age", "scale(age, scale = FALSE)",
    "I((age - mean(age)) / sd(age))", "factor(k)", "factor(k, levels = c(2, 1, 0, 3))", "relevel(factor(k), ref = '2')",
    "cut(age, 4)", "cut(age, c(15, 40, 64), include.lowest = TRUE)", "cut(ldl, c(0, 4, 6, Inf), right = FALSE)",
    "C(a, contr.sum)", "C(a, contr.helmert) * b", "C(factor(k), contr.poly)", "interaction(a, b)",
    "age + offset(ldl / 5) + offset(0.1 * k)", "I(gap > 4)", "is.na(gap)", "as.numeric(smokes) + round(ldl)",
]  # fmt: skip
RHS = "tobacco + ldl + famhist + a + age"
CASES = {}


def add(name, fit, r_fit, *checks, rtol=1e-6):
    """Each check is a Python expression and an R expression, both of a model called f."""
    CASES.update({f"{name}: {python}": (fit, python, r_fit, r, rtol) for python, r in checks})


COEF, SE, AIC = ("f.coef", "coef(f)"), ("f.se", "sqrt(diag(vcov(f)))"), ("[f.aic, f.bic]", "c(AIC(f), BIC(f))")
DEVIANCES = "[f.deviance, f.null_deviance, f.df_resid]", "c(deviance(f), f$null.deviance, df.residual(f))"
P = "f.p", "coef(summary(f))[, 4]"
RESIDUALS = [(f"f.residuals('{k}')[:6]", f"residuals(f, '{k}')[1:6]") for k in ("deviance", "pearson", "response")]
INFLUENCE = "f.influence()[:4]", "t(cbind(hatvalues(f), cooks.distance(f), rstandard(f), dfbetas(f))[1:4, ])"
ROBUST = [(f"f.update(cov='HC{k}').se", f"sqrt(diag(vcovHC(f, type = 'HC{k}')))") for k in range(4)]
CLUSTERED = "f.update(cluster='typea').se", "sqrt(diag(vcovCL(f, ~typea)))"
ANOVA = "f.anova()[['df', 'deviance']]", "t(anova(f)[-1, c(1, 4)])"
VIF = "f.vif()['gvif']", "vif(f)[, 1]"

for right in FORMULAS:
    outside = (
        "f.decision_function(d[1:4].assign(ldl=[0.5, 4, 17.0]))",
        "predict(f, transform(d[2:4, ], ldl = c(0.5, 4, 17)))",
    )
    if any(word in right for word in ("cut(age, 4)", "mean(", "C(", "relevel")):  # R cannot replay these on new rows
        outside = "f.decision_function(d[1:4])", "predict(f)[2:4]"
    add(
        right,
        f"sl.logit({'chd ~ ' + right!r}, d)",
        f"glm(chd ~ {right}, binomial, d, epsilon = 1e-9)",
        COEF,
        DEVIANCES,
        outside,
    )

for y, family, links in [
    ("chd", "binomial", ["logit", "probit", "cloglog"]),
    ("visits", "poisson", ["log", "sqrt"]),
    ("obesity", "Gamma", ["inverse", "log", "identity"]),
    ("obesity", "gaussian", ["identity", "log", "inverse"]),
]:
    # R's prior weights on an event or a count are the totals of a proportion or a rate. Its Poisson AIC differs.
    left = f"I({y} * w / w)" if family in ("binomial", "poisson") else y
    for link in links:
        add(
            f"{family} {link}",
            f"sl.glm('{left} ~ {RHS}', d, family='{family}', link='{link}', weights='w')",
            f"GLM({y} ~ {RHS}, {family}('{link}'), d, weights = w)",
            *(COEF, SE, P, DEVIANCES, *RESIDUALS, INFLUENCE, *ROBUST, CLUSTERED, ANOVA, VIF),
            *([] if family == "poisson" else [AIC]),
            ("f.drop1()[['df', 'deviance']]", "t(drop1(f)[-1, 1:2])"),
            rtol=1e-5,
        )
    add(
        f"{family} profile",
        f"sl.glm('{y} ~ ldl + famhist', d, family='{family}', link='{links[1]}')",
        f"GLM({y} ~ ldl + famhist, {family}('{links[1]}'), d)",
        ("f.confint(method='profile')", "t(confint(f))"),
        rtol=1e-3,  # R interpolates the profile
    )
add(
    "poisson identity",
    "sl.glm('visits ~ famhist + b', d, family='poisson', link='identity')",
    "GLM(visits ~ famhist + b, poisson('identity'), d)",
    *(COEF, SE, AIC),
)
add(
    "poisson offset",
    "sl.glm('cases ~ famhist + k + offset(log(n))', g, family='poisson')",
    "GLM(cases ~ famhist + k + offset(log(n)), poisson, g)",
    *(COEF, SE, AIC, DEVIANCES, ("f.drop1()[['aic', 'statistic', 'p']]", "t(drop1(f, test = 'LRT')[-1, 3:5])")),
)
for name, fit in [
    ("counts", "sl.logit('cbind(cases, n - cases) ~ famhist + k + a', g)"),
    ("proportion", "sl.logit('I(cases / n) ~ famhist + k + a', g, weights='n')"),
]:
    add(
        name,
        fit,
        "GLM(cbind(cases, n - cases) ~ famhist + k + a, binomial, g)",
        COEF,
        SE,
        AIC,
        DEVIANCES,
        *RESIDUALS,
        INFLUENCE,
        *ROBUST,
        ANOVA,
    )
add(
    "ols",
    f"sl.ols('sbp ~ {RHS}', d, weights='w')",
    f"lm(sbp ~ {RHS}, d, weights = w)",
    *(COEF, SE, P, AIC, INFLUENCE, *ROBUST, CLUSTERED, VIF),
    (
        "[f.r2, f.adj_r2, f.sigma, f.f_test.statistic]",
        "with(summary(f), c(r.squared, adj.r.squared, sigma, fstatistic[1]))",
    ),
    ("f.drop1()[['statistic', 'p']]", "t(drop1(f, test = 'F')[-1, 5:6])"),
    ("f.anova()[['statistic', 'p']]", "t(anova(f)[1:5, 4:5])"),
    ("f.augment(d[:3])[['fitted', 'lower', 'upper']]", "t(predict(f, d[1:3, ], interval = 'confidence'))"),
    ("f.wald_test('a[q] = 2 * a[r] + 1, ldl').p", "linearHypothesis(f, c('aq = 2 * ar + 1', 'ldl = 0'))[2, 6]"),
    ("sl.lr_test(f.update('. ~ age'), f).p", "anova(update(f, . ~ age), f)[2, 6]"),
)
add(
    "ols without intercept",
    "sl.ols('sbp ~ 0 + age + ldl', d)",
    "lm(sbp ~ 0 + age + ldl, d)",
    COEF,
    ("[f.r2, f.adj_r2]", "with(summary(f), c(r.squared, adj.r.squared))"),
)
add(
    "firth",
    "sl.logit('chd ~ z + ldl + a', s, method='firth')",
    "logistf(chd ~ z + ldl + a, s, control = tight, plcontrol = logistpl.control(1000, xconv = 1e-10, lconv = 1e-10))",
    *(COEF, SE, ("f.p", "f$prob"), ("f.confint()", "rbind(f$ci.lower, f$ci.upper)")),
    (
        "f.drop1()['statistic']",
        "sapply(list(2, 3, 4:5), function(j) -2 * diff(logistftest(f, j, control = tight)$loglik))",
    ),
    rtol=1e-5,
)
add(
    "multinomial",
    "sl.multinomial('a ~ age * b + ldl', d, freq='w')",
    "multinom(a ~ age * b + ldl, d, weights = w, reltol = 1e-15, maxit = 5000, trace = FALSE)",
    *(
        ("f.coef", "coef(f)"),
        ("f.se", "summary(f)$standard.errors"),
        ("f.aic", "AIC(f)"),
        ("f.fitted[:3]", "t(fitted(f)[1:3, ])"),
    ),
    ("f.drop1()['statistic']", "Anova(f)[3:4, 1]"),
    rtol=1e-4,
)
for name in ("lda", "qda"):
    add(
        name,
        f"sl.{name}('a ~ age + log(ldl) + famhist + sbp', d, priors={{'p': 0.5, 'q': 0.2, 'r': 0.3}})",
        f"{name}(a ~ age + log(ldl) + famhist + sbp, d, prior = c(0.5, 0.2, 0.3))",
        *(("f.means", "t(f$means)"), ("f.predict_proba(d[:4])", "t(predict(f, d[1:4, ])$posterior)")),
        ("f.leave_one_out().log_loss", "-mean(log(update(f, CV = TRUE)$posterior[cbind(1:462, d$a)]))"),
    )
add(
    "canonical",
    "sl.lda('a ~ age + ldl + sbp', d, priors={'p': 0.5, 'q': 0.2, 'r': 0.3})",
    "lda(a ~ age + ldl + sbp, d, prior = c(0.5, 0.2, 0.3))",
    *(("f.scaling.abs()", "t(abs(f$scaling))"), ("f.transform(d[:3]).abs()", "t(abs(predict(f, d[1:3, ])$x))")),
    ("f.canonical['proportion']", "prop.table(f$svd^2)"),
    ("f.canonical['wilks'].iloc[0]", "summary(manova(cbind(age, ldl, sbp) ~ a, d), test = 'Wilks')$stats[1, 2]"),
    ("f.update(rank=1).predict_proba(d[:3])", "t(predict(f, d[1:3, ], dimen = 1)$posterior)"),
)
add(
    "roc",
    "sl.roc(d.chd, d.k)",
    "roc(d$chd, d$k, direction = '<', quiet = TRUE)",
    ("[f.auc, *f.auc_confint(0.9)]", "ci.auc(f, 0.9)[c(2, 1, 3)]"),
    (
        "sl.delong_test(f, sl.roc(d.chd, d.sbp)).statistic",
        "roc.test(f, roc(d$chd, d$sbp, direction = '<', quiet = TRUE))$statistic",
    ),
)
add(
    "hinge",
    "sl.margin_classifier('chd ~ age + ldl + tobacco', d, loss='hinge', lam=0.02)",
    "svm(factor(chd) ~ age + ldl + tobacco, d, kernel = 'linear', cost = 1 / (461 * 0.02), tolerance = 1e-9)",
    ("f.decision_function(d[:5]).abs()", "abs(f$decision.values[1:5])"),
    rtol=1e-4,
)

for link in ("logit", "probit", "cloglog"):
    add(
        f"ordinal {link}",
        f"sl.ordinal('k ~ ldl + famhist + a + offset(tobacco / 9)', d, link='{link}', freq='w')",
        f"clm(ordered(k) ~ ldl + famhist + a + offset(tobacco / 9), data = d, link = '{link}', weights = w)",
        ("[*f.thresholds, *f.coef]", "coef(f)"),
        ("[*f.thresholds_se, *f.se]", "sqrt(diag(vcov(f)))"),
        ("[f.loglik, f.aic, f.bic]", "c(logLik(f), AIC(f), BIC(f))"),
        ("f.drop1()['statistic']", "drop1(f, test = 'Chisq')$LRT[-1]"),
        ("f.proportional_odds_test()['statistic']", "nominal_test(f)$LRT[-1]"),
        rtol=1e-5,
    )
add(
    "ordinal",
    "sl.ordinal('k ~ famhist * a + ldl', d)",
    "clm(y ~ famhist * a + ldl, data = transform(d, y = ordered(k)))",
    ("f.confint(method='profile')", "t(confint(f))"),
    ("f.proportional_odds_test()[['df', 'statistic']]", "t(nominal_test(f)[-1, c('Df', 'LRT')])"),
    (
        "f.augment(d[:3]).filter(regex='^(fitted|lower|upper)')",
        "t(with(predict(f, d[1:3, c('famhist', 'a', 'ldl')], interval = TRUE), cbind(fit, lwr, upr)))",
    ),
    rtol=1e-4,
)
add(
    "ordinal survey",
    "sl.ordinal('k ~ ldl + famhist', d, sampling_weights='w', strata='b', cluster='typea')",
    "survey::svyolr(ordered(k) ~ ldl + famhist, survey::svydesign(~typea, strata = ~b, weights = ~w, data = d, "
    "nest = TRUE), control = list(reltol = 1e-14))",
    ("[*f.coef, *f.thresholds]", "coef(f)"),
    ("[*f.se, *f.thresholds_se]", "sqrt(diag(vcov(f)))"),
    rtol=1e-4,
)
for sets in ("typea", "a, b"):
    add(
        f"conditional {sets}",
        f"sl.conditional_logit('chd ~ ldl + famhist * age + offset(tobacco / 9) + strata({sets})', d)",
        f"clogit(chd ~ ldl + famhist * age + offset(tobacco / 9) + strata({sets}), d)",
        COEF,
        SE,
        AIC,
        ("f.null_deviance - f.deviance", "2 * diff(f$loglik)"),
    )
NEGATIVE_BINOMIAL = "glm.nb(round(alcohol) ~ {} + offset(log(w)), d, control = glm.control(1e-13, 200))"
add(
    "negative binomial",
    "sl.glm('round(alcohol) ~ age + famhist + offset(log(w))', d, family='negative_binomial')",
    NEGATIVE_BINOMIAL.format("age + famhist"),
    *(COEF, SE, AIC, DEVIANCES, INFLUENCE, CLUSTERED, *RESIDUALS, *ROBUST),
    ("f.theta", "f$theta"),
    ("f.drop1().loc['age', 'statistic']", f"f$twologlik - {NEGATIVE_BINOMIAL.format('famhist')}$twologlik"),
    rtol=1e-5,
)
for left, family in [
    ("round(alcohol)", "quasipoisson"),
    ("cbind(visits, k + 1)", "quasibinomial"),
    ("I(adiposity / 50)", "quasibinomial"),
]:
    add(
        f"{family} {left}",
        f"sl.glm('{left} ~ ldl + a', d, family='{family}')",
        f"GLM({left} ~ ldl + a, {family}, d)",
        *(COEF, SE, P, DEVIANCES, INFLUENCE, ROBUST[3]),
        ("f.anova()[['statistic', 'p']]", "t(anova(f, test = 'F')[-1, 5:6])"),
        ("f.residuals('studentized')[:6]", "rstudent(f)[1:6]"),
    )
for link, start in (("log", -1), ("identity", 0.3)):
    add(
        f"binomial {link}",
        f"sl.glm('chd ~ famhist + a', d, family='binomial', link='{link}')",
        f"GLM(chd ~ famhist + a, binomial('{link}'), d, start = c({start}, 0, 0, 0))",
        *(COEF, SE, AIC, DEVIANCES, ROBUST[3]),
        rtol=1e-5,
    )
add(
    "multinomial of counts",
    "sl.multinomial('cbind(k, w, chd) ~ ldl + famhist', d)",
    "multinom(cbind(k, w, chd) ~ ldl + famhist, d, reltol = 1e-15, trace = FALSE)",
    ("f.coef.T", "t(coef(f))"),
    ("f.se.T", "sqrt(diag(vcov(f)))"),
    ("[f.deviance, f.aic, f.bic]", "c(deviance(f), AIC(f), BIC(f))"),
    ("f.fitted[:3]", "t(fitted(f)[1:3, ])"),
    rtol=1e-5,
)


def ask_r():
    lines = [
        *(f"library({name})" for name in "splines MASS nnet sandwich car logistf pROC e1071 ordinal survival".split()),
        "tight <- logistf.control(1000, xconv = 1e-10, gconv = 1e-10, lconv = 1e-10); out <- list()",
        *(f"{name} <- read.csv('{name}.csv', stringsAsFactors = TRUE)" for name in frames()),
        "d$smokes <- d$smokes == 'True'",
    ]
    for name, (_, _, fit, expression, _) in CASES.items():
        fit = fit.replace("GLM(", "glm(control = glm.control(1e-15, 200), ")
        lines.append(f"f <- {fit}; out[[{json.dumps(name)}]] <- as.numeric({expression})")
    lines.append("jsonlite::write_json(out, 'out.json', digits = I(11), na = 'null')")
    with tempfile.TemporaryDirectory() as folder:
        for name, frame in frames().items():
            frame.to_csv(Path(folder, f"{name}.csv"), index=False)
        Path(folder, "ask.R").write_text("\n".join(lines))
        subprocess.run(["Rscript", "ask.R"], cwd=folder, check=True)
        values = json.loads(Path(folder, "out.json").read_text())
    VALUES.write_text("{\n" + ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in values.items()) + "\n}\n")


if __name__ == "__main__":
    ask_r()
