# %% [markdown]
# # Data larger than memory
#
# A fit needs only sums over the rows, so the rows need never be in one place. Pass a Dask frame where you would pass a
# pandas one: statlin reads a partition at a time, and adds up what each gives. This notebook needs the `dask` extra.
# Its data are small enough to check against a fit in memory; nothing in the calls depends on their size.

# %%
import builtins
import tempfile

import dask.dataframe as dd
import numpy as np
import pandas as pd

import statlin as sl

show = getattr(builtins, "display", print)  # tables in a notebook, text in a terminal

# %% [markdown]
# ## Some files
#
# We simulate 100,000 loans, in a Parquet file for each of four regions. No file holds more than one level of
# `region`, as often happens with data that arrive sorted.

# %%
folder, random, n = tempfile.TemporaryDirectory(), np.random.default_rng(0), 25_000
for region, shift in {"east": 0, "north": 0.3, "south": -0.2, "west": 0.5}.items():
    age, income = random.uniform(20, 70, n), random.lognormal(3.5, 0.5, n)
    log_odds = 1 - 0.02 * age - 0.6 * np.log(income) + shift
    late = random.logistic(size=n) < log_odds
    part = pd.DataFrame({"late": late, "age": age, "income": income, "region": region})
    part.to_parquet(f"{folder.name}/{region}.parquet")

loans = dd.read_parquet(folder.name)

# %% [markdown]
# ## The same call
#
# A first pass learns the levels from all the files, and each further pass is a step of Newton's method. The estimates
# are near the values that we simulated from: −0.02 for age, −0.6 for log income, and 0.3, −0.2 and 0.5 for the regions.
# The work runs on whichever Dask scheduler is active, so `dask.distributed.Client(address)` moves it to a cluster.

# %%
fit = sl.logit("late ~ age + log(income) + region", loans)
show(fit)

# %% [markdown]
# ## The same answer
#
# Nothing is sampled or averaged over partitions, so the result is that of the fit in memory, up to rounding.

# %%
in_memory = fit.update(data=loans.compute())
print("Coefficients agree:", np.allclose(fit.coef, in_memory.coef, rtol=1e-8, atol=0))
print("Standard errors agree:", np.allclose(fit.se, in_memory.se, rtol=1e-8, atol=0))

# %% [markdown]
# ## Tests, plots and predictions
#
# Tests of terms and plots of the fitted curve are sums too.

# %%
show(sl.report(fit.drop1(), digits=1))
ax = sl.plot.probability(fit, "age", by="region")

# %% [markdown]
# A result with a value for each row is as large as the data, so it comes back as a lazy Dask object, to be summarised
# or written to files. Whatever would gather all the rows on one machine is refused.

# %%
risk = fit.predict_proba(loans)[True]
print(f"Mean predicted risk {risk.mean().compute():.4f}, observed rate {loans.late.mean().compute():.4f}")
try:
    sl.validate(fit)
except sl.StatlinError as error:
    print(error)

# %%
folder.cleanup()
