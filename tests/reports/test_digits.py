"""Printed numbers hide no effect."""

import dataclasses
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statlin.records import RECORDS
from statlin.reports import (
    Coefficient,
    Estimate,
    Limits,
    P,
    Percent,
    Report,
    StandardError,
    Table,
    Text,
    estimate_with_limits,
    floor_p,
    format_cell,
)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (estimate_with_limits(1.0006, 0.9919, 1.0094, 1), "1.001 (0.992 to 1.009)"),
        (estimate_with_limits(1.0000412, 1.0000301, 1.0000523, 1), "1.000041 (1.000030 to 1.000052)"),
        (estimate_with_limits(1.5, 1.0004, 2.25, 1), "1.5000 (1.0004 to 2.2500)"),
        (estimate_with_limits(1 + 2e-16, 0.5, 2, 1), "1.000 (0.500 to 2.000)"),
        (estimate_with_limits(2e-5, 1e-6, 4e-4, 1), "2.00e-05 (1.00e-06 to 4.00e-04)"),
        (estimate_with_limits(4.1e-4, 1.2e-4, 7e-4), "0.00041 (0.00012 to 0.00070)"),
        (estimate_with_limits(4.1e-9, 1.2e-9, 7e-9), "4.1e-09 (1.2e-09 to 7.0e-09)"),
        (estimate_with_limits(np.inf, 2, np.inf, 1), "inf (2.000 to inf)"),
        (Limits(np.nan, np.nan, np.nan), ""),
        (Coefficient(0.0054989, 0.00022), "0.00550"),
        (StandardError(0.0054989, 0.00022), "0.00022"),
        (Coefficient(0.00576, 0.00563), "0.006"),
        (Coefficient(2.0, 1e-16), "2.000"),
        (Coefficient(2.0, np.nan), "2.000"),
        (Percent(3e-6), "0.00030%"),
        (Percent(0.99996), "99.9960%"),
        (Percent(-1e-16), "0.0%"),
        (Percent(1), "100.0%"),
    ],
)
def test_cells(cell, expected):
    assert format_cell(cell) == expected


@pytest.mark.parametrize("digits", [0, 2, 6])
def test_p_values_keep_three_decimals(digits):
    assert [format_cell(P(p), digits) for p in (0, 0.0004, 0.0312)] == ["<0.001", "<0.001", "0.031"]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.floats(-9, 9), st.floats(0.01, 30), st.sampled_from([-1, 1]), st.integers(0, 5), st.booleans())
def test_the_written_numbers_keep_their_order(log_se, z, sign, digits, as_ratio):
    numbers = 10**log_se * (sign * z + np.array([0, -1.96, 1.96]))
    null = 0.0
    if as_ratio:
        numbers, null = np.exp(numbers / max(1, 10**log_se)), 1.0
    cells = [Estimate(*numbers, null), Limits(*numbers, null)]
    read = [float(word) for cell in cells for word in format_cell(cell, digits).split(" to ")]
    estimate, lower, upper = read
    assert lower < estimate < upper and np.sign(estimate - null) in (sign, 0)
    assert np.array_equal(np.sign([lower - null, upper - null]), np.sign(numbers[1:] - null))


def test_pandas_shows_no_p_value_as_zero():
    table = pd.DataFrame({"p": floor_p(np.array([0.0, 0.03, np.nan]))})
    assert not re.search(r"0\.000", str(table) + table.to_html()) and table["p"].isna().tolist() == [False, False, True]


def test_a_report_is_rebuilt_from_its_fields():
    def rebuilt(value):
        if dataclasses.is_dataclass(value):
            assert type(value) in RECORDS.values()
            return type(value)(**{name: rebuilt(field) for name, field in vars(value).items()})
        assert value is None or type(value) in (str, int, float, bool, tuple)
        return tuple(map(rebuilt, value)) if isinstance(value, tuple) else value

    row = [pd.Timestamp("2020-01-02"), np.int8(3), Limits(2.0, 1.0, 3.0), Text("{} {}", np.float32(0.5), P(0.2))]
    report = Report("t", ["line", Table(list("abcd"), [row])])
    assert rebuilt(report) == report and "parts" not in dir(report)


def test_an_estimate_well_within_its_limits_may_read_as_no_effect():
    assert format_cell(Estimate(0.99997, 0.66, 1.51, null=1), 2) == "1.00"


def test_a_joiner_stays_in_a_word_and_a_control_character_does_not():
    assert format_cell("می\u200cروم\x07") == "می\u200cروم "
