"""Ridge, the lasso and the elastic net."""

from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd

from statlin.core.model import Recipe, fitter
from statlin.data.sources import as_source
from statlin.design.layout import MOST_COLUMNS
from statlin.design.prepare import WeightedOptions, prepare
from statlin.design.training import Training, check_varies
from statlin.errors import StatlinError, check_choice, check_number
from statlin.formula.parser import parse
from statlin.models.multinomial import refuse_offset
from statlin.numerics.blocks.block import Array
from statlin.numerics.blocks.coordinates import Coordinates
from statlin.penalised.choice_of_lam import Folds, cross_validate_path
from statlin.penalised.fits import PenalisedBinomial, PenalisedFit, PenalisedGaussian, PenalisedMultinomial
from statlin.penalised.path import FAMILY_NAMES, PenaltyPath
from statlin.penalised.shrinkage import Shrinkage, Solutions

WANTED: dict[str | None, Any] = {None: "any", **{name: kind for kind, name in FAMILY_NAMES.items()}}
RESULTS = {"numbers": PenalisedGaussian, "binary": PenalisedBinomial, "classes": PenalisedMultinomial}


class PathOptions(WeightedOptions, total=False):
    """The keywords that everything penalised takes."""

    family: str | None
    event: Any


class FitOptions(PathOptions, total=False):
    """The keywords of one penalised fit."""

    folds: Any
    groups: Any
    seed: int


@fitter
def elastic_net(
    formula: str, data: Any, *, lam: float | str = "cv", l1_ratio: float = 0.5, **options: Unpack[FitOptions]
) -> PenalisedFit:
    """Minimise the mean negative log-likelihood + lam·(l1_ratio·‖β‖₁ + (1 − l1_ratio)/2·‖β‖²).

    The penalty applies to standardised predictors and never to the intercept. Coefficients are in the data's units.

    Parameters
    ----------
    formula : str
    data : frame
        In memory. It may have far more columns than rows.
    lam : float, "cv" or "cv_1se"
        A number above 0; or the value with the least cross-validated deviance; or the largest within one standard
        error of that.
    l1_ratio : float
        From 0, which is ridge, to 1, which is the lasso.
    **options
        ``family``: "gaussian", "binomial" or "multinomial". By default two values mean binomial, other text or
        categories multinomial, and other numbers gaussian. ``folds``, ``groups`` and ``seed``, as in
        `cross_validate`; by default ten folds, or one for each row if there are fewer.
        ``event``, ``weights``, ``freq``, ``ref``, ``missing`` and ``env``, as in `logit`.

    Examples
    --------
    >>> sl.elastic_net("chd ~ age + ldl + obesity", heart, lam=0.05).coef.round(3).tolist()
    [-3.109, 0.042, 0.127, 0.0]
    """
    return _fit(formula, data, lam, l1_ratio, **options)


@fitter
def lasso(formula: str, data: Any, *, lam: float | str = "cv", **options: Unpack[FitOptions]) -> PenalisedFit:
    """Minimise the mean negative log-likelihood + lam·‖β‖₁, which sets some coefficients to zero.

    Parameters
    ----------
    formula, data, lam, **options
        As in `elastic_net`.

    Examples
    --------
    >>> sl.lasso("chd ~ age + ldl + obesity", heart, lam=0.05).coef.round(3).tolist()
    [-2.795, 0.039, 0.089, 0.0]
    """
    return _fit(formula, data, lam, 1.0, **options)


@fitter
def ridge(formula: str, data: Any, *, lam: float | str = "cv", **options: Unpack[FitOptions]) -> PenalisedFit:
    """Minimise the mean negative log-likelihood + lam/2·‖β‖², which is finite even for separated classes.

    Parameters
    ----------
    formula, data, lam, **options
        As in `elastic_net`.

    Examples
    --------
    >>> sl.ridge("I(age > 50) ~ age", heart, lam=0.1).coef.round(3).tolist()
    [-4.903, 0.096]
    """
    return _fit(formula, data, lam, 0.0, **options)


