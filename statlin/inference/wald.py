"""Wald tests of linear hypotheses."""

import re
from collections.abc import Sequence

import numpy as np

from statlin.errors import StatlinError, agreeing, suggestion
from statlin.inference.regression import RegressionModel
from statlin.numerics.blocks.block import Array
from statlin.numerics.linalg import independent_columns
from statlin.significance import TestResult, ratio

MOST_WEIGHTS = 25_000_000  # in the equations of a hypothesis


def wald_of_columns(model: RegressionModel, columns: range | Array, name: str) -> TestResult:
    """The test that some columns have no effect on any linear predictor."""
    equations, width = model.estimates.coef.shape
    kept = np.intersect1d(columns, model.estimates.coordinates.kept)
    if model.design.layout.large_factor is not None:  # the rows stay sparse
        values = model.estimates.coefficients[0, kept]
        return model.estimates.covariance.test(name, model.estimates.coordinates.coefficient_rows[kept], values)
    weights = np.kron(np.eye(equations), _determined_sums(model, columns, kept) @ np.eye(width)[kept])
    return wald_of_sums(model, weights, np.zeros(len(weights)), name)


def _determined_sums(model: RegressionModel, columns: range | Array, kept: Array) -> Array:
    """Weights on the ``kept`` of some columns, for all the sums that no redundant column elsewhere can change."""
    estimates = model.estimates
    relations = estimates.coordinates.null[kept][:, ~np.isin(estimates.coordinates.aliased, columns)]
    if not relations.size:
        return np.eye(len(kept))
    # A column's spread, judged by its standard error, frees the relations of its units.
    rows, covariance = estimates.coordinates.coefficient_rows[kept], estimates.covariance
    matrix = covariance.matrix if covariance.model_based is None else covariance.model_based
    variances = ((rows @ matrix[estimates.place_of(0), estimates.place_of(0)]) * rows).sum(axis=1)
    spreads = np.sqrt(ratio(estimates.figures["dispersion"], model.summary.nobs * variances))
    spreads = np.where(np.isfinite(spreads) & (spreads > 0), spreads, 1.0)
    axes, sizes, _ = np.linalg.svd(relations * spreads[:, None])
    return axes[:, np.count_nonzero(sizes > 1e-7) :].T * spreads


def wald_of_sums(model: RegressionModel, weights: Array, targets: Array, name: str) -> TestResult:
    """The test that some weighted sums of the coefficients equal their targets."""
    estimates = model.estimates
    rows = np.zeros((len(weights), len(estimates.parameters)))
    for place in map(estimates.place_of, range(len(estimates.coef))):
        rows[:, place] = weights[:, place] @ estimates.coordinates.coefficient_rows
    differences = rows @ estimates.parameters - targets
    differences[weights[:, ~np.isfinite(estimates.coefficients.ravel())].any(axis=1)] = np.nan
    return estimates.covariance.test(name, rows, differences)


def wald_test(model: RegressionModel, hypothesis: str | Sequence[str]) -> TestResult:
    """Wald's test of equations in the coefficients' names."""
    design, estimates = model.design, model.estimates
    n_predictors, width = estimates.coef.shape
    equations = [hypothesis] if isinstance(hypothesis, str) else hypothesis
    if not isinstance(equations, list | tuple) or not equations or not all(isinstance(e, str) for e in equations):
        raise StatlinError('wald_test takes an equation such as "a = b", or a list of them.')
    span = dict(zip(design.terms.labels, design.layout.spans)).get(equations[0].strip())
    if len(equations) == 1 and span is not None and len(span) > 1 and not estimates.separated[span].any():
        return wald_of_columns(model, span, f"Wald test of {equations[0]}")
    # Each name stands for one or more sets of coefficients, given by their flat positions.
    starts = width * np.arange(n_predictors)
    names = list(enumerate(design.layout.names))[model.reported]
    places = {
        label: np.add.outer(starts, np.intersect1d(span, estimates.coordinates.kept)).ravel()
        for label, span in zip(design.terms.labels, design.layout.spans)
    }
    places |= {name: starts + j for j, name in names}
    for k, label in enumerate(estimates.outcome.equations(design.response)):
        places |= {f"{label}:{name}": np.array([k * width + j]) for j, name in names}
    system = np.vstack([rows for text in equations for rows in _equations(text, places, n_predictors * width)])
    lost = system[:, :-1].any(axis=0).reshape(n_predictors, width) & ~np.isfinite(estimates.coefficients)
    if lost.any():
        subject = agreeing(design.layout.index[lost.any(axis=0)], "has", "have")
        raise StatlinError(f"Wald's test needs finite estimates, and {subject} none. Use drop1 or sl.lr_test.")
    if not system.any() or np.linalg.matrix_rank(system[:, :-1]) < np.linalg.matrix_rank(system):
        raise StatlinError(f"The hypothesis {hypothesis!r} says nothing of the coefficients, or contradicts itself.")
    system = system[independent_columns(system[:, :-1] @ system[:, :-1].T, 1e-12)[0]]
    return wald_of_sums(model, system[:, :-1], -system[:, -1], f"Wald test of {', '.join(equations)}")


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
        if len(where) * size > MOST_WEIGHTS:
            raise StatlinError(f"{name} has {len(where):,} coefficients, so test it alone: wald_test({name!r}).")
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
