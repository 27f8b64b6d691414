"""Wald tests of linear hypotheses."""

import re
from collections.abc import Sequence

import numpy as np

from statlin.errors import StatlinError, agreeing, suggestion
from statlin.inference.likelihood import Likelihood
from statlin.numerics.blocks.block import Array
from statlin.numerics.linalg import independent_columns
from statlin.significance import TestResult, ratio


def wald_of_columns(fit: Likelihood, columns: range, name: str) -> TestResult:
    """The test that some columns have no effect on any linear predictor."""
    q, width = fit.coef_array.shape
    kept = np.intersect1d(columns, fit.coordinates.kept)
    return _wald(fit, np.kron(np.eye(q), np.eye(width)[kept]), np.zeros(q * len(kept)), name)


def _wald(fit: Likelihood, weights: Array, targets: Array, name: str) -> TestResult:
    """The test that some weighted sums of the coefficients equal their targets."""
    coef, df = fit.coef_array.ravel(), len(targets)
    rows = weights @ np.kron(np.eye(len(fit.coef_array)), fit.coordinates.coefficient_rows)
    gap = rows @ fit.estimate.coef.ravel() - targets
    covariance = rows @ fit.covariance @ rows.T
    testable = df and not weights[:, ~np.isfinite(coef)].any() and len(independent_columns(covariance, 1e-12)[0]) == df
    statistic = gap @ np.linalg.solve(covariance, gap) if testable else np.nan
    if fit.reference_df is None:
        return TestResult.chi_squared(name, statistic, df)
    return TestResult.f(name, ratio(statistic, df), df, fit.reference_df)


def wald_test(fit: Likelihood, hypothesis: str | Sequence[str]) -> TestResult:
    """Wald's test of linear hypotheses on the coefficients: χ², or F where the dispersion is estimated.

    Parameters
    ----------
    hypothesis : str or list of str
        Equations such as ``"tobacco = ldl"`` or ``"2 * age - sbp = 0.1"``, tested together; commas may
        separate them. The name of a term sets all its coefficients to zero. For a multinomial, an equation
        holds for every class, and ``"class:name"`` picks one class's coefficient.

    Examples
    --------
    >>> sl.logit("chd ~ ns(age, 3) + ldl", heart).wald_test("ns(age, 3)").df
    3
    """
    design, (q, width) = fit.sample.design, fit.coef_array.shape
    equations = [hypothesis] if isinstance(hypothesis, str) else hypothesis
    if not isinstance(equations, list | tuple) or not equations or not all(isinstance(e, str) for e in equations):
        raise StatlinError('wald_test takes an equation such as "a = b", or a list of them.')
    # Each name stands for one or more sets of coefficients, given by their flat positions.
    every = width * np.arange(q)
    places = {
        label: np.add.outer(every, np.intersect1d(span, fit.coordinates.kept)).ravel()
        for label, span in zip(design.terms.labels, design.layout.spans)
    }
    places |= {name: every + j for j, name in enumerate(design.layout.names)}
    for k, label in enumerate(fit.outcomes if fit.is_multinomial else ()):
        places |= {f"{label}:{name}": np.array([k * width + j]) for j, name in enumerate(design.layout.names)}
    system = np.vstack([rows for text in equations for rows in _equations(text, places, q * width)])
    used = system[:, :-1].any(axis=0).reshape(q, width) & ~np.isfinite(fit.coef_array)
    if used.any():
        names = agreeing(design.layout.index[used.any(axis=0)], "has", "have")
        raise StatlinError(f"Wald's test needs finite estimates, and {names} none. Use drop1 or sl.lr_test.")
    if not system.any() or np.linalg.matrix_rank(system[:, :-1]) < np.linalg.matrix_rank(system):
        raise StatlinError(f"The hypothesis {hypothesis!r} says nothing of the coefficients, or contradicts itself.")
    system = system[independent_columns(system[:, :-1] @ system[:, :-1].T, 1e-12)[0]]
    return _wald(fit, system[:, :-1], -system[:, -1], f"Wald test of {', '.join(equations)}")


def _equations(text: str, places: dict[str, Array], size: int) -> list[Array]:
    """Read equations into rows of weights on the coefficients, with a constant last, that should give zero."""
    compact = {re.sub(r"[\s`]", "", name): at for name, at in places.items()}
    rest = re.sub(r"[\s`]", "", text).replace("==", "=")
    names = "|".join(re.escape(name) for name in sorted(compact, key=len, reverse=True) if name in rest) or "(?!)"
    number = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
    piece = re.compile(rf"([-+]?)(?:(?:({number})\*?)?({names})(?:([*/])({number}))?|({number}))(?=$|[-+=,])([=,]?)")
    rows: list[Array] = []
    sides, at = [np.zeros((1, size + 1))], 0
    while at < len(rest) or not at:
        match = piece.match(rest, at)
        if match is None or (match[4] == "/" and not float(match[5])):
            unknown = re.split(r"[-+=*]", rest[at:].lstrip("+-"))[0]
            raise StatlinError(
                f"Cannot read the hypothesis {text!r} at {rest[at : at + 30]!r}.{suggestion(unknown, places)} "
                'Write sums of coefficients\' names, as in "a - 2 * b = 0".'
            )
        sign, before, name, operator, after, constant, closing = match.groups()
        factor = float(sign + (before or constant or "1")) * float(after or 1) ** (-1 if operator == "/" else 1)
        where = compact[name] if name else np.array([size])
        term = np.zeros((len(where), size + 1))
        term[np.arange(len(where)), where] = factor
        if len({len(term), *map(len, sides)} - {1}) > 1:
            raise StatlinError(f"In {text!r}, {name} has another number of coefficients than what it is set against.")
        sides[-1], at = sides[-1] + term, match.end()
        if closing == "=" and at < len(rest):
            sides.append(np.zeros((1, size + 1)))
        elif closing or at == len(rest):
            rows += [a - b for a, b in zip(sides, sides[1:])] or sides
            sides = [np.zeros((1, size + 1))]
    return rows
