"""Several classes from a two-class fitter."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from statlin.core.model import fitter as _fitter
from statlin.core.model import in_sub_fit, sub_fits
from statlin.design.layout import MOST_COLUMNS
from statlin.design.prepare import WeightedOptions, prepare
from statlin.design.training import Training
from statlin.errors import SeparationWarning, StatlinError, counted, listing, warn
from statlin.evaluation.predictors import Classifier, event_score
from statlin.formula.syntax import Call, Chain, Constant, Prefix
from statlin.models.discriminant.inputs import class_priors
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.coordinates import Coordinates
from statlin.reports import Part, Report, Table


@dataclass(frozen=True, eq=False, repr=False)
class OneVsRestFit(Classifier):
    """A two-class fit for each class against the rest. The scores are not probabilities.

    Attributes
    ----------
    fits : dict
        The two-class fits, by class.
    coef : DataFrame
        A column for each class, if those fits have coefficients.

    Examples
    --------
    >>> sl.one_vs_rest(sl.logit, "y ~ x1 + x2", train).coef.shape
    (3, 11)
    """

    members: tuple[Any, ...]
    has_probabilities = False
    name = "One against the rest"

    @property
    def fits(self) -> dict[Any, Any]:
        return dict(zip(self.sample.design.response.coded_classes, self.members))

    @property
    def coef(self) -> pd.DataFrame:
        if not isinstance(getattr(self.members[0], "coef", None), pd.Series):
            raise StatlinError("These fits have no single column of coefficients. See .fits for each.")
        names, fits = self.sample.design.layout.index.view(), self.fits
        return pd.DataFrame({name: fits[name].coef.reindex(names, fill_value=0.0) for name in self.classes})

    @property
    def is_limit(self) -> bool:
        return any(fit.is_limit for fit in self.members)

    def _as_seen_by(self, fit: Classifier, block: Block) -> Block:
        """A block in the coordinates of one fit, which may have selected some of the columns."""
        own, every = fit.sample.design, self.sample.design
        if own.layout.names != every.layout.names or not np.array_equal(own.centre, every.centre):
            at = every.layout.index.get_indexer(own.layout.index)
            block = block.with_columns(block.full()[at] + (every.centre[at] - own.centre)[:, None])
        return fit.coordinates.block(block)

    def _scores(self, block: Block) -> Array:
        return np.array([event_score(fit._scores(self._as_seen_by(fit, block))) for fit in self.members])

    def _likeliest(self, block: Block, scores: Array) -> Array:
        # Limits tie at ±inf. Between them, the distance from each one's separating plane decides.
        ranks = scores.copy()
        for rank, fit in zip(ranks, self.members):
            if fit.is_limit:
                drift = self._as_seen_by(fit, block).times(fit.estimate.limit.direction)[0]
                rank[np.isinf(rank)] = (1e100 * (np.sign(drift) + drift))[np.isinf(rank)]
        return ranks.argmax(axis=0)

    def separation_note(self) -> str:
        """What the report says of separation."""
        apart = [name for name, fit in self.fits.items() if fit.is_limit]
        return (
            f"Separation in {len(apart)} of the {len(self.members)} fits, those of {listing(apart, 12, quote=True)}. "
            "They use their limits, with infinite scores. A penalty, as in sl.ridge, keeps scores finite."
        ) * bool(apart)

    def _report(self) -> Report:
        size = f"each of {len(self.members)} classes of {self.sample.design.response.name}"
        parts: list[Part] = self._facts(f"{self.members[0].name} for {size}, in {counted(self.nobs, 'row')}.")
        if isinstance(getattr(self.members[0], "coef", None), pd.Series):
            parts.append(Table.of(self.coef, "Coefficients", most=(50, 12)))
        return Report(
            self._title(self.name), [*parts, "The class with the largest score is predicted.", self.separation_note()]
        )


def one_vs_rest(fitter: Callable[..., Any], formula: str, data: Any, **options: Any) -> OneVsRestFit:
    """Fit a two-class model for each class against all the others, and predict the largest score.

    Parameters
    ----------
    fitter : callable
        Such as `logit` or `margin_classifier`.
    formula, data
        As in `multinomial`.
    **options
        For the fitter. ``priors`` go by class label, and each fit gets its class's prior against the sum of the rest.

    Examples
    --------
    >>> sl.one_vs_rest(sl.margin_classifier, "y ~ .", train, loss="squared").evaluate(test).errors
    308
    """
    if not callable(fitter):
        raise StatlinError('one_vs_rest takes a fitter first, as in one_vs_rest(sl.logit, "y ~ x", data).')
    return _one_vs_rest(formula, data, fitter=fitter, **options)


@_fitter
def _one_vs_rest(
    formula: str, data: Any, *, fitter: Callable[..., Any], event: Any = None, **options: Any
) -> OneVsRestFit:
    given = getattr(fitter, "keywords", {}) | options  # those of a functools.partial too
    shared = {name: given[name] for name in (*WeightedOptions.__annotations__, "cluster") if name in given}
    sample = prepare(formula, data, "classes", event=event, most_columns=MOST_COLUMNS, **shared)
    terms, classes, members = sample.design.terms, sample.design.response.coded_classes, []
    for k, name in enumerate(classes):
        if isinstance(given.get("priors"), Mapping | pd.Series):
            prior = class_priors(given["priors"], classes, np.ones(len(classes)), sample.source.is_fold)[k]
            options["priors"] = {True: prior, False: 1 - prior}
        sides = (
            Prefix("(", terms.response) if isinstance(terms.response, Chain) else terms.response,
            Constant(name if isinstance(name, str) else float(name)),
        )
        with sub_fits():
            text = replace(terms, response=Call("I", (Chain(("==",), sides),))).text()  # type: ignore[arg-type]
            members.append(fitter(text, sample.source, **options))
        if not isinstance(members[-1], Classifier) or members[-1].event is not True:
            raise StatlinError("one_vs_rest needs a fitter of two classes, such as sl.logit or sl.margin_classifier.")
    fit = OneVsRestFit(*_in_common(sample, members), tuple(members))
    if fit.is_limit and not in_sub_fit.get():
        warn(fit.separation_note(), SeparationWarning)
    return fit


def _in_common(sample: Training, members: list[Classifier]) -> tuple[Training, Coordinates]:
    """A sample whose columns include those of every fit, and its coordinates."""
    widest = max(members, key=lambda fit: len(fit.sample.design.centre))
    coordinates = Coordinates.plain(sample.design.centre)
    if widest.sample.design.terms.labels == sample.design.terms.labels:  # a discriminant may have added a constant
        design = replace(sample.design, layout=widest.sample.design.layout, centre=widest.sample.design.centre)
        sample = replace(sample, design=design, request={}, memo={})
        coordinates = replace(widest.coordinates, whitening=None)
    names, weight = set(sample.design.layout.names), sample.summary.total_weight
    for fit in members:
        if not names.issuperset(fit.sample.design.layout.names) or fit.sample.summary.total_weight != weight:
            raise StatlinError(
                "The fitter added columns to the formula, or changed the rows or their weights. "
                "Give one_vs_rest the widest formula, and options such as freq= and ref= as its own keywords."
            )
    return sample, coordinates
