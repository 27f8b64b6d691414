"""Lasso paths and their cross-validation beside glmnet's and adelie's, on one grid of 100 values of lam.

The peers start from a matrix, which for adelie is already standardised, and run at their default accuracy. statlin
starts from the frame and a formula.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from adelie_peer import adelie_path
from harness import InPython, InR, Line, OutsidePeer, binary, first_calls, predictors, race
from scipy.special import logsumexp, xlogy

import statlin as sl

MATRIX = 'library(glmnet); x <- as.matrix(d[names(d) != "y"])'


def _sample(family: str, rows: int, columns: int, correlation: float = 0.0) -> pd.DataFrame:
    """Twenty real effects. ``correlation`` is that of neighbouring columns, beyond what all of them share."""
    data, _, random = predictors(rows, columns)
    x = ((data - data.mean()) / data.std()).to_numpy(copy=True)
    for j in range(1, columns if correlation else 0):
        x[:, j] = correlation * x[:, j - 1] + np.sqrt(1 - correlation**2) * x[:, j]
    data, real = pd.DataFrame(x, columns=data.columns) if correlation else data, x[:, :20]
    if family == "multinomial":
        scores = real @ random.normal(size=(real.shape[1], 5)) / 3 + random.gumbel(size=(rows, 5))
        return data.assign(y=scores.argmax(axis=1))
    signal = real @ random.normal(size=real.shape[1]) / 2 + random.logistic(size=rows)
    if family == "poisson":
        return data.assign(y=random.poisson(np.exp(signal / 4)))
    return data.assign(y=signal if family == "gaussian" else (signal > 0).astype(int))


def _grid(top: float, x: np.ndarray) -> np.ndarray:
    return top * (1e-2 if len(x) < x.shape[1] else 1e-4) ** np.linspace(0, 1, 100)


def _objectives(family: str, path: np.ndarray, z: np.ndarray, y: np.ndarray, lam: np.ndarray, size: int) -> np.ndarray:
    """The objective at each lam, for coefficients of the columns z, which are penalised in groups of one size."""
    values = []
    for coef, weight in zip(np.reshape(path, (len(lam), -1, z.shape[1] + 1)), lam):
        eta = coef[:, :1] + coef[:, 1:] @ z.T
        if family == "multinomial":
            loss = logsumexp(eta, axis=0) - eta[y, np.arange(len(y))]
        elif family == "poisson":
            loss = np.exp(eta) - y * eta + xlogy(y, y) - y
        else:
            loss = (y - eta) ** 2 / 2 if family == "gaussian" else np.logaddexp(0, eta) - y * eta
        values.append(loss.mean() + weight * size**0.5 * np.linalg.norm(coef[:, 1:].reshape(-1, size), axis=1).sum())
    return np.array(values)


def _as_accurate(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Of two paths' objectives: they are near, and ours is never behind by more than the peer's is somewhere."""
    lead = (theirs - ours) / ours[0]
    return bool(lead.max() < 1e-2 and -lead.min() <= max(lead.max(), 1e-9))


def _standardised(coef: np.ndarray, x: np.ndarray) -> np.ndarray:
    """A path's coefficients, for the standardised columns."""
    coef = np.reshape(coef, (-1, x.shape[1] + 1))
    return np.c_[coef[:, 0] + coef[:, 1:] @ x.mean(axis=0), coef[:, 1:] * x.std(axis=0)]


def _path(family: str, data: pd.DataFrame, goal: float, note: str = "", adelie: bool = True) -> list[Line]:
    x, y = data.drop(columns="y").to_numpy(), data["y"].to_numpy()
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    lam = _grid(sl.penalty_path("y ~ .", data, family=family).lam[0], x)

    def agree(ours: np.ndarray, theirs: np.ndarray) -> bool:
        theirs = _standardised(theirs, x) if theirs.ndim == 1 else theirs  # glmnet's come flat, in the data's units
        return _as_accurate(*(_objectives(family, path, z, y, lam, 1) for path in (_standardised(ours, x), theirs)))

    peers: dict[str, OutsidePeer] = {
        "glmnet": InR(
            data,
            f'glmnet(x, d$y, family = "{family}", lambda = lam)',
            "as.matrix(do.call(rbind, c(coef(result))))",
            f"{MATRIX}; lam <- exp(seq(log({float(lam[0])!r}), log({float(lam[-1])!r}), length.out = 100))",
        )
    }
    if adelie:
        peers["adelie"] = InPython(adelie_path, family, z, y, lam, np.arange(x.shape[1]))
    return race(
        f"{family.capitalize()} lasso path, {len(x):,} x {x.shape[1]:,}{note}",
        lambda: sl.penalty_path("y ~ .", data, family=family, lam=lam).coef.to_numpy(),
        peers,
        {"glmnet": goal, "adelie": 1},
        agree,
    )


