# %% [markdown]
# # Bayes boundaries, masking and Fisher's direction
#
# With simulated classes the best possible rule is known, so we can see how near each method comes to it. Figures are
# numbered as in *The Elements of Statistical Learning*, 2nd edition. The random draws are our own.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import statlin as sl


def pair():
    """Two axes side by side."""
    return plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")[1]


# %% [markdown]
# ## The Bayes rule on a line
#
# Each curve is a class's density times its prior. Choosing the higher curve at every point makes the fewest errors,
# and the shaded area is the error that remains. The boundary is not midway between the means: it has moved towards
# the rarer class.

# %%
line = sl.gaussian_bayes({"common": [0], "rare": [2]}, 1, {"common": 0.7, "rare": 0.3})
print(f"Bayes error {line.bayes_error():.3f}")
ax = sl.plot.densities(line)

# %% [markdown]
# ## Figure 4.5: LDA estimates the Bayes boundaries
#
# When normal classes share a covariance, the quadratic terms of their densities cancel and the boundaries are
# straight. On the left are the true ellipses, each holding 95% of its class, and the true boundaries. On the right LDA
# estimates those boundaries from 90 points. Its error on fresh points is close to the least possible.

# %%
truth = sl.gaussian_bayes({"a": [-1.2, -0.8], "b": [1.4, -0.4], "c": [0, 1.4]}, [[1, 0.5], [0.5, 0.8]])
sample = truth.simulate(90, seed=1)
lda = sl.lda("y ~ x1 + x2", sample)
print(f"Bayes error {truth.bayes_error():.3f}, LDA's test error {lda.evaluate(truth.simulate(100_000)).error_rate:.3f}")

left, right = pair()
ax = sl.plot.regions(truth, data=sample, ax=left)
ax = sl.plot.boundaries({"Bayes": truth, "LDA": lda}, data=sample, ax=right)

# %% [markdown]
# ## Figure 4.1: straight and curved boundaries
#
# A tight class lies between wide ones. A linear method can still draw curves: give LDA the squares and the product of
# the predictors, and boundaries that are flat in those five columns are quadratic in the plane (right).

# %%
uneven = sl.gaussian_bayes({"a": [0, 0], "b": [-2, -1], "c": [2, 0.5]}, [0.15, 1.5, 1.5]).simulate(450, seed=1)
straight = sl.lda("y ~ x1 + x2", uneven)
curved = sl.lda("y ~ x1 * x2 + I(x1^2) + I(x2^2)", uneven)

left, right = pair()
sl.plot.regions(straight, contours=False, ax=left).set_title("Linear")
title = sl.plot.regions(curved, contours=False, ax=right).set_title("Quadratic")

# %% [markdown]
# ## Figure 4.2: masking
#
# Three classes lie along a line, with clear gaps. Regression on class indicators fits a plane to each. The middle
# class's plane is nearly level, so it is the highest only in a wedge, and most of the class goes to its
# neighbours (left). LDA has no such trouble (right).

# %%
in_line = sl.gaussian_bayes({"a": [-4, -4], "b": [0, 0], "c": [4, 4]}, 1).simulate(900, seed=0)
masking = {"Indicator regression": sl.indicator_regression("y ~ .", in_line), "LDA": sl.lda("y ~ .", in_line)}

for ax, (name, fit) in zip(pair(), masking.items()):
    sl.plot.regions(fit, contours=False, ax=ax).set_title(f"{name}: {fit.evaluate().error_rate:.1%} errors")

# %% [markdown]
# The fitted values along `x1` show the cause, and one cure: a quadratic lets the middle class rise and fall.

# %%
for ax, formula in zip(pair(), ["y ~ x1", "y ~ poly(x1, 2)"]):
    sl.plot.probability(sl.indicator_regression(formula, in_line), "x1", ax=ax).set_title(formula)

# %% [markdown]
# ## Figure 4.9: Fisher's direction
#
# The line through two centroids is the obvious one to project on, but if the classes are stretched at a slant they
# overlap there. Fisher's direction gives up some distance between the means for much less spread within the classes.
# In each plot the large markers are the centroids, the arrow is the direction, and the broken line is the boundary that
# comes from projecting on it. The histograms below show the same two projections.

# %%
stretched = sl.gaussian_bayes({"a": [0, 0], "b": [2, 0]}, [[1.5, 1.3], [1.3, 1.5]]).simulate(600, seed=0)
fisher = sl.fisher_discriminant("y ~ x1 + x2", stretched)
print("Direction:", fisher.direction.round(2).to_dict())

centroids = fisher.means.to_numpy()
middle = centroids.mean(axis=0)
directions = {"Through the centroids": centroids[1] - centroids[0], "Fisher's direction": fisher.direction.to_numpy()}
for ax, (title, direction) in zip(pair(), directions.items()):
    for (name, rows), centroid, colour in zip(stretched.groupby("y"), centroids, ["#0077BB", "#EE7733"]):
        ax.scatter(rows.x1, rows.x2, 10, colour, alpha=0.5, linewidths=0, label=name)
        ax.scatter(*centroid, 130, colour, edgecolors="black", zorder=4)
    unit = direction / np.linalg.norm(direction)
    ax.annotate("", middle + 3.5 * unit, middle - 3.5 * unit, arrowprops={"arrowstyle": "-|>", "color": "black"})
    ax.axline(middle, middle + [-unit[1], unit[0]], color="0.3", linestyle="--", linewidth=1)
    ax.set(title=title, xlabel="x1", ylabel="x2", aspect="equal")
    ax.legend(title="y", frameon=False, loc="upper left")

# %%
left, right = pair()
ax = sl.plot.projection(fisher, onto="centroids", ax=left)
ax = sl.plot.projection(fisher, ax=right)

# %% [markdown]
# ## Outliers: LDA against logistic regression
#
# Both have linear log-odds. LDA is generative: it estimates them through the means and the covariance, to which every
# point contributes. Logistic regression is discriminative, and all but ignores a point that lies far on its own side.
# So the two agree on normal classes, but eight far points swing LDA's boundary (right). The two logistic
# boundaries lie on top of each other (left).

# %%
clean = sl.gaussian_bayes({"a": [0, 0], "b": [2.5, 0]}, 1).simulate(200, seed=0)
far = clean[clean.y == "b"].head(8).assign(x1=lambda rows: rows.x1 + 10, x2=lambda rows: rows.x2 + 9)
with_far = pd.concat([clean, far], ignore_index=True)
fits = {"Logistic": sl.logit("y ~ .", with_far), "LDA": sl.lda("y ~ .", with_far)}
before = {name: fit.update(data=clean) for name, fit in fits.items()}

for ax, name in zip(pair(), fits):
    both = {"With the far points": fits[name], "Without them": before[name]}
    sl.plot.boundaries(both, ax=ax).set_title(name)
