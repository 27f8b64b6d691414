"""What inference does differently where one large factor has been eliminated."""

from typing import Any

import numpy as np
import pandas as pd

from statlin.design.design import Design
from statlin.design.training import Training
from statlin.errors import counted, listing
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.large_factor.coordinates import FactorCoordinates
from statlin.numerics.large_factor.covariance import GroupProducts
from statlin.significance import ratio

MANY_LEVELS = 30
FEW_CASES = 20  # for each level; with T of them, the slopes are too large by about 1 / (T - 1)


def factor_name(design: Design) -> str:
    """The large factor, as the formula has it."""
    assert design.layout.large_term is not None
    return design.terms.labels[design.layout.large_term]


def groups_of(block: Block, group_of: Array) -> Array:
    """Each row's group, given that of each cluster. Without clusters there is one group."""
    return np.zeros(len(block), dtype=np.intp) if block.cluster is None else group_of[block.cluster]


def group_products(likelihood: Any, group_of: Array, factors: Array) -> GroupProducts:
    """The sum of factor * t t' over groups of clusters, where t is the total score of a group's rows."""

    def totals(centred: Block) -> tuple[Any, Array]:
        block = likelihood.in_coordinates(centred)
        scores = block.weighted(likelihood.predictor_scores(block))
        groups = groups_of(block, group_of)
        for_levels = block.totals_by_group(groups, len(factors), scores)
        return for_levels, block.others.group_sums(groups, len(factors), scores)

    for_levels, for_others = likelihood.training.blocks().reduce(totals)
    return GroupProducts(for_levels, for_others, factors)


def inflation_by_term(likelihood: Any) -> pd.DataFrame:
    """Generalised variance inflation: det(V) det(G) over a term's columns, for the covariance V and the centred X'WX.

    That of the large factor equals that of all the other terms together.
    """
    design, estimates = likelihood.training.design, likelihood.estimates
    plain = FactorCoordinates.of(likelihood.training.blocks())

    def information(centred: Block) -> Any:
        weights = centred.weighted(likelihood.working_weights(likelihood.in_coordinates(centred)))
        return plain.block(centred).gram(weights)

    gram = likelihood.training.blocks().reduce(information)
    totals = gram.cross.sum(axis=0)
    centred_gram = gram.corner - np.outer(totals, totals) / gram.weights.sum()
    covariance = likelihood.bread.between(estimates.coordinates.coefficient_rows[plain.others])
    is_finite = np.isfinite(estimates.coefficients[0])
    rows = []
    for term, span in enumerate(design.layout.spans):
        is_large = term == design.layout.large_term
        in_term = is_finite[plain.others] & (is_large | np.isin(plain.others, span))
        df = np.count_nonzero(gram.weights) - 1 if is_large else int(in_term.sum())
        logs = sum(np.linalg.slogdet(matrix[np.ix_(in_term, in_term)])[1] for matrix in (covariance, centred_gram))
        rows.append((np.exp(logs) if df else np.nan, df, np.exp(ratio(logs, 2 * df))))
    return pd.DataFrame(rows, pd.Index(design.terms.labels), ["gvif", "df", "adjusted"])


def alike_note(design: Design, limit: Any) -> str:
    """What is said of the levels whose outcomes are all alike, if there are any."""
    alike = np.flatnonzero(limit.alike)
    if not len(alike):
        return ""
    (part,) = design.layout.parts[design.layout.large_term or 0]
    levels = design.levels[part.variable] or ()
    which = listing([levels[k] for k in alike], 4, quote=True)
    outcomes = "the outcomes are all alike" if design.response.classes else "every count is zero"
    note = (
        f"Quasi-complete separation: in {counted(len(alike), 'level')} of {factor_name(design)} ({which}) {outcomes}. "
        "Such a level has no finite effect, and says nothing of the other coefficients."
    )
    if alike[0] == 0 and design.layout.intercept and len(alike) < len(levels):
        other = levels[int(np.argmin(np.abs(limit.alike)))]
        note += (
            " The reference is one of them; for a finite intercept and differences between levels, "
            f"use ref={{{factor_name(design)!r}: {other!r}}}."
        )
    return note


def bias_note(training: Training, cases: float) -> str:
    """For a model of two classes: a caution if some factor has many levels with few cases in each."""
    design = training.design
    factors = {
        name: len(levels)
        for name, (variable, *partners) in zip(design.terms.labels, design.terms.terms)
        if not partners and (levels := design.levels[variable])
    }
    name = max(factors, key=factors.__getitem__, default="")
    if len(design.terms.terms) < 2 or not name or factors[name] < MANY_LEVELS or cases >= FEW_CASES * factors[name]:
        return ""
    return (
        f"{name} has only {cases / factors[name]:.3g} cases for each level, so the other coefficients are biased away "
        "from zero, however many levels there are: with pairs, they are doubled. "
        f"Use sl.conditional_logit with strata({name}), or sl.mixed with (1 | {name})."
    )
