"""Predictions from a frame, by a fit and by a loaded model, beside scikit-learn."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import Line, binary, close, race
from sklearn.linear_model import LogisticRegression

import statlin as sl


def prediction() -> Iterator[Line]:
    data = binary(5_000, 20)
    fit = sl.logit("y ~ .", data)
    peer = LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-10).fit(data.drop(columns="y"), data["y"])
    with tempfile.TemporaryDirectory() as folder:
        fit.save(Path(folder, "model.json"))
        loaded = sl.load(Path(folder, "model.json"))
    many = binary(1_000_000, 20).drop(columns="y")
    for size, new, goal in (("one row", many.head(1).copy(), 2), ("1,000,000 rows", many, 1)):
        for kind, model in (("a fit", fit), ("a loaded model", loaded)):
            job = f"Probabilities of {size} x 20, from {kind}"
            peers = {"scikit-learn": partial(peer.predict_proba, new)}
            yield from race(job, partial(model.predict_proba, new), peers, goal, close(1e-6))
