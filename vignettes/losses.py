# %% [markdown]
# # Losses, separation and one against the rest
#
# A linear classifier gives each row a score. With the classes coded as −1 and +1, the *margin* is the score times the
# class: positive when the row is on the right side. Many methods differ only in the price that they put on a margin.

# %%
import matplotlib.pyplot as plt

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
