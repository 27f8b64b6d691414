"""Folds and bootstrap samples as counts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from statlin.resampling.resamples import Entries, bootstrap_counts, random_folds


def entries_of(counts, **design):
    return Entries(np.arange(len(counts)), np.arange(len(counts)) % 2, np.asarray(counts, float), **design)


@given(st.lists(st.integers(1, 30), min_size=6, max_size=20), st.sampled_from([1, 10**9]), st.integers(2, 6))
def test_folds_share_out_every_case_once(counts, scale, number):
    entries = entries_of(np.array(counts) * scale)
    held = np.array([entries.counts - fold.training_counts(entries) for fold in random_folds(entries, number, 0)])
    assert_array_equal(held.sum(axis=0), entries.counts)
    for outcome in (0, 1):
        sizes = held[:, entries.outcome == outcome].sum(axis=1)
        assert np.ptp(sizes) <= (1 if scale == 1 else 1e-3 * sizes.mean())


@pytest.mark.parametrize("scale", [1, 10**6])
def test_the_bootstrap_of_counts_is_multinomial(scale):
    entries = entries_of(np.array([10, 30, 60]) * scale)
    drawn = np.array(list(bootstrap_counts(entries, 3000, 0, 3)[1]))
    assert (drawn.sum(axis=1) == 100 * scale).all()
    assert_allclose(drawn.var(axis=0), np.array([9, 21, 24]) * scale, rtol=0.1)


def test_the_bootstrap_of_a_survey_has_the_variance_of_its_design():
    clusters, strata = np.repeat(np.arange(7), 2), np.repeat([0, 1], [4, 10])
    values = np.array([1, 2, 9, 8, 3, 1, 4, 1, 5, 9, 2, 6, 5, 3.0])
    entries = entries_of(np.ones(14), clusters=clusters, strata=strata)
    drawn = np.array(list(bootstrap_counts(entries, 4000, 0, 14)[1]))
    assert (drawn[:, ::2] == drawn[:, 1::2]).all() and (drawn[:, :4].sum(axis=1) == 4).all()
    for rows in (strata == 0, strata == 1):
        totals = values[rows].reshape(-1, 2).sum(axis=1)
        assert_allclose((drawn[:, rows] @ values[rows]).var(), len(totals) * totals.var(ddof=1), rtol=0.07)
