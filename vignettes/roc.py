# %% [markdown]
# # ROC, precision-recall, base rates and costs
#
# A score becomes a decision only with a threshold, and the right threshold depends on how common the event is and on
# what each kind of error costs.

# %%
import builtins

import matplotlib.pyplot as plt
import numpy as np

import statlin as sl

show = getattr(builtins, "display", print)  # tables in a notebook, text in a terminal


def pair():
    """Two axes side by side."""
    return plt.subplots(1, 2, figsize=(9, 4.2), layout="constrained")[1]


# %% [markdown]
# ## Accuracy needs the base rate
#
# Cross-validated, the heart model is right for over 70% of the men. That sounds less good beside the 65% that come
# from telling everyone that he is healthy. The AUC needs no threshold: 0.5 is chance and 0.8 is good. Above 0.9, check
# that the outcome has not leaked into the predictors; below 0.5, something is wrong.

# %%
heart = sl.datasets.saheart()
fit = sl.logit("chd ~ tobacco + ldl + famhist + age", heart)
show(sl.cross_validate(fit))

# %% [markdown]
# ## Costs set the threshold
#
# If missing a case is four times as bad as a false alarm, the cheapest rule raises the alarm at a probability of
# 1 / (1 + 4). It makes more errors, and far fewer of the expensive kind.

# %%
left, right = pair()
equal, unequal = sl.cross_validate(fit), sl.cross_validate(fit, costs={(1, 0): 4})
sl.plot.confusion(equal, ax=left).set_title("Equal costs")
title = sl.plot.confusion(unequal, ax=right).set_title("A missed case costs 4")

# %% [markdown]
# ## Two curves that cross
#
# Two simulated tests have about the same AUC. The *specific* one scores some cases far above any healthy person, and
# so starts steeply. The *sensitive* one scores hardly any case low, and so reaches the top first. Neither curve
# dominates, and the AUC cannot choose between them. On the right are the same curves as precision against recall.

# %%
random = np.random.default_rng(0)
ill = np.arange(20_000) % 2 == 1
specific = sl.roc(ill, np.where(ill, random.normal(1.9, 2, len(ill)), random.normal(size=len(ill))))
sensitive = sl.roc(ill, np.where(ill, random.normal(0.95, 0.5, len(ill)), random.normal(size=len(ill))))
tests = {"Specific": specific, "Sensitive": sensitive}

left, right = pair()
ax = sl.plot.roc(tests, ax=left)
ax = sl.plot.precision_recall(tests, ax=right)

# %% [markdown]
# ## The cost ratios at which each wins
#
# Give each test its best threshold, and compare what they cost. The specific test (`first`) is cheaper while false
# alarms are the greater worry, and the sensitive one once missed cases are.

# %%
ranges = specific.cost_ranges(sensitive)
show(ranges.round(2))
ax = sl.plot.costs(tests)

# %% [markdown]
# ## Rare events
#
# The two rates of a ROC curve are each taken within one class, so discarding cases at random leaves the curve where
# it is, but for noise. Precision mixes the classes. With P cases and N others it is P·TPR / (P·TPR + N·FPR), and it
# falls as the cases get rarer. The dashed lines are the precision of guessing.

# %%
by_share = {}
for share in [0.5, 0.1, 0.01]:
    ill = random.random(100_000) < share
    by_share[f"{share:.0%} ill"] = sl.roc(ill, random.normal(1.5 * ill))

left, right = pair()
ax = sl.plot.roc(by_share, ax=left)
ax = sl.plot.precision_recall(by_share, ax=right)

# %% [markdown]
# So a curve from a balanced study can say what to expect in a screening programme, with no new data.
# `prevalence=0.01` reweights the study's rows, half of which are ill, so that the ill make up 1% of the total weight.
# The report still counts the rows as they were. Its average precision is that of the reweighted ones, and is near that
# of the sample above in which 1% really are ill. This holds only if each class scores in the programme as in the study.

# %%
converted = by_share["50% ill"].to_precision_recall(prevalence=0.01)
show(converted)
