# %% [markdown]
# # The heart study
#
# Which risk factors go with coronary heart disease (`chd`)? The data are 462 men from the Western Cape of South
# Africa (Rousseauw et al., 1983). We fit a logistic regression, put it into words, simplify it, let it bend, shrink
# it, and end with a table for a paper. Tables and figures are numbered as in *The Elements of Statistical Learning*,
# 2nd edition.

# %%
import builtins

import statlin as sl

show = getattr(builtins, "display", print)  # tables in a notebook, text in a terminal
heart = sl.datasets.saheart()

# %% [markdown]
# ## Table 4.2: the logistic regression
#
# Each coefficient is a change in the log-odds of disease, with the other six variables held fixed. Tobacco, LDL
# cholesterol, family history and age have Z scores beyond 3. Blood pressure and obesity add little once those are
# known. The Z scores here are those of the converged fit; the book prints values up to 0.003 away from them.

# %%
fit = sl.logit("chd ~ sbp + tobacco + ldl + famhist + obesity + alcohol + age", heart)
show(fit)

# %% [markdown]
# ## What it says
#
# The exponential of a coefficient is an odds ratio. One year of age or one mmHg of pressure is too small a step to
# picture, so `per=` asks for ten. The study sampled cases and controls separately: its odds ratios carry over to the
# population, but its intercept and fitted probabilities do not.

# %%
per = {"age": 10, "sbp": 10}
show(fit.interpret(per=per))

# %%
ax = sl.plot.odds_ratios(fit, per=per)

# %% [markdown]
# Before trusting a fit, `check` looks for the usual troubles.

# %%
show(fit.check())

# %% [markdown]
# ## Table 4.3: backward selection
#
# `step` removes one term at a time for as long as the AIC falls. Four terms remain. Each further kilogram of tobacco
# over a lifetime goes with odds that are 1.084 times as high (1.03 to 1.14).

# %%
small = sl.step(fit)
show(small)

# %% [markdown]
# ## Table 5.1: natural splines
#
# A straight line can miss a risk that is high at both ends of a scale. With four spline columns for each measurement
# the deviance is 458.09 and the AIC 502.09. `drop1` tests each term as a whole: removing any of them raises the AIC,
# blood pressure and obesity included.

# %%
curved = sl.logit("chd ~ ns(sbp, 4) + ns(tobacco, 4) + ns(ldl, 4) + famhist + ns(obesity, 4) + ns(age, 4)", heart)
print(f"Deviance {curved.deviance:.2f}, AIC {curved.aic:.2f}")
show(sl.report(curved.drop1(), digits=2))

# %% [markdown]
# The curve for obesity is U-shaped, which the single slope of table 4.2 could not show. The bands widen where the men
# are few.

# %%
ax = sl.plot.probability(curved, "obesity", by="famhist")

# %% [markdown]
# ## Figure 4.13: the lasso path
#
# The lasso limits the sum of the coefficients' sizes. As the limit is relaxed from left to right, variables enter one
# by one, and at the far right the fit is all but that of table 4.2. The first four to enter are the four that
# backward selection kept.

# %%
path = sl.penalty_path(fit.formula, heart)
ax = sl.plot.path(path)

# %% [markdown]
# Which of these models predicts best? `compare` cross-validates them on the same folds, and repeats the selection and
# the choice of knots and penalty inside each fold. With 462 men, their predictions cannot be told apart.

# %%
comparison = sl.compare({"Full": fit, "Selected": small, "Splines": curved, "Lasso": sl.lasso(fit.formula, heart)})
show(comparison)

# %% [markdown]
# ## A table for a paper
#
# Crude odds ratios take one variable at a time; adjusted ones come from the whole model. Blood pressure shows why
# both are reported: alone it is a clear risk factor, and after adjustment it is not. `paper.to_docx(path)`,
# `to_latex()`, `to_markdown()` and `to_html()` export the table.

# %%
labels = {"sbp": "Systolic pressure", "tobacco": "Tobacco", "ldl": "LDL cholesterol", "famhist": "Family history"}
labels |= {"obesity": "Body mass index", "alcohol": "Alcohol", "age": "Age"}
paper = sl.odds_table(fit, per=per, labels=labels)
show(paper)