def _group_path(family: str, rows: int, terms: int, goal: float) -> list[Line]:
    """Each term is a factor of five levels, and five of them matter."""
    random = np.random.default_rng(0)
    codes = np.digitize(0.9 * random.normal(size=(terms, rows)) + 0.45 * random.normal(size=rows), [-1, -0.3, 0.3, 1])
    signal = sum(random.normal(size=5)[each] for each in codes[:5]) + random.logistic(size=rows)
    y = signal if family == "gaussian" else (signal > np.median(signal)).astype(int)
    data = pd.DataFrame({f"f{j}": pd.Categorical(each) for j, each in enumerate(codes)} | {"y": y})

    indicators = (codes[:, :, None] == np.arange(1, 5)).astype(float)
    means = indicators.mean(axis=1, keepdims=True)
    bases, roots = np.linalg.qr((indicators - means) / rows**0.5)
    z = np.hstack(list(bases * rows**0.5))
    lam = _grid(sl.penalty_path("y ~ .", data, family=family, by_term=True).lam[0], z)

    def agree(ours: np.ndarray, theirs: np.ndarray) -> bool:
        slopes = np.einsum("tij,ltj->lti", roots, ours[:, 1:].reshape(len(lam), terms, 4)).reshape(len(lam), -1)
        ours = np.c_[ours[:, 0] + ours[:, 1:] @ means.ravel(), slopes]
        return _as_accurate(*(_objectives(family, path, z, y, lam, 4) for path in (ours, theirs)))

    return race(
        f"{family.capitalize()} group lasso path, {rows:,} x {terms:,} factors of 5 levels",
        lambda: sl.penalty_path("y ~ .", data, family=family, by_term=True, lam=lam).coef.to_numpy(),
        {"adelie": InPython(adelie_path, family, z, y, lam, np.arange(0, 4 * terms, 4))},
        goal,
        agree,
    )


def _cross_validated(family: str, data: pd.DataFrame) -> list[Line]:
    """On the same ten folds, the least cross-validated deviance must agree to 1%."""
    folds = np.arange(len(data)) % 10
    call = f'cv.glmnet(x, d$y, family = "{family}", foldid = (seq_len(nrow(x)) - 1) %% 10 + 1)'
    return race(
        f'{family.capitalize()} lasso with lam="cv", {len(data):,} x {data.shape[1] - 1:,}',
        lambda: sl.lasso("y ~ .", data, family=family, folds=folds).cv_curve["cv_deviance"].min(),
        {"cv.glmnet": InR(data, call, "min(result$cvm)", MATRIX)},
        1,
        lambda ours, theirs: abs(theirs[0] / ours - 1) < 0.01,
    )


def binomial_paths() -> Iterator[Line]:
    yield from _path("binomial", binary(100_000, 100), 2.5)
    yield from _path("binomial", _sample("binomial", 500, 10_000), 2)


def other_binomial_paths() -> Iterator[Line]:
    yield from _path("binomial", _sample("binomial", 5_000, 200, 0.95), 1, ", correlated")
    yield from _path("binomial", _sample("binomial", 200, 2_000, 0.95), 1.5, ", correlated")
    yield from _path("binomial", _sample("binomial", 500, 10), 1)


def middling_paths() -> Iterator[Line]:
    yield from _path("binomial", _sample("binomial", 100, 200), 1)
    yield from _path("gaussian", _sample("gaussian", 300, 60, 0.7), 1, ", correlated")
    yield from _path("gaussian", _sample("gaussian", 100, 500), 1)


def gaussian_paths() -> Iterator[Line]:
    yield from _path("gaussian", _sample("gaussian", 100_000, 100), 1)
    yield from _path("gaussian", _sample("gaussian", 500, 10_000), 1)


def multinomial_paths() -> Iterator[Line]:
    yield from _path("multinomial", _sample("multinomial", 10_000, 50), 1, adelie=False)
    yield from _path("multinomial", _sample("multinomial", 200, 2_000), 1, adelie=False)


def poisson_path() -> Iterator[Line]:
    yield from _path("poisson", _sample("poisson", 10_000, 50), 1)


def group_lasso_paths() -> Iterator[Line]:
    yield from _group_path("binomial", 50_000, 25, 2)
    yield from _group_path("binomial", 500, 1_000, 1)


def cross_validated_lasso() -> Iterator[Line]:
    yield from _cross_validated("binomial", _sample("binomial", 10_000, 50))
    yield from _cross_validated("binomial", _sample("binomial", 500, 10))
    yield from _cross_validated("binomial", _sample("binomial", 200, 2_000))
    yield from _cross_validated("gaussian", _sample("gaussian", 10_000, 50))


def first_lasso() -> Iterator[Line]:
    yield from first_calls("lasso path", "sl.penalty_path('chd ~ .', heart)")
