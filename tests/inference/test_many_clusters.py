"""Beyond a number of clusters, their totals are found by sorting the rows."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import statlin as sl
from statlin.inference.standard_errors import MOST_CLUSTERS_HELD


@pytest.mark.parametrize("clusters", [50, MOST_CLUSTERS_HELD + 5_000])
def test_clustered_errors_are_those_of_statsmodels(clusters):
    random = np.random.default_rng(0)
    data = pd.DataFrame({"x": random.normal(size=50_000), "family": random.permutation(50_000) % clusters})
    data["y"] = data["x"] + random.normal(size=clusters)[data["family"]] + random.normal(size=50_000)
    expected = smf.ols("y ~ x", data).fit(cov_type="cluster", cov_kwds={"groups": data["family"]}).bse
    for frame in (data, dd.from_pandas(data, 3)):
        assert_allclose(sl.ols("y ~ x", frame, cluster="family", cov="HC1").se, expected)
