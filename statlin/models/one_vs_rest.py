"""Several classes from a two-class fitter."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from statlin.core import recipe
from statlin.core.estimates import Estimates, Indeterminacy
from statlin.core.model import Model, model_of
from statlin.core.outcomes import Outcome, event_score, written_event_score
from statlin.core.writer import Writer
from statlin.design.design import Design
from statlin.design.layout import MOST_COLUMNS
from statlin.design.prepare import RegressionOptions, prepare
from statlin.design.training import Training
from statlin.errors import SeparationWarning, StatlinError, counted, listing, warn
from statlin.fits.predictors import Classifier
from statlin.formula.syntax import Call, Chain, Constant, Node, Prefix
from statlin.formula.terms import Terms
from statlin.models.discriminant.inputs import class_priors
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.coordinates import Coordinates
from statlin.progress import progress
from statlin.records import record
from statlin.reports import Part, Report, Table

NO_COEFFICIENTS = "These fits have no single column of coefficients. See .fits for each."


@record("one_vs_rest_estimates")
@dataclass(frozen=True, eq=False)
class OneVsRestEstimates(Estimates):
    """A two-class fit for each class. Each may use only some of the design's columns."""

    members: tuple[Classifier, ...]
    columns: tuple[Array, ...]  # for each member, where its columns are in the design

    @property
    def is_limit(self) -> bool:
        return any(model_of(fit).estimates.is_limit for fit in self.members)

    def _centred_for(self, member: int, block: Block) -> Block:
        """A block with one member's own columns and centre."""
        columns, centre = self.columns[member], self.coordinates.centre
        own_centre = model_of(self.members[member]).design.centre
        if np.array_equal(columns, np.arange(len(centre))) and np.array_equal(own_centre, centre):
            return block
        return block.with_columns(block.full()[columns] + (centre[columns] - own_centre)[:, None])

    def _each(self, block: Block) -> Iterator[tuple[Any, Block]]:
        """Each member's estimates, with the block in their coordinates."""
        for member, fit in enumerate(self.members):
            estimates = model_of(fit).estimates
            yield estimates, estimates.coordinates.block(self._centred_for(member, block))

    def scores(self, block: Block) -> Array:
        decisions = (
            estimates.outcome.decision(estimates.scores(of_member)) for estimates, of_member in self._each(block)
        )
        return np.array([event_score(each) for each in decisions])

    def written_scores(self, writer: Writer) -> list[Node]:
        scores = []
        for label, model in zip(writer.design.response.coded_classes, map(model_of, self.members)):
            of_member = replace(
                writer, design=model.design, coordinates=model.estimates.coordinates, suffix=f"_{label}"
            )
            scores.append(written_event_score(model.estimates.written_scores(of_member)))
        return scores

    def likeliest(self, block: Block, scores: Array) -> Array:
        # Infinite scores tie. Between them, the distance from each one's separating plane decides.
        ranks = scores.copy()
        for rank, (estimates, of_member) in zip(ranks, self._each(block)):
            if estimates.is_limit:
                distance = np.abs(event_score(estimates.movement(of_member, estimates.separation.direction)))
                rank[np.isinf(rank)] = (1e100 * np.sign(rank) * (1 + distance))[np.isinf(rank)]
        return ranks.argmax(axis=0)

    def indeterminacies(self, design: Design) -> list[Indeterminacy]:
        by_reason: dict[tuple[str, bool], list[tuple[int, Indeterminacy]]] = {}
        for member, model in enumerate(map(model_of, self.members)):
            for way in model.estimates.indeterminacies(model.design):
                by_reason.setdefault((way.reason, way.in_folds), []).append((member, way))
        return [
            Indeterminacy(partial(self._in_any, ways), reason, in_folds)
            for (reason, in_folds), ways in by_reason.items()
        ]

    def _in_any(self, ways: list[tuple[int, Indeterminacy]], block: Block) -> Array:
        return np.any([way.rows(self._centred_for(member, block)) for member, way in ways], axis=0)


