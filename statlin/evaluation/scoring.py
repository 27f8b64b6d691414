"""Score a model's predictions against the outcomes."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from statlin.core.model import Model
from statlin.core.outcomes import event_score
from statlin.core.recipe import in_sub_fit
from statlin.data.frames import Frame
from statlin.design.cases import positions
from statlin.design.ranges import Ranges
from statlin.design.rows import Rows
from statlin.errors import StatlinError, counted, listing
from statlin.evaluation.decisions import Rule, decision_rule
from statlin.evaluation.entries import Scored, Totals
from statlin.evaluation.groups import design_groups, has_column
from statlin.evaluation.histogram import MOST_BINS, ScoreHistogram
from statlin.evaluation.labels import cases_of_rows
from statlin.evaluation.scored import Evaluation
from statlin.formula.values import as_factor, in_order
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.reduction import add
from statlin.reports import count

TINY = 1e-290
MOST_GROUPS = 1_000
Scorer = Callable[[Block], Scored]  # for a block in the solver's coordinates


def rule_for(model: Model, threshold: float | None, costs: Any) -> Rule | None:
    """The decision rule that the user asked for; None for the likeliest class."""
    if threshold is None and costs is None:
        return None
    if not model.estimates.outcome.has_probabilities:
        raise StatlinError(f"threshold= and costs= need probabilities, and this model ({model.name}) has none.")
    return decision_rule(model.design.response, threshold, costs)


def evaluate(
    model: Model, new: Any, rule: Rule | None = None, scorer: Scorer | None = None, lenient: bool = False
) -> Evaluation:
    """Evaluate a model on new rows, or with None on its training rows. ``scorer`` stands in for its own scores."""
    return evaluation_of(model, new, "training" if new is None else "test", rule, scorer=scorer, lenient=lenient)


def evaluation_of(model: Model, new: Any, kind: str, rule: Rule | None, **how: Any) -> Evaluation:
    """The evaluation of all the rows. ``how`` has the further arguments of `evaluate_groups`."""
    return evaluate_groups(model, new, kind, rule, **how)[None]


def evaluate_groups(
    model: Model,
    new: Any,
    kind: str,
    rule: Rule | None,
    *,
    by: str | None = None,
    scorer: Scorer | None = None,
    lenient: bool = False,
    refit: Model | None = None,
) -> dict[Any, Evaluation]:
    """An evaluation for each value of the column ``by``, or one under None. A fold's ``refit`` may do the scoring."""
    design = model.design
    amounts = [name for name in (design.roles.freq, design.roles.weights) if name]
    groups = design.reader.columns_in(*design.terms.group_variables)
    more = [*design.reader.columns, *design.roles.columns, *groups, *([by] if by else [])]
    source = model.source(new, *more)
    source = source.reading(more) if new is None and by else source
    remote = source.remote
    ranges = model.ranges if kind == "test" else Ranges({})

    def on_frame(frame: Frame) -> _FrameScores:
        dropped, unscored = 0.0, 0.0
        if refit is not None:
            scored = score_held_out(refit, model, frame, rule)
        else:
            scored, dropped, unscored = score_rows(model, frame, kind, rule, scorer, lenient)
        scored = replace(scored, cluster=design_groups(design, frame, scored.row, is_whole=not remote))
        beyond = {name: rows[scored.row] for name, rows in ranges.beyond(frame).items()}
        parts: dict[Any, Scored] = {None: scored} if by is None else _split(scored, frame, by)
        return _FrameScores(
            totals=TotalsByLabel({label: totals_of(model, part, remote) for label, part in parts.items()}),
            parts=None if remote else parts,
            row_labels=None if remote else frame.index,
            cases=scored.cases.sum(),
            dropped=dropped,
            unscored=unscored,
            lacking=[name for name in amounts if not has_column(frame, name)],
            outside=Counter({name: scored.cases[rows].sum() for name, rows in beyond.items()}),
            n_outside=scored.cases[np.any([*beyond.values()], axis=0)].sum() if beyond else 0,
        )

    merged = source.reduce(on_frame)
    if merged is None or not merged.totals:
        raise StatlinError("No row could be scored: the frame is empty, or each row lacks a value.")
    lacking = dict.fromkeys(merged.lacking)
    notes = [f"These rows are not weighted by {name.strip('()')}, which they lack." for name in lacking]
    dropped = model.summary.dropped if new is None else merged.dropped

    def evaluation(label: Any) -> Evaluation:
        scored = None if merged.parts is None else merged.parts[label]
        totals = merged.totals[label]
        return Evaluation(
            model.title(), kind, design.response, totals, scored, merged.row_labels, notes=notes, rule=rule
        )

    if by is None:
        whole = replace(evaluation(None), n_dropped=dropped, n_unscored=merged.unscored)
        return {None: replace(whole, outside=merged.outside, n_outside=count(merged.n_outside))}
    in_groups = sum(each.cases for each in merged.totals.values())
    if in_no_group := round(dropped + merged.unscored + merged.cases - in_groups, 6):
        notes.append(f"{counted(in_no_group, 'case')} lack a value or could not be scored.")
    if merged.n_outside:
        notes.append(f"{counted(merged.n_outside, 'case')} beyond the training range of {listing(merged.outside)}.")
    return {label: evaluation(label) for label in (in_order(merged.totals) if remote else merged.totals)}


