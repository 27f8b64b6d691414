"""The test for a trend over the levels of an ordered factor."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from statlin.data.frames import Frame
from statlin.errors import StatlinError, check_number, listing
from statlin.formula.values import as_factor, find_level
from statlin.inference.effects import Change, are_determined, averaged_effects
from statlin.inference.regression import RegressionModel
from statlin.inference.scenarios import Predictor, Scenarios
from statlin.inference.wald import wald_of_sums
from statlin.numerics.blocks.block import Array
from statlin.significance import TestResult


def trend_test(model: RegressionModel, name: str, given: Mapping[Any, float] | None) -> TestResult:
    """Test that the levels' effects do not rise or fall with their scores, in any equation."""
    scenarios = Scenarios(model)
    predictor = scenarios.named(name)
    if predictor.levels is None:
        raise StatlinError(f"{name!r} is a number, so its own coefficient is its trend. See tidy or drop1.")
    scores = _default_scores(model, predictor) if given is None else _given_scores(predictor, given)
    reference, *others = predictor.levels
    effects = averaged_effects(scenarios, predictor, [Change(reference, level) for level in others])
    if not are_determined(scenarios, effects).all():
        raise StatlinError(
            f"The data cannot determine every effect of {name!r}: {listing(model.aliased)} is redundant."
        )
    contrast = (scores - scores.mean())[1:] @ np.array([effect.row for effect in effects])
    equations = len(model.estimates.coef)
    in_order = ", ".join(str(predictor.levels[i]) for i in np.argsort(scores, kind="stable"))
    title = f"Test for trend over {predictor.name}: {in_order}"
    return wald_of_sums(model, np.kron(np.eye(equations), contrast), np.zeros(equations), title)


def _given_scores(predictor: Predictor, given: Any) -> Array:
    levels = predictor.levels or ()
    if not isinstance(given, Mapping):
        raise StatlinError(f"scores= takes a mapping from each level to a number, as in {{{levels[0]!r}: 1, ...}}.")
    scores = np.full(len(levels), np.nan)
    for level, score in given.items():
        check_number(f"The score of {level!r}", score)
        scores[find_level(level, levels, repr(predictor.name))] = score
    if lacking := [level for level, score in zip(levels, scores) if np.isnan(score)]:
        raise StatlinError(f"scores= has no number for {listing(lacking, quote=True)}.")
    if scores.min() == scores.max():
        raise StatlinError("The scores are all equal, so they make no trend.")
    return scores


def _default_scores(model: RegressionModel, predictor: Predictor) -> Array:
    levels, design = predictor.levels or (), model.design
    if len(levels) == 2:
        return np.arange(2.0)
    if not any(isinstance(level, str) for level in levels):
        return np.array(levels, dtype=float)
    training = model.optional_training
    frame = None
    if training is not None:
        frame = training.pilot if training.source.remote else training.source
    if isinstance(frame, Frame):
        if isinstance(predictor.key, str):
            factor = as_factor(frame.column(predictor.key))
        else:
            factor = as_factor(design.reader.namespace(frame).evaluate(design.terms.variables[predictor.key]))
        if factor.ordered:
            in_use = [level for level in factor.levels if level in levels]
            return np.array([in_use.index(level) for level in levels], dtype=float)
    raise StatlinError(
        f"The order of the levels of {predictor.name!r} is not known. "
        f"Give each a number, as in scores={{{levels[0]!r}: 1, ...}}, or fit to an ordered categorical."
    )