@record("one_vs_rest_fit")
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

    @property
    def fits(self) -> dict[Any, Any]:
        return dict(zip(self._model.design.response.coded_classes, self._model.estimates.members))

    @property
    def coef(self) -> pd.DataFrame:
        if not _has_coefficients(self._model):
            raise StatlinError(NO_COEFFICIENTS)
        names, fits = self._model.design.layout.index.view(), self.fits
        return pd.DataFrame({name: fits[name].coef.reindex(names, fill_value=0.0) for name in self.classes})

    def tidy(self) -> pd.DataFrame:
        """The tables of the two-class fits, one under another, with a first column for the class.

        Examples
        --------
        >>> list(sl.one_vs_rest(sl.margin_classifier, "y ~ x1", train).tidy())
        ['class', 'term', 'estimate']
        """
        if not _has_coefficients(self._model):
            raise StatlinError(NO_COEFFICIENTS)
        fits = self.fits
        tables = pd.concat({name: fits[name].tidy() for name in self.classes}, names=["class"])
        return tables.reset_index("class").reset_index(drop=True)

    def _new_report(self) -> Report:
        model = self._model
        members = model.estimates.members
        classes = f"each of {len(members)} classes of {model.design.response.name}"
        parts: list[Part] = model.facts(f"{model_of(members[0]).name} for {classes}, in {counted(self.nobs, 'row')}.")
        if _has_coefficients(model):
            parts.append(Table.of(self.coef, "Coefficients", most=(50, 12)))
        parts += ["The class with the largest score is predicted.", _separation_note(self)]
        return Report(model.title(), parts)


def _has_coefficients(model: Model) -> bool:
    return isinstance(getattr(model.estimates.members[0], "coef", None), pd.Series)


def _separation_note(fit: OneVsRestFit) -> str:
    apart = [name for name, member in fit.fits.items() if model_of(member).estimates.is_limit]
    if not apart:
        return ""
    return (
        f"Separation in {len(apart)} of the {len(fit.fits)} fits, those of {listing(apart, 12, quote=True)}. "
        "They use their limits, with infinite scores. A penalty, as in sl.ridge, keeps scores finite."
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
    return each_against_the_rest(formula, data, fitter=fitter, **options)


@recipe.fitter
def each_against_the_rest(
    formula: str, data: Any, *, fitter: Callable[..., Any], event: Any = None, **options: Any
) -> OneVsRestFit:
    """`one_vs_rest`, with the signature that every fitter has."""
    given = getattr(fitter, "keywords", {}) | options  # those of a functools.partial too
    shared = {name: given[name] for name in RegressionOptions.__annotations__ if name in given}
    training = prepare(formula, data, "classes", event=event, most_columns=MOST_COLUMNS, **shared)
    classes = training.design.response.coded_classes
    members = []
    for k, name in enumerate(progress(classes, len(classes), "Fitting each class")):
        if isinstance(given.get("priors"), Mapping | pd.Series):
            prior = class_priors(given["priors"], classes, np.ones(len(classes)), training.source.is_fold)[k]
            options["priors"] = {True: prior, False: 1 - prior}
        with recipe.sub_fits():
            member = fitter(_formula_for(name, training.design.terms), training.source, **options)
        if not isinstance(member, Classifier) or member.event is not True:
            raise StatlinError("one_vs_rest needs a fitter of two classes, such as sl.logit or sl.margin_classifier.")
        members.append(member)
    models = [model_of(member) for member in members]
    training, coordinates = _in_common(training, models)
    columns = tuple(training.design.layout.index.get_indexer(model.design.layout.index) for model in models)
    estimates = OneVsRestEstimates(Outcome(), coordinates, tuple(members), columns)
    fit = OneVsRestFit(Model.trained("One against the rest", training, estimates))
    if estimates.is_limit and not recipe.in_sub_fit.get():
        warn(_separation_note(fit), SeparationWarning)
    return fit


def _formula_for(name: Any, terms: Terms) -> str:
    """The formula whose response is whether the class is this one."""
    assert terms.response is not None
    response = Prefix("(", terms.response) if isinstance(terms.response, Chain) else terms.response
    is_class = Chain(("==",), (response, Constant(name if isinstance(name, str) else float(name))))
    return replace(terms, response=Call("I", (is_class,))).text()


def _in_common(training: Training, members: list[Model]) -> tuple[Training, Coordinates]:
    """The training rows with the columns of every member, and their coordinates."""
    widest = max(members, key=lambda model: len(model.design.centre))
    coordinates = Coordinates.plain(training.design.centre)
    if widest.design.terms.labels == training.design.terms.labels:  # a discriminant may have added a constant
        design = replace(training.design, layout=widest.design.layout, centre=widest.design.centre)
        training = replace(training, design=design, request={}, memo={})
        coordinates = replace(widest.estimates.coordinates, centre=design.centre, whitening=None)
    names = set(training.design.layout.names)
    for model in members:
        same_weight = math.isclose(model.summary.total_weight, training.summary.total_weight, rel_tol=1e-12)
        if not names.issuperset(model.design.layout.names) or not same_weight:
            raise StatlinError(
                "The fitter added columns to the formula, or changed the rows or their weights. "
                "Give one_vs_rest the widest formula, and options such as freq= and ref= as its own keywords."
            )
    return training, coordinates
