"""The AUC, the hinge and cross-validation beside scikit-learn's. It starts from a matrix, and statlin from a frame."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from harness import Line, binary, close, race
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

import statlin as sl


def auc() -> Iterator[Line]:
    random = np.random.default_rng(0)
    y = random.integers(2, size=5_000_000)
    score = random.normal(size=len(y)) + y
    peers = {"scikit-learn": lambda: roc_auc_score(y, score)}
    yield from race("AUC of 5,000,000 scores", lambda: sl.roc(y, score).auc, peers, 5, close(1e-12))


def hinge() -> Iterator[Line]:
    """liblinear gets standardised columns, and the loosest tolerance that brings it within 1e-6 of the minimum."""
    data, lam = binary(200_000, 40), 1e-3
    x, sign = data.drop(columns="y").to_numpy(), 2 * data["y"].to_numpy() - 1
    x = np.ascontiguousarray((x - x.mean(axis=0)) / x.std(axis=0))

    def ours() -> float:
        return sl.margin_classifier("y ~ .", data, loss="hinge", lam=lam).objective

    def liblinear(tol: float) -> float:
        # liblinear penalises the intercept too. Scaling its column by 10 leaves a hundredth of that.
        options = {"C": 1 / (lam * len(x)), "intercept_scaling": 10, "max_iter": 100_000, "random_state": 0}
        fit = LinearSVC(loss="hinge", tol=tol, **options).fit(x, sign)
        return np.maximum(1 - sign * fit.decision_function(x), 0).mean() + lam / 2 * (fit.coef_**2).sum()

    least, agree = ours(), close(1e-6)
    tol = next(tol for tol in (0.3, 0.1, 0.03, 0.01, 1e-3, 1e-4) if agree(least, liblinear(tol)))
    yield from race("Hinge, 200,000 x 40", ours, {"liblinear": partial(liblinear, tol)}, 3, agree)


def cross_validation() -> Iterator[Line]:
    """Both sides get the same folds and give the held-out log loss. Our time includes the fit to all the rows."""
    data = binary(100_000, 30)
    x, y = np.ascontiguousarray(data.drop(columns="y")), data["y"].to_numpy()
    folds = np.random.default_rng(0).permutation(len(y)) % 10

    def ours(fitter) -> float:
        return sl.cross_validate(fitter("y ~ .", data), folds).log_loss

    def theirs(model, threads: int | None) -> float:
        with threadpool_limits(threads):
            return log_loss(y, cross_val_predict(model, x, y, cv=PredefinedSplit(folds), method="predict_proba"))

    logits = [LogisticRegression(alpha=0, solver=solver) for solver in ("lbfgs", "newton-cholesky")]
    ldas = [LinearDiscriminantAnalysis(solver=solver) for solver in ("lsqr", "eigen", "svd")]
    for fitter, models in ((sl.logit, logits), (sl.lda, ldas)):
        peers = {
            f"cross_val_predict, {model.solver}{', one thread' * bool(threads)}": partial(theirs, model, threads)
            for model in models
            for threads in (1, None)  # BLAS threads can slow it down
        }
        yield from race(f"Ten-fold {fitter.__name__}, 100,000 x 30", partial(ours, fitter), peers, 5, close(1e-5))
