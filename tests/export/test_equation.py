"""An equation, read back as plain arithmetic, gives the predictions of its fit."""

import pytest
from numpy.testing import assert_allclose

import statlin as sl


def computed(code, data):
    """Make a column of each assignment in turn, and return the last."""
    for assignment in code.replace("\n    ", " ").splitlines():
        name, expression = assignment.split(" = ", 1)
        data = data.assign(**{name: sl.ols(f"obesity ~ I({expression})", data).model_matrix().iloc[:, 1]})
    return data[name]


@pytest.mark.parametrize(
    "right",
    [
        "ns(age, 3) * famhist + rcs(log(ldl), 4)",
        "bs(age, 5) + poly(ldl, 3) + scale(sbp)",
        "cut(age, 3) + C(factor(typea %% 3), sum) + offset(ldl / 10)",
    ],
)
def test_knots_centres_and_levels_are_written_out(right, heart):
    fit = sl.logit(f"chd ~ {right}", heart)
    code = fit.equation().code
    assert not any(f"{name}(" in code for name in ("ns", "bs", "rcs", "poly", "scale", "cut"))
    assert_allclose(computed(code, heart), fit.fitted, rtol=1e-4)


def test_coefficients_that_cancel_get_more_digits(heart):
    data = heart.assign(year=heart.age + 1e6)
    fit = sl.ols("sbp ~ year", data)
    assert_allclose(computed(fit.equation(digits=4).code, data), fit.predict(), rtol=1e-3)