@dataclass(frozen=True)
class _FrameScores:
    """What scoring a frame gives. Those of partitions add up, and keep no rows."""

    totals: TotalsByLabel
    parts: dict[Any, Scored] | None
    row_labels: pd.Index | None
    cases: float
    dropped: float
    unscored: float
    lacking: list[str]  # the fit's columns of counts or weights that the frame does not have
    outside: Counter[str]  # the cases beyond each column's training range
    n_outside: float

    def __add__(self, other: _FrameScores) -> _FrameScores:
        return _FrameScores(*map(add, vars(self).values(), vars(other).values()))


class TotalsByLabel(dict[Any, Totals]):
    """Totals by label, which add up label by label."""

    def __add__(self, other: TotalsByLabel) -> TotalsByLabel:
        return TotalsByLabel({label: add(self.get(label), other.get(label)) for label in self | other})


def _split(scored: Scored, frame: Frame, by: str) -> dict[Any, Scored]:
    factor = as_factor(frame.column(by))
    codes = factor.codes[scored.row]
    present = np.unique(codes[codes >= 0])
    if len(present) > MOST_GROUPS:
        raise StatlinError(f"by= takes a column of up to {MOST_GROUPS:,} values, and {by!r} has {len(present):,}.")
    return {factor.levels[code]: scored[codes == code] for code in present}


def totals_of(model: Model, scored: Scored, with_histograms: bool = False) -> Totals:
    """The sums over some entries, and perhaps the bins that stand in for their scores."""
    classes = len(model.design.response.classes)
    totals = scored.totals(classes)
    if not with_histograms or not classes:
        return totals
    are_probabilities = model.estimates.outcome.has_probabilities
    bins = MOST_BINS // len(scored.scores)
    histograms = [
        ScoreHistogram.of(scored.actual == k, scores, scored.sampling, are_probabilities, bins)
        for k, scores in zip([1] if classes == 2 else range(classes), scored.scores)
    ]
    return replace(totals, histograms=tuple(histograms))


def score_rows(
    model: Model, frame: Frame, kind: str, rule: Rule | None = None, scorer: Scorer | None = None, lenient: bool = False
) -> tuple[Scored, float, float]:
    """Score a frame's rows. Also gives the rows dropped, and the cases that could not be scored."""
    design, in_fold = model.design, kind == "cross-validated"
    if kind == "training":
        rows = model.estimates.scorable_rows(design, frame, model.training.rows(frame))
        return score_blocks(model, rows, rule, scorer), 0, 0.0
    # New rows need not carry counts or weights.
    freq, weights = (name if has_column(frame, name) else None for name in (design.roles.freq, design.roles.weights))
    roles = design.roles._replace(freq=freq, weights=weights, cluster=None, strata=None, subset=None)
    cases = design.cases(frame, design.roles if in_fold else roles, in_fold or lenient)
    given = design.labelled(frame, cases, in_fold or lenient)
    rows = model.determined(model.estimates.scorable_rows(design, frame, given), in_fold or in_sub_fit.get())
    dropped = 0
    if cases.dropped is not None:
        dropped = int(cases.dropped.sum() if cases.freq is None else cases_of_rows(cases.freq, cases.dropped))
    complete = replace(given, used=positions(cases.counted))
    unscored = 0.0 if len(rows) == len(complete) else cases_in(model, complete).sum() - cases_in(model, rows).sum()
    return score_blocks(model, rows, rule, scorer), dropped, float(unscored)


