"""Fit a regression to each completed frame, and pool the fits."""

from collections.abc import Iterable, Sequence
from typing import Any

from statlin.core.model import model_of
from statlin.core.recipe import Recipe, sub_fits
from statlin.data.frames import Source
from statlin.design.binding import sharing
from statlin.errors import StatlinError
from statlin.imputation.alignment import check_alike
from statlin.imputation.pooled import PooledModel
from statlin.imputation.rubin import PooledCovariance
from statlin.inference.regression import RegressionModel, regression_of
from statlin.progress import progress

TOO_FEW = "Pooling needs two imputations or more, to see how much they differ."


def pool(fits: Iterable[Any]) -> Any:
    """Combine the fits of one regression to several completed frames, by Rubin's rules.

    This is for imputations that were made or changed elsewhere. A regression that is given the result of `impute`
    as its ``data`` is pooled already.

    Parameters
    ----------
    fits : list of regressions
        Their columns must mean the same, so write out any knots, as in ``ns(age, knots = 45)``.

    Returns
    -------
    A fit of the same class, with Wald inference. ``tidy()`` has Barnard and Rubin's ``df``, and the fraction of
    missing information ``fmi``.

    Examples
    --------
    >>> completed = sl.impute(heart.assign(ldl=heart["ldl"].where(heart.index % 5 > 0)), m=5)
    >>> list(sl.pool([sl.logit("chd ~ ldl + age", frame) for frame in completed]).tidy().columns[-2:])
    ['df', 'fmi']
    """
    if not isinstance(fits, Iterable):
        raise StatlinError(f"pool takes a list of fits, one for each completed frame; got a {type(fits).__name__}.")
    fits = list(fits)
    members = [regression_of(fit, "pool") for fit in fits]
    if len(members) < 2:
        raise StatlinError(TOO_FEW)
    if any(isinstance(member.estimates.covariance, PooledCovariance) for member in members):
        raise StatlinError("These fits are pooled already. Pass one fit for each completed frame.")
    for member in members[1:]:
        check_alike(members[0], member)
    return type(fits[0])(PooledModel.pooling(members, CompletedFrames(members)))


def fit_and_pool(recipe: Recipe, frames: Sequence[Any]) -> Any:
    """Fit each frame with the knots and centres of the first."""
    if len(frames) < 2:
        raise StatlinError(f"{TOO_FEW} Impute with a larger m, or fit completed[0] alone.")
    first = recipe.fit(frames[0])
    design = regression_of(first, "Pooling over imputations").design
    with sub_fits(), sharing(design.reader.learned):
        fits = [first, *(recipe.fit(frames[k]) for k in progress(range(1, len(frames)), None, "Fitting imputations"))]
    pooled = pool(fits)
    separated = [member for member in regression_of(pooled, "pool").members if member.estimates.is_limit]
    if separated and not model_of(first).estimates.is_limit:  # the first fit has spoken for itself
        separated[0].likelihood.announce()
    return pooled


class CompletedFrames(Source):
    """The data of a pooled fit, to which other models can be fitted and pooled."""

    def __init__(self, members: Sequence[RegressionModel]) -> None:
        self.members = members

    @property
    def names(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.members[0].training.source.names

    def __pooled_fit__(self, recipe: Recipe) -> Any:
        return fit_and_pool(recipe, [member.training.source.requiring(self.required) for member in self.members])
