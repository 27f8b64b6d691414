# %% [markdown]
# # The vowel study
#
# Eleven English vowels are to be recognised from ten measurements of their sound (collected by David Deterding).
# Eight speakers give the 528 training rows and seven others the 462 test rows, so a model must cope with voices that
# it has never heard. Tables and figures are numbered as in *The Elements of Statistical Learning*, 2nd edition.

# %%
import builtins

import numpy as np

import statlin as sl

show = getattr(builtins, "display", print)  # tables in a notebook, text in a terminal
train, test = sl.datasets.vowel("train"), sl.datasets.vowel("test")

# %% [markdown]
# ## Table 4.1: four classifiers
#
# Guessing gets ten of eleven wrong. Regression on class indicators does worst of the four, since some classes are
# masked by their neighbours. QDA makes 6 errors on the training voices and 244 on new ones: training error says
# little here. The intervals treat rows as independent, and as rows share speakers they are on the narrow side.
# The book ranks by the error rate, so we ask for it; `compare` and `tune` would otherwise use the log loss.

# %%
fits = {
    "Linear regression": sl.indicator_regression("y ~ .", train),
    "Linear discriminant analysis": sl.lda("y ~ .", train),
    "Quadratic discriminant analysis": sl.qda("y ~ .", train),
    "Logistic regression": sl.multinomial("y ~ .", train),
}
comparison = sl.compare(fits, test, metric="error_rate")
show(comparison)

# %% [markdown]
# ## Figure 4.4: canonical coordinates
#
# LDA finds the directions along which the class means lie furthest apart, relative to the spread within classes. The
# first two carry 91% of that separation. The large markers are the centroids. The sign of each axis is arbitrary, so
# the picture may be a mirror image of the book's.

# %%
lda = fits["Linear discriminant analysis"]
show(lda.canonical[["eigenvalue", "proportion", "correlation"]].head(4).round(3))
ax = sl.plot.canonical(lda)

# %% [markdown]
# ## Figure 4.10: how many coordinates?
#
# Classifying in the first few coordinates alone discards directions that are mostly noise. The test error is least
# with two of them: 227 errors, against 257 with all ten.

# %%
by_rank = sl.tune(lda, test, rank=range(1, 11), metric="error_rate")
ax = sl.plot.tuning(by_rank)

# %% [markdown]
# ## Figure 4.11: the decision regions
#
# With two coordinates the whole classifier fits on the page. The classes are equally common, so each region is the
# set of points nearest to one centroid.

# %%
ax = sl.plot.regions(by_rank.best_fit)

# %% [markdown]
# ## Figure 4.7: between LDA and QDA
#
# Regularised discriminant analysis mixes each class's own covariance, with weight `alpha`, and the pooled one. At 0
# it is LDA and at 1 it is QDA. The test error is least near 0.9, with 209 errors, and jumps after that.

# %%
by_alpha = sl.tune(sl.rda("y ~ .", train), test, alpha=np.arange(21) / 20, metric="error_rate")
ax = sl.plot.tuning(by_alpha)

# %% [markdown]
# ## An honest test error
#
# Those 209 errors are optimistic, because the test rows chose `alpha`. The choice should rest on the training
# rows alone. But ordinary cross-validation puts each voice on both sides of a split, and so rewards a model that
# memorises voices. Holding out whole speakers mimics the real task.

# %%
speaker = sl.datasets.vowel("train", speakers=True)["speaker"]
qda = fits["Quadratic discriminant analysis"]
over_rows, over_speakers = sl.cross_validate(qda), sl.cross_validate(qda, folds=8, groups=speaker)
print(
    f"QDA's cross-validated error: {over_rows.error_rate:.2f} over rows, {over_speakers.error_rate:.2f} over speakers"
)

# %% [markdown]
# So we leave out one speaker at a time, and tune `alpha` together with `gamma`, which below 1 shrinks the pooled
# covariance towards a sphere.

# %%
grid = {"alpha": np.arange(11) / 10, "gamma": [0, 0.25, 0.5, 0.75, 1]}
tuned = sl.tune(sl.rda("y ~ .", train), folds=8, groups=speaker, metric="error_rate", **grid)
print(tuned.best)
ax = sl.plot.tuning(tuned)

# %% [markdown]
# Only now does that model meet the test rows, so its 168 errors are an honest estimate for new voices. They are fewer
# than the book's 209, although that is the least of 21 tries: shrinking towards a sphere helps more than peeking did.

# %%
rivals = {"RDA tuned over speakers": tuned.best_fit, "RDA tuned on the test rows": by_alpha.best_fit}
honest = sl.compare(rivals, test, metric="error_rate")
show(honest)