def score_held_out(refit: Model, whole: Model, frame: Frame, rule: Rule | None) -> Scored:
    """Rows as a resample's model scores them, with the classes and the scale of the weights of the whole fit."""
    of_whole = whole.design.response.coded_classes
    of_refit = refit.design.response.coded_classes
    scored = score_rows(refit, frame, "cross-validated", rule if of_refit == of_whole else None)[0]
    scale = whole.design.roles.weight_scale / refit.design.roles.weight_scale
    scored = replace(scored, weight=scored.weight * scale)
    if of_refit == of_whole:
        return scored
    numbers = np.array([of_whole.index(name) for name in of_refit])
    has_probabilities = "log_loss" in scored.losses
    scores = np.full((len(of_whole), len(scored)), 0.0 if has_probabilities else -np.inf)
    scores[numbers] = scored.scores if len(of_refit) > 2 else np.r_[has_probabilities - scored.scores, scored.scores]
    actual = numbers[scored.actual]
    predicted = numbers[scored.predicted] if rule is None else rule(scores)
    losses = scored.losses | {"error_rate": (actual != predicted) * 1.0}
    if has_probabilities and len(of_refit) == 2 < len(of_whole):
        losses["brier"] = 2 * losses["brier"]
    scores = scores[1:] if len(of_whole) == 2 else scores
    return replace(scored, actual=actual, predicted=predicted, scores=scores, losses=losses)


def score_blocks(model: Model, rows: Rows, rule: Rule | None, scorer: Scorer | None = None) -> Scored:
    """Score some rows that the model can predict."""
    estimates = model.estimates

    def score(centred: Block) -> list[tuple[int, Scored]]:
        block = estimates.coordinates.block(centred)
        scored = scorer(block) if scorer else score_block(model, block, estimates.scores(block), rule)
        return [(len(block), scored)]

    parts = rows.reduce(score)
    starts = np.cumsum([0, *(size for size, _ in parts)])
    scored = Scored.joined([replace(part, row=part.row + start) for start, (_, part) in zip(starts, parts)])
    return scored if rows.used is None else replace(scored, row=rows.used[scored.row])


def cases_in(model: Model, rows: Rows) -> Array:
    """The number of cases that each row stands for."""
    row_data = (None if each is None else each[rows.selector] for each in rows.data)
    return _cases(model, Block(np.empty((0, len(rows))), *row_data))


def _cases(model: Model, block: Block) -> Array:
    """Counts and trials are independent cases. Other weights say how much a case matters, not how many it is."""
    if not model.design.response.classes:
        return block.copies
    if model.design.roles.weight_kind != "sampling":
        return block.row_weights
    return block.cases


def score_block(model: Model, block: Block, scores: Array, rule: Rule | None) -> Scored:
    """A block's predictions and losses, given its scores."""
    outcome, response = model.estimates.outcome, model.design.response
    row = np.arange(len(block))
    weight = block.row_weights
    cases = _cases(model, block)
    if not response.classes:
        mean = outcome.mean(scores)
        losses = {"mse": (block.y - mean[0]) ** 2, "mae": np.abs(block.y - mean[0])}
        return Scored(row, weight, cases, block.y, mean[0], mean, losses)
    p = outcome.probabilities(scores) if outcome.has_probabilities else None
    predicted = model.estimates.likeliest(block, scores) if rule is None or p is None else rule(p)
    actual = block.y
    if response.grouped:  # a row becomes an entry for each of its classes
        shares = response.shares(block.y).T
        row, actual = np.nonzero(shares > 0)
        weight = weight[row] * shares[row, actual]
        cases = cases[row] * shares[row, actual]
        predicted, scores = predicted[row], scores[:, row]
        p = None if p is None else p[:, row]
    actual = actual.astype(np.intp)
    has_two = len(response.classes) == 2
    losses = {"error_rate": (predicted != actual) * 1.0}
    if p is None:
        return Scored(row, weight, cases, actual, predicted, event_score(scores)[None] if has_two else scores, losses)
    p_actual = p[actual, np.arange(len(row))]
    losses["log_loss"] = -np.log(np.maximum(p_actual, TINY))
    if (far := np.flatnonzero(p_actual < TINY)).size:  # the probability underflows, but its logarithm does not
        losses["log_loss"][far] = -outcome.log_probabilities(scores[:, far])[actual[far], np.arange(len(far))]
    losses["brier"] = (p[1] - actual) ** 2 if has_two else np.einsum("km,km->m", p, p) - 2 * p_actual + 1
    return Scored(row, weight, cases, actual, predicted, p[1:] if has_two else p, losses)
