"""Ridge, the lasso, the elastic net and the group lasso."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import pandas as pd

from statlin.core.model import Model
from statlin.core.recipe import Recipe, fitter
from statlin.design.prepare import WeightedOptions
from statlin.design.training import Training
from statlin.errors import StatlinError, check_choice
from statlin.penalised.choice_of_lam import cross_validate_path
from statlin.penalised.estimates import PathEstimates, PenaltyForm
from statlin.penalised.families import family_of
from statlin.penalised.fits import PenalisedClassifier, PenalisedFit, PenalisedModel, PenalisedRegressor
from statlin.penalised.path import PenaltyPath
from statlin.penalised.preparation import checked_grid, penalty_for, prepare_training
from statlin.penalised.shrinkage import Shrinkage
from statlin.resampling.driver import Resampler
from statlin.resampling.held_out import RULES


class PathOptions(WeightedOptions, total=False):
    """The keywords that everything penalised takes."""

    family: str | None
    event: Any
    keep: Sequence[str] | str | None
    cluster: Any


class FitOptions(PathOptions, total=False):
    """The keywords of one penalised fit."""

    folds: Any
    groups: Any
    seed: int


@fitter
def elastic_net(
    formula: str,
    data: Any,
    *,
    lam: float | str = "cv",
    l1_ratio: float = 0.5,
    by_term: bool = False,
    **options: Unpack[FitOptions],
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
    by_term : bool
        Penalise each term whole, as `group_lasso` does.
    **options
        ``family``: "gaussian", "binomial", "multinomial" or "poisson". By default two values mean binomial, other
        text or categories multinomial, and other numbers gaussian. ``keep``: a list of terms that take no penalty.
        ``folds``, ``groups`` and ``seed``, as in `cross_validate`; by default ten folds, which keep each ``cluster``
        whole. ``event``, ``weights``, ``sampling_weights``, ``freq``, ``subset``, ``ref``, ``missing`` and ``env``,
        as in `logit`.

    Examples
    --------
    >>> sl.elastic_net("chd ~ age + ldl + obesity", heart, lam=0.05).coef.round(3).tolist()
    [-3.109, 0.042, 0.127, 0.0]
    """
    return _fit(formula, data, lam, l1_ratio, by_term, **options)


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
    return _fit(formula, data, lam, l1_ratio=1.0, **options)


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
    return _fit(formula, data, lam, l1_ratio=0.0, **options)


@fitter
def group_lasso(formula: str, data: Any, *, lam: float | str = "cv", **options: Unpack[FitOptions]) -> PenalisedFit:
    """Minimise the mean negative log-likelihood + lam·Σ √df·‖β‖ over the terms, each of which stays or goes whole.

    The columns of each term are made orthonormal, so the fit does not depend on reference levels or contrasts.

    Parameters
    ----------
    formula, data, lam, **options
        As in `elastic_net`.

    Examples
    --------
    >>> sl.group_lasso("chd ~ ns(age, 3) + ns(obesity, 3) + famhist", heart, lam=0.05).selected
    ['ns(age, 3)', 'famhist']
    """
    return _fit(formula, data, lam, l1_ratio=1.0, by_term=True, **options)


@fitter
def penalty_path(
    formula: str,
    data: Any,
    *,
    l1_ratio: float = 1.0,
    lam: Any = None,
    by_term: bool = False,
    **options: Unpack[PathOptions],
) -> PenaltyPath:
    """The elastic net at many values of lam.

    Parameters
    ----------
    formula, data, l1_ratio, by_term, **options
        As in `elastic_net`, but for the folds. The default is the lasso, and ``by_term=True`` the group lasso.
    lam : array-like, optional
        A grid, which is solved whole. By default up to 100 values, evenly spaced on the log scale from the least
        that makes every coefficient zero; that grid ends early once the deviance stops falling.

    Examples
    --------
    >>> sl.penalty_path("chd ~ .", heart).lam[:3].round(3).tolist()
    [0.177, 0.162, 0.147]
    """
    grid = None if lam is None else checked_grid(lam)
    training, problem = _problem(formula, data, l1_ratio, by_term, **options)
    return _path(training, problem.solve(grid))


def _fit(
    formula: str,
    data: Any,
    lam: Any,
    l1_ratio: float,
    by_term: bool = False,
    folds: Any = None,
    groups: Any = None,
    seed: int = 0,
    **options: Any,
) -> PenalisedFit:
    if isinstance(lam, str):
        check_choice("lam", lam, RULES)
    elif pd.api.types.is_list_like(lam):
        raise StatlinError('lam must be one number, "cv" or "cv_1se". For a grid, use sl.penalty_path or sl.tune.')
    else:
        checked_grid(lam)
    training, problem = _problem(formula, data, l1_ratio, by_term, **options)
    path = None
    if isinstance(lam, str):
        data_options = {name: value for name, value in options.items() if name != "keep"}
        prepare_fold = partial(prepare_training, formula, **data_options | {"family": problem.family.name})
        resampler = Resampler(training, groups)
        solutions, curve = cross_validate_path(problem, resampler, resampler.folds(folds, seed), prepare_fold)
        path_options = {**options, "l1_ratio": l1_ratio, "by_term": by_term, "lam": curve.grid}
        path = Recipe(penalty_path, formula, path_options).attach_to(_path(training, solutions))
        n_nonzero = solutions.n_nonzero(training.design.layout.intercept)
        estimates = replace(problem.at(curve.grid[curve.position(lam)]), curve=curve, n_nonzero_on_curve=n_nonzero)
    else:
        estimates = problem.at(lam)
    name = _name(training, problem.penalty)
    model = PenalisedModel(name, training.design, training.summary, estimates, training, optional_path=path)
    return PenalisedClassifier(model) if training.design.response.classes else PenalisedRegressor(model)


def _problem(
    formula: str, data: Any, l1_ratio: float, by_term: bool, keep: Any = None, **options: Any
) -> tuple[Training, Shrinkage]:
    training = prepare_training(formula, data, **options)
    rows = training.rows(training.source.in_memory("A penalised fit"))
    return training, Shrinkage(rows, training.design.response, penalty_for(training, l1_ratio, by_term, keep))


def _path(training: Training, solutions: PathEstimates) -> PenaltyPath:
    return PenaltyPath(Model.trained(f"{_name(training, solutions.penalty)} path", training, solutions))


def _name(training: Training, penalty: PenaltyForm) -> str:
    return f"{family_of(training.design.response).name.capitalize()} {penalty.name}"
