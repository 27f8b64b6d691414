"""Average marginal effects, and predictions with their intervals."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statlin.data.frames import Frame
from statlin.data.sources import as_source
from statlin.design.rows import RowData, Rows
from statlin.errors import listing, warn
from statlin.formula.distribution import Distribution
from statlin.formula.syntax import Call, Chain, walk
from statlin.formula.values import as_numbers
from statlin.inference.likelihood import Likelihood
from statlin.inference.scenarios import Focus, Scenarios
from statlin.numerics.blocks.block import Array, Block
from statlin.significance import critical_value, ratio, two_sided_p


def marginal_effects(fit: Likelihood, level: float = 0.95) -> pd.DataFrame:
    """The average change in the mean, by variable, through every term that the variable enters.

    A number gets its average slope, and a factor the average difference of each level from the reference.
    Standard errors are by the delta method. A multinomial has rows for every class, the base included.

    Returns
    -------
    DataFrame
        ``estimate``, ``se``, ``z``, ``p``, ``lower`` and ``upper``.

    Examples
    --------
    >>> sl.logit("chd ~ age * famhist", heart).marginal_effects()["estimate"].round(3).to_dict()
    {'age': 0.011, 'famhist[Present]': 0.18}
    """
    half, scenarios = critical_value(level, fit.reference_df), Scenarios(fit.sample)
    design = fit.sample.design
    linear = [] if fit.is_multinomial or design.terms.offsets else [f for f in scenarios.foci if f.linear]
    direct = {focus.key: own[0] for focus in linear if (own := scenarios.own_columns(focus))}
    shortcut = _slopes(fit) if direct else None
    labels: list[str] = []
    sums: list[Array] = []
    for focus in scenarios.foci:
        labels += [focus.name] if focus.levels is None else [f"{focus.name}[{level}]" for level in focus.levels[1:]]
        if shortcut and focus.key in direct:
            sums.append(shortcut(direct[focus.key]))
        else:
            sums += _differences(fit, scenarios, focus)
    shape = len(labels), len(design.response.classes) if fit.is_multinomial else 1, 2 + fit.estimate.coef.size
    found = np.reshape(sums, shape).transpose(1, 0, 2) / fit.sample.summary.total_weight
    estimate, lost, gradient = found[..., 0], found[..., 1] != 0, found[..., 2:]
    se = np.where(lost, np.nan, np.sqrt(np.maximum(((gradient @ fit.covariance) * gradient).sum(axis=2), 0)))
    if unknown := [name for name, row in zip(labels, estimate.T) if np.isnan(row).any() and name not in fit.aliased]:
        warn(f"There is no marginal effect of {listing(unknown)}: some rows have no slope, or need an empty cell.")
    z, order = (ratio(estimate, se), np.argsort(fit.sample.design.response.order) if fit.is_multinomial else [0])
    columns = {"estimate": estimate, "se": se, "z": z, "p": two_sided_p(z, fit.reference_df)}
    columns |= {"lower": estimate - half * se, "upper": estimate + half * se}
    classes = pd.Index(fit.sample.design.response.classes, name="class")
    return fit.table({name: values[order] for name, values in columns.items()}, labels, classes)


def _totals(fit: Likelihood, rows: Rows, scale: Any, own: Array) -> Array:
    """For each mean: its weighted sum, the rows at the limit, and the sum's gradient."""
    weights = scale if rows.data.weights is None else scale * rows.data.weights
    rows = replace(rows, data=RowData(weights=np.broadcast_to(weights, rows.size), offset=rows.data.offset))

    def sums(centred: Block) -> Array:
        block = fit.coordinates.block(centred)
        with np.errstate(all="ignore"):
            eta = fit.estimate.predictor(block)
            mean, jacobian = fit.family.mean(eta), block.weighted(fit.family.jacobian(eta))
        gradient = block.sums(jacobian.reshape(-1, len(block))).reshape(len(mean), -1)
        total = np.nan if fit.coordinates.undetermined(centred)[own].any() else block.weighted(mean).sum(axis=1)
        return np.column_stack([np.broadcast_to(total, len(mean)), np.full(len(mean), np.isinf(eta).sum()), gradient])

    return rows.reduce(sums)


