# %% [markdown]
# # Losses, separation and one against the rest
#
# A linear classifier gives each row a score. With the classes coded as −1 and +1, the *margin* is the score times the
# class: positive when the row is on the right side. Many methods differ only in the price that they put on a margin.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import statlin as sl


def pair():
    """Two axes side by side."""
    return plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")[1]


# %% [markdown]
# ## Links: from a score to a probability
#
# The logit link's sigmoid turns log-odds into probabilities. The probit has the same symmetry, on a steeper scale and
# with thinner tails. The complementary log-log is lopsided: it leaves 0 slowly and reaches 1 fast.

# %%
ax = sl.plot.links()

# %% [markdown]
# ## Losses: bounds on the count of errors
#
# We would like to count errors, but the 0-1 loss has no slope to follow. Each of the others is convex and lies on or
# above it, so a small mean loss means few errors. The exponential grows fastest in the end. The hinge stops
# caring at a margin of 1. The squared loss alone rises again, and charges for being clearly right.

# %%
ax = sl.plot.losses()

# %% [markdown]
# ## Squared loss: pulled by rows that are already right
#
# On the left one class is nine times as common as the other, and on the right one is far more spread out. In both,
# least squares moves the boundary into class b, as it tries to bring every margin near to 1. The logistic loss is
# nearly flat for rows that are clearly right, and its boundary stays where the classes meet.

# %%
cases = {
    "Unequal sizes": sl.gaussian_bayes({"a": [0, 0], "b": [3, 0]}, 1, {"a": 0.9, "b": 0.1}),
    "Unequal spreads": sl.gaussian_bayes({"a": [0, 0], "b": [7, 0]}, [0.5, [[9, 0], [0, 1]]]),
}
for ax, (title, truth) in zip(pair(), cases.items()):
    data = truth.simulate(600, seed=0)
    fits = {loss: sl.margin_classifier("y ~ .", data, loss=loss) for loss in ["logistic", "squared"]}
    sl.plot.boundaries(fits, ax=ax).set_title(title)
    print(f"{title}, training errors:", {loss: fit.evaluate().errors for loss, fit in fits.items()})

# %% [markdown]
# ## Separation: no minimum
#
# If a line parts the classes perfectly, every margin is positive, and doubling the coefficients lowers the logistic
# loss without moving the line. No finite fit is best, and statlin says so.

# %%
apart = sl.gaussian_bayes({"a": [0, 0], "b": [3.3, 3.8]}, 1).simulate(60, seed=0)
try:
    sl.logit("y ~ x1 + x2", apart)
except sl.SeparationError as error:
    print(error)

# %% [markdown]
# On the right the coefficients are scaled up and down. The loss keeps falling as they grow. A penalty on their squared
# length grows faster than that, so the sum has a lowest point, which is the penalised fit.

# %%
penalised = sl.margin_classifier("y ~ x1 + x2", apart, loss="logistic", lam=0.02)
left, right = pair()
ax = sl.plot.regions(penalised, ax=left)
ax = sl.plot.objective(penalised, ax=right)

# %% [markdown]
# Weaken the penalty, and the coefficients run off: each tenfold step adds about as much again, without end (left).
# On classes that overlap, the same steps settle at the maximum-likelihood fit (right).

# %%
overlapping = sl.gaussian_bayes({"a": [0, 0], "b": [1.2, 1.4]}, 1).simulate(60, seed=0)
lams = np.logspace(0, -8, 17)
slopes = {}
for ax, (title, data) in zip(pair(), {"Separated": apart, "Overlapping": overlapping}.items()):
    fits = [sl.margin_classifier("y ~ x1 + x2", data, loss="logistic", lam=lam) for lam in lams]
    slopes[title] = pd.DataFrame([fit.coef[["x1", "x2"]] for fit in fits], lams)
    slopes[title].plot(ax=ax, logx=True, title=title, xlabel="Penalty, lam", ylabel="Coefficient")
    ax.invert_xaxis()

# %% [markdown]
# ## Ridge and lasso: the shape of the constraint
#
# A penalised fit is also the best fit within a budget for the coefficients. Ridge's budget, on their squares, is a
# disc. The lasso's, on their absolute values, is a diamond. The ellipses are contours of the residual sum of squares
# around the least-squares fit, and the penalised fit is where a contour first touches the region. A diamond is often
# touched at a corner, where a coefficient is exactly zero. A disc has no corners. Compare figure 3.11 of
# *The Elements of Statistical Learning*, 2nd edition.

# %%
random = np.random.default_rng(1)
x = random.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 100)
x = (x - x.mean(axis=0)) / x.std(axis=0)  # the penalties apply to standardised columns
y = x @ [0.4, 1.6] + random.normal(size=100)
data = {"x1": x[:, 0], "x2": x[:, 1], "y": y}
best = sl.ols("y ~ x1 + x2", data).coef[["x1", "x2"]].to_numpy()
shrunk = {"Lasso": sl.lasso("y ~ x1 + x2", data, lam=1), "Ridge": sl.ridge("y ~ x1 + x2", data, lam=2.5)}


def excess(b):
    """How far the residual sum of squares at the slopes b lies above its minimum."""
    return np.sum(((b - best) @ x.T) ** 2, axis=-1)


b1, b2 = np.meshgrid(np.linspace(-1.7, 2.7, 200), np.linspace(-1.6, 3.3, 200))
grid = np.dstack([b1, b2])
for ax, (name, fit), power in zip(pair(), shrunk.items(), [1, 2]):
    b = fit.coef[["x1", "x2"]].to_numpy()
    budget = np.sum(np.abs(b) ** power)
    ax.contourf(b1, b2, np.sum(np.abs(grid) ** power, axis=-1), [0, budget], colors="#0077BB", alpha=0.3)
    ax.contour(b1, b2, excess(grid), excess(b) * np.array([0.15, 0.5, 1]), colors="#CC3311", linewidths=1)
    ax.plot(*best, "k+", label="Least squares")
    ax.plot(*b, "ko", label=f"{name}: ({b[0]:.2f}, {b[1]:.2f})")
    ax.axhline(0, color="0.6", linewidth=0.6)
    ax.axvline(0, color="0.6", linewidth=0.6)
    ax.set(title=name, xlabel="Coefficient of x1", ylabel="Coefficient of x2", aspect="equal")
    ax.legend(frameon=False, loc="lower right", fontsize="small")

# %% [markdown]
# ## One against the rest
#
# Any two-class method can serve three classes: fit each class against the other two. The broken lines are the three
# boundaries. They leave a triangle that no fit claims, and wedges that two fits claim. Predicting the largest score
# settles both, and gives the shaded regions.

# %%
three = sl.gaussian_bayes({"a": [-2, 0], "b": [2, 0], "c": [0, 3.2]}, 1.3).simulate(240, seed=0)
each = sl.one_vs_rest(sl.logit, "y ~ x1 + x2", three)
ax = sl.plot.regions(each)
ax = sl.plot.boundaries({f"{name} against the rest": fit for name, fit in each.fits.items()}, ax=ax)
