"""Several evaluations, cut down to the cases that all of them scored."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from statlin.errors import StatlinError
from statlin.evaluation.scored import Evaluation
from statlin.numerics.blocks.block import Array


def on_shared_rows(evaluations: Sequence[Evaluation]) -> list[Evaluation]:
    """Evaluations of one frame, with the same entries in the same order."""
    classes = evaluations[0].response.classes
    scores = [each.scored for each in evaluations if each.scored is not None]
    folds = max(1 if scored.fold is None else int(scored.fold.max()) + 1 for scored in scores)
    places: list[Array] = []  # a number for each entry's row and fold
    keys: list[Array] = []  # and for its outcome as well
    for evaluation, scored in zip(evaluations, scores):
        places.append(scored.row * np.int64(folds) + (0 if scored.fold is None else scored.fold))
        numbers = np.array([classes.index(name) for name in evaluation.response.coded_classes])
        keys.append(places[-1] * len(classes) + numbers[scored.actual] if classes else places[-1])
    are_alike = all(np.array_equal(each, places[0]) for each in places)
    shared = places[0] if are_alike else functools.reduce(np.intersect1d, places)
    if not len(shared):
        raise StatlinError("There is no row that every model can score.")
    entries = [np.flatnonzero(np.isin(each, shared)) for each in places]
    entries = [at[np.argsort(key[at], kind="stable")] for at, key in zip(entries, keys)]
    cut = [scored[at] for scored, at in zip(scores, entries)]
    for scored, key, at in zip(cut, keys, entries):
        is_same = np.array_equal(key[at], keys[0][entries[0]]) and (classes or (scored.actual == cut[0].actual).all())
        if not is_same or not np.allclose(scored.sampling.scaled_weights, cut[0].sampling.scaled_weights, atol=0):
            raise StatlinError(
                "The fits differ in their outcomes or weights on the same rows, so they cannot be paired."
            )
    most = max(each.totals.cases + each.n_unscored for each in evaluations)
    return [
        replace(each, scored=scored, totals=scored.totals(len(classes)), n_unscored=round(most - scored.cases.sum(), 6))
        for each, scored in zip(evaluations, cut)
    ]