def _differences(fit: Likelihood, scenarios: Scenarios, focus: Focus) -> list[Array]:
    """`_totals` at each level less that at the reference, or for a number its central difference."""
    design = fit.sample.design
    own = np.isin(
        fit.coordinates.aliased, [c for t in scenarios.terms_with(focus.variables) for c in design.layout.spans[t]]
    )
    if focus.levels is not None:
        levels = focus.levels
        totals = fit.sample.reduce(
            lambda frame, rows: np.array(
                [_totals(fit, scenarios.changed(frame, rows, focus, level), 1.0, own) for level in levels]
            )
        )
        return list(totals[1:] - totals[0])
    seen = scenarios.describe([focus.name])[focus.name]
    assert isinstance(seen, Distribution)
    parts = [node for v in focus.variables for node in walk(design.terms.variables[v])] + [
        n for o in design.terms.offsets for n in walk(o) if focus.name in design.reader.columns_in(o)
    ]
    calls = {node.function.removeprefix("np.") for node in parts if isinstance(node, Call)}
    low, middle, high = seen.quantile([0.25, 0.5, 0.75])  # an outlier must not widen the other rows' steps
    spread = high - low or seen.variance() ** 0.5 or 1.0
    # A logarithm or a root needs a step below its argument.
    steep = any(c.startswith(("log", "sqrt")) for c in calls) or any(
        isinstance(n, Chain) and {"/", "^"} & set(n.operators) for n in parts
    )
    relative = steep and seen.values.min() > 0

    def on_frame(frame: Frame, rows: Rows) -> Array:
        x = as_numbers(frame.column(focus.name))
        size = np.maximum(spread, np.abs(x - middle))
        step = np.maximum(1e-5 * (np.minimum(size, np.abs(x)) if relative else size), np.spacing(np.abs(x)))
        above, below = x + step, x - step
        scale = ratio(1, above - below)
        return np.subtract(
            *(_totals(fit, scenarios.changed(frame, rows, focus, end), scale, own) for end in (above, below))
        )

    return [fit.sample.reduce(on_frame)]


def _slopes(fit: Likelihood) -> Any:
    """For a column that enters as itself the effect is β times the mean slope, so one pass serves them all."""

    def sums(block: Block) -> tuple[float, Array]:
        eta = fit.estimate.predictor(block)
        slope, bend = (np.isfinite(eta) * each for each in fit.family.slopes(np.where(np.isinf(eta), 0.0, eta)))
        return block.weighted(slope).sum(), block.sums(block.weighted(bend))[0]

    slope, bend = fit.coordinates.blocks(fit.sample.blocks()).reduce(sums)

    def totals(column: int) -> Array:
        coef, row = fit.coef_array[0, column], fit.coordinates.coefficient_rows[column]
        coef = coef if np.isfinite(coef) else np.nan
        return np.r_[coef * slope, 0, slope * row + coef * bend][None]

    return totals


def mean_with_interval(fit: Likelihood, block: Block, half: float) -> Array:
    """The mean and the ends of its interval, which is made on the link's scale (for classes, the logit's)."""
    eta, family = fit.estimate.predictor(block), fit.family
    with np.errstate(all="ignore"):
        mean = family.mean(eta)
        if not fit.is_multinomial:
            reach = half * np.sqrt(np.where(np.isinf(eta), np.nan, np.maximum(block.quadratic(fit.covariance), 0)))
            ends = np.concatenate([eta - reach, eta + reach])
            if family.link in ("inverse", "sqrt"):  # past zero these means turn back
                ends = np.where(ends * eta < 0, 0 * eta, ends)
            return np.concatenate([mean, np.sort(family.mean(ends), axis=0)])
        q, width = fit.estimate.coef.shape
        covariance = fit.covariance.reshape(q, width, q, width)
        spread = np.array([[block.quadratic(covariance[a, :, b]) for b in range(q)] for a in range(q)])
        jacobian = family.jacobian(eta) / (mean * (1 - mean))[:, None]
        reach = half * np.sqrt(np.maximum(np.einsum("kam,abm,kbm->km", jacobian, spread, jacobian), 0))
        logit, order = np.log(mean / (1 - mean)), np.argsort(fit.sample.design.response.order)
        return np.concatenate([mean[order], *(1 / (1 + np.exp(-end[order])) for end in (logit - reach, logit + reach))])


def augment(fit: Likelihood, new: Any = None, level: float = 0.95) -> pd.DataFrame:
    """The data with the ``fitted`` mean and the ``lower`` and ``upper`` ends of its confidence interval.

    A multinomial has those three for each class, as in ``fitted[a]``. A column of the data that has one of
    these names is kept, with "_data" added to its name.

    Examples
    --------
    >>> sl.logit("chd ~ age", heart).augment({"age": [50]}).round(2)
       age  fitted  lower  upper
    0   50    0.42   0.37   0.47
    """
    half, _ = critical_value(level, fit.reference_df), fit.covariance
    classes = [f"[{name}]" for name in fit.sample.design.response.classes] if fit.is_multinomial else [""]
    names = [part + suffix for part in ("fitted", "lower", "upper") for suffix in classes]
    source = fit.sample.source if new is None else as_source(new)

    def label(values: Array, frame: Frame) -> pd.DataFrame:
        data = frame.to_pandas().rename(columns={name: f"{name}_data" for name in names})
        return data.assign(**dict(zip(names, values)))

    return fit._on_rows(source.reading(source.names), new is None, lambda b: mean_with_interval(fit, b, half), label)
