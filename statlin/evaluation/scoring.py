"""Score a model's predictions against the outcomes."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from statlin.core.model import Model
from statlin.core.outcomes import event_score
from statlin.core.recipe import in_sub_fit
from statlin.data.frames import Frame
from statlin.design.cases import Roles
from statlin.design.rows import Rows
from statlin.errors import StatlinError
from statlin.evaluation.decisions import Rule, decision_rule
from statlin.evaluation.labels import count_cases
from statlin.evaluation.scored import Evaluation, Scored
from statlin.numerics.blocks.block import Array, Block

TINY = 1e-290
Scorer = Callable[[Block], Scored]  # for a block in the solver's coordinates


def rule_for(model: Model, threshold: float | None, costs: Any) -> Rule | None:
    """The decision rule that the user asked for; None for the likeliest class."""
    if threshold is None and costs is None:
        return None
    if not model.estimates.outcome.has_probabilities:
        raise StatlinError(f"threshold= and costs= need probabilities, and this model ({model.name}) has none.")
    return decision_rule(model.design.response, threshold, costs)


def evaluate(model: Model, new: Any, rule: Rule | None = None, scorer: Scorer | None = None) -> Evaluation:
    """Evaluate a model on new rows, or with None on its training rows. ``scorer`` stands in for its own scores."""
    design = model.design
    amounts = [name for name in (design.roles.freq, design.roles.weights) if name]
    source = model.source(new, *design.reader.columns_in(design.terms.nodes[-1]), *amounts)
    kind, remote = "training" if new is None else "test", source.remote

    def on_frame(frame: Frame) -> tuple[Any, ...]:
        scored, dropped, unscored = score_rows(model, frame, kind, rule, scorer)
        lacking = [name for name in amounts if not _has(frame, name)]
        kept = (None, None) if remote else (scored, frame.index)
        return scored.totals(len(design.response.classes)), *kept, dropped, unscored, lacking

    merged = source.reduce(on_frame)
    if merged is None:
        raise StatlinError("No row could be scored: the frame is empty.")
    totals, scored, index, dropped, unscored, lacking = merged
    return Evaluation(
        title=model.title(),
        kind=kind,
        response=design.response,
        totals=totals,
        scored=scored,
        index=index,
        n_dropped=model.summary.dropped if new is None else dropped,
        n_unscored=unscored,
        notes=[
            f"These rows are not weighted by {name.strip('()')}, which they lack." for name in dict.fromkeys(lacking)
        ],
        rule=rule,
    )


def score_rows(
    model: Model, frame: Frame, kind: str, rule: Rule | None = None, scorer: Scorer | None = None
) -> tuple[Scored, float, float]:
    """Score a frame's rows. Also gives the rows dropped, and the cases that could not be scored."""
    design, in_fold = model.design, kind == "cross-validated"
    if kind == "training":
        rows = model.estimates.completed(design, frame, model.training.rows(frame))
        return score_blocks(model, rows.reduce, rows.used, rule, scorer), 0, 0.0
    # New rows need not carry counts or weights, and never need clusters.
    freq, weights = (name if in_fold or _has(frame, name) else None for name in design.roles[:2])
    cases = design.cases(frame, Roles(freq, weights, weight_scale=design.roles.weight_scale), in_fold)
    given = model.estimates.completed(design, frame, design.labelled(frame, cases, in_fold))
    rows = model.determined(given, in_fold or in_sub_fit.get())
    dropped = 0
    if cases.dropped is not None:
        dropped = int(cases.dropped.sum() if cases.freq is None else count_cases(cases.freq, cases.dropped))
    unscored = 0.0 if len(rows) == len(given) else cases_in(model, given).sum() - cases_in(model, rows).sum()
    return score_blocks(model, rows.reduce, rows.used, rule, scorer), dropped, float(unscored)


def score_blocks(
    model: Model, reduce: Callable[..., Any], positions: Array | None, rule: Rule | None, scorer: Scorer | None = None
) -> Scored:
    """Score the centred blocks that ``reduce`` goes through, whose rows lie at some positions (None for all)."""
    estimates = model.estimates

    def score(centred: Block) -> list[tuple[int, Scored]]:
        block = estimates.coordinates.block(centred)
        scored = scorer(block) if scorer else score_block(model, block, estimates.scores(block), rule)
        return [(len(block), scored)]

    parts = reduce(score)
    starts = np.cumsum([0, *(size for size, _ in parts)])
    scored = Scored.joined([replace(part, row=part.row + start) for start, (_, part) in zip(starts, parts)])
    return scored if positions is None else replace(scored, row=positions[scored.row])


def cases_in(model: Model, rows: Rows) -> Array:
    """The number of cases that each row stands for."""
    return np.concatenate(rows.reduce(lambda block: [_cases(model, block)]))


def _cases(model: Model, block: Block) -> Array:
    """Counts and trials are independent cases. Other weights say how much a case matters, not how many it is."""
    if not model.design.response.classes:
        return block.copies
    if model.design.roles.weight_kind != "sampling":
        return block.row_weights
    return block.copies if block.trials is None else block.copies * block.trials


def _has(frame: Frame, name: str | None) -> bool:
    return name is not None and (frame.has(name) or name in frame.columns)


def score_block(model: Model, block: Block, scores: Array, rule: Rule | None) -> Scored:
    """A block's predictions and losses, given its scores."""
    outcome, response = model.estimates.outcome, model.design.response
    row, weight, cases = np.arange(len(block)), block.row_weights, _cases(model, block)
    if not response.classes:
        mean = outcome.mean(scores)
        losses = {"mse": (block.y - mean[0]) ** 2, "mae": np.abs(block.y - mean[0])}
        return Scored(row, weight, cases, block.y, mean[0], mean, losses)
    p = outcome.probabilities(scores) if outcome.has_probabilities else None
    predicted = model.estimates.likeliest(block, scores) if rule is None or p is None else rule(p)
    actual = block.y
    if response.grouped:  # a row becomes its failures and its successes
        shares = np.c_[1 - block.y, block.y]
        row, actual = np.nonzero(shares > 0)
        weight, cases = weight[row] * shares[row, actual], cases[row] * shares[row, actual]
        predicted, scores = predicted[row], scores[:, row]
        p = None if p is None else p[:, row]
    actual = actual.astype(np.intp)
    has_two = len(response.classes) == 2
    losses = {"error_rate": (predicted != actual) * 1.0}
    if p is None:
        return Scored(row, weight, cases, actual, predicted, event_score(scores)[None] if has_two else scores, losses)
    own = p[actual, np.arange(len(row))]
    losses["log_loss"] = -np.log(np.maximum(own, TINY))
    if (far := np.flatnonzero(own < TINY)).size:  # the probability underflows, but its logarithm does not
        losses["log_loss"][far] = -outcome.log_probabilities(scores[:, far])[actual[far], np.arange(len(far))]
    losses["brier"] = (p[1] - actual) ** 2 if has_two else np.einsum("km,km->m", p, p) - 2 * own + 1
    return Scored(row, weight, cases, actual, predicted, p[1:] if has_two else p, losses)