@fitter
def penalty_path(
    formula: str, data: Any, *, l1_ratio: float = 1.0, lam: Any = None, **options: Unpack[PathOptions]
) -> PenaltyPath:
    """The elastic net at many values of lam.

    Parameters
    ----------
    formula, data, l1_ratio, **options
        As in `elastic_net`, but for the folds. The default is the lasso.
    lam : array-like, optional
        A grid, which is solved whole. By default up to 100 values, evenly spaced on the log scale from the least
        that makes every coefficient zero; that grid ends early once the deviance stops falling.

    Examples
    --------
    >>> sl.penalty_path("chd ~ .", heart).lam[:3].round(3).tolist()
    [0.177, 0.162, 0.147]
    """
    check_number("l1_ratio", l1_ratio, 0, 1)
    grid, sample = None if lam is None else _grid(lam), _sample(formula, data, **options)
    return _path(formula, sample, Shrinkage(sample, float(l1_ratio)).solve(grid), options)


def _fit(
    formula: str,
    data: Any,
    lam: Any,
    l1_ratio: float,
    folds: Any = None,
    groups: Any = None,
    seed: int = 0,
    **options: Any,
) -> PenalisedFit:
    check_number("l1_ratio", l1_ratio, 0, 1)
    if isinstance(lam, str):
        check_choice("lam", lam, ("cv", "cv_1se"))
    elif pd.api.types.is_list_like(lam):
        raise StatlinError('lam must be one number, "cv" or "cv_1se". For a grid, use sl.penalty_path or sl.tune.')
    else:
        _grid(lam)
    sample, search = _sample(formula, data, **options), None
    kind, whole = sample.design.response.kind, Shrinkage(sample, float(l1_ratio))
    if isinstance(lam, str):
        prepare_fold = partial(_sample, formula, **options | {"family": FAMILY_NAMES[kind]})
        path, curve = cross_validate_path(whole, Folds(sample, folds, groups, seed), prepare_fold)
        search, lam = (_path(formula, sample, path, options), curve), curve.lam[curve.choice(lam)]
    found = whole.solve(np.array([float(lam)]), exact=True)
    return RESULTS[kind](sample, Coordinates.plain(sample.design.centre), found, search)


def _path(formula: str, sample: Training, found: Solutions, options: Any) -> PenaltyPath:
    options = {**options, "l1_ratio": found.l1_ratio}
    path = PenaltyPath(sample, Coordinates.plain(sample.design.centre), found, Recipe(elastic_net, formula, options))
    object.__setattr__(path, "recipe", Recipe(penalty_path, formula, options | {"lam": found.lam}))
    return path


def _grid(lam: Any) -> Array:
    """Values of lam, checked and in decreasing order."""
    values = list(lam) if np.iterable(lam) and not isinstance(lam, str) else [lam]
    if not values:
        raise StatlinError("lam needs at least one value.")
    for value in values:
        if np.isscalar(value) and value == 0:
            raise StatlinError("lam must be above 0. For no penalty, use sl.ols, sl.logit or sl.multinomial.")
        check_number("lam", value, 0, strict=True)
    return np.unique(np.array(values, dtype=float))[::-1]


def _sample(formula: str, data: Any, family: str | None = None, **options: Any) -> Training:
    check_choice("family", family, WANTED)
    parse(formula)  # a formula and data that are swapped get that message, and not one about the data
    frame = (data.source if isinstance(data, Training) else as_source(data)).in_memory("A penalised fit")
    if family is None and hasattr(frame, "whole"):  # a fold may lack the very values that decide the family
        family = FAMILY_NAMES[_sample(formula, frame.whole, **options).design.response.kind]
    data = data if isinstance(data, Training) else frame
    sample = prepare(formula, data, WANTED[family], most_columns=MOST_COLUMNS, **options)
    response = sample.design.response
    check_varies(sample, family)
    if response.kind == "numbers" and options.get("event") is not None:
        raise StatlinError(f"event= needs two classes, and {response.name!r} is modelled as a number.")
    if response.kind == "classes":
        refuse_offset(sample.design)
    return sample
