"""A likelihood at its maximum, on the training rows: all that inference may ask of a model's objective.

The class serves any `Loss` that is minus the log-likelihood of a row's class. Other models override what differs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from statlin.core.estimates import LinearEstimates, Separation
from statlin.core.large_factor import FactorSeparation
from statlin.core.outcomes import Outcome
from statlin.design.training import Training
from statlin.errors import ConvergenceError, StatlinError, counted
from statlin.inference.covariance import Covariance
from statlin.inference.separation import announce_separation, describe_separation
from statlin.inference.standard_errors import Classical
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.reduction import Blocks
from statlin.numerics.estimate import estimate
from statlin.numerics.large_factor.minimum import profile_with_factor
from statlin.numerics.optimisation.minimum import Minimum
from statlin.numerics.optimisation.objective import Objective
from statlin.numerics.optimisation.profile import Profile
from statlin.numerics.optimisation.submodels import Submodel, Submodels
from statlin.numerics.threads import one_blas_thread
from statlin.progress import progress
from statlin.records import record
from statlin.reports import Text
from statlin.significance import TestResult, ratio


@record("remarks")
class Remarks(NamedTuple):
    """What a report or a table says beside its numbers."""

    opening: str  # the outcome, and how many rows and events there are
    notes: tuple[str, ...]  # on the standard errors, separation and the like


class Finding(NamedTuple):
    """One line of ``check()``."""

    topic: str
    needs_attention: bool
    words: str | Text


@dataclass(eq=False)
class Likelihood:
    """Blocks are in the solver's coordinates. A ``value`` is a total loss: minus a log-likelihood, less constants."""

    training: Training
    minimum: Minimum
    outcome: Outcome
    errors: Classical = field(default_factory=Classical)
    remedies: str = "sl.ridge"  # for separation

    # What a model file keeps of these properties.
    figures: ClassVar[tuple[str, ...]] = (
        "covariance",
        "deviance",
        "null_deviance",
        "loglik",
        "aic",
        "bic",
        "dispersion",
        "df_resid",
        "df_null",
        "n_parameters",
        "history",
        "measures",
        "tjur",
        "interval_method",
        "remarks",
    )
    interval_method: ClassVar[str] = "wald"  # the default
    is_sum_over_rows: ClassVar[bool] = True  # the maximum is that of the weighted sum of the loss, and nothing more
    has_parabolic_profile: ClassVar[bool] = False
    why_not_comparable: ClassVar[str] = ""  # if the AICs of fits with different terms mean nothing side by side

    # The estimates, and the rows.

    @cached_property
    def estimates(self) -> LinearEstimates:
        """The parameters at the maximum."""
        minimum = self.minimum
        kind = Separation if self.training.design.layout.large_factor is None else FactorSeparation
        separation = None if minimum.limit is None else kind.of(minimum, self.training.blocks())
        return LinearEstimates(self.outcome, minimum.coordinates, minimum.coef, minimum.ancillary, separation)

    def blocks(self) -> Blocks:
        """The training rows."""
        return self.minimum.coordinates.blocks(self.training.blocks())

    def in_coordinates(self, centred: Block) -> Block:
        """A centred block in the solver's coordinates."""
        return self.minimum.coordinates.block(centred)

    def objective(self) -> Objective:
        """The objective that was minimised."""
        return self.minimum.objective(self.training.blocks())

    @cached_property
    def _row_objective(self) -> Objective:
        """The objective without its rows, for work on single blocks, which may be done on another machine."""
        return Objective(Blocks.of(Block(np.ones((1, 1)))), self.minimum.loss, limit=self.minimum.limit)

    def totals_by_class(self, weights_of: Callable[[Block], Array]) -> Array:
        """The total of some weights over the cases of each class, in the solver's order."""
        response = self.training.design.response

        def totals(block: Block) -> Array:
            weights = weights_of(block)
            if response.grouped:
                return response.shares(block.y) @ weights
            return np.bincount(block.y.astype(np.intp), weights, len(response.classes))

        return self.training.blocks().reduce(totals)

    @cached_property
    def class_weights(self) -> Array:
        """The weight of each class."""
        observed = self.training.summary.response
        if self.training.design.response.grouped or observed is None or observed.levels is None:
            return self.totals_by_class(lambda block: block.row_weights)
        return observed.levels.present().weights[list(self.training.design.response.order)]

    @cached_property
    def class_cases(self) -> Array:
        """The number of cases in each class, which sampling weights do not change."""
        if self.training.design.roles.weight_kind != "sampling":
            return self.class_weights
        return self.totals_by_class(lambda block: block.cases)

    # What the fit says of itself.

    def announce(self) -> None:
        """Raise or warn of what would mislead someone who never prints the fit."""
        announce_separation(self.estimates, self.minimum, self.training, self.remedies)

    def separation_note(self) -> str:
        """What runs off to infinity, if anything does."""
        return describe_separation(self.estimates, self.minimum, self.training, self.remedies)

    def opening(self) -> str:
        """The first sentence of the report."""
        response = self.training.design.response
        rows = counted(self.training.summary.nobs, "row")
        if not response.classes or response.grouped == "fraction":
            return f"The mean of {response.name}, in {rows}."
        if self.outcome.by_class:
            return f"The {len(response.classes)} classes of {response.name}, in {rows}."
        if response.grouped:
            rows = f"{counted(self.class_cases.sum(), 'trial')} and {rows}"
        if self.training.design.roles.weight_kind == "sampling":
            rows += f" ({100 * self.class_weights[1] / self.class_weights.sum():.3g}% when weighted)"
        scale = "Odds" if self.outcome.scale_name == "odds" else "Probability"
        return f"{scale} of {response.event_words}, with {counted(self.class_cases[1], 'event')} in {rows}."

    def notes(self) -> list[str]:
        """What the report says under its tables. Empty notes are left out."""
        return [self.covariance.note, self.separation_note()]

    @property
    def remarks(self) -> Remarks:
        return Remarks(self.opening(), tuple(note for note in self.notes() if note))

    @property
    def can_separate(self) -> bool:
        """Whether some data would leave this model without a finite estimate."""
        return self.minimum.loss.separable

    def limiting_cases(self) -> float:
        """For a model of classes, the number of cases that limits how many slopes it can bear."""
        return float(self.class_cases.min())

    @property
    def overdispersion_remedy(self) -> str:
        """What ``check()`` advises if the responses vary more than the model allows."""
        families = (
            '"quasibinomial"' if self.training.design.response.classes else '"negative_binomial" or "quasipoisson"'
        )
        return f"Use sl.glm with family={families}."

    def findings(self) -> list[Finding]:
        """What ``check()`` says of this kind of model alone."""
        return []

    # Degrees of freedom.

    @property
    def rank(self) -> int:
        """The parameters that are not redundant."""
        return self.minimum.rank

    @property
    def null_rank(self) -> int:
        """The parameters of the model without terms."""
        return self.minimum.loss.predictors * self.training.design.layout.intercept + len(self.minimum.ancillary)

    @property
    def slopes(self) -> float:
        """The parameters that the terms add."""
        return self.rank - self.null_rank

    @property
    def n_parameters(self) -> int:
        """The parameters as the AIC counts them, with any dispersion."""
        return self.rank + self.has_dispersion

    @property
    def sample_size(self) -> float:
        """The n of the degrees of freedom and of the BIC."""
        return self.training.summary.nobs

    @property
    def df_resid(self) -> float:
        return self.sample_size - self.rank

    @property
    def df_null(self) -> float:
        return self.sample_size - self.null_rank

    # The covariance.

    @property
    def has_dispersion(self) -> bool:
        """Whether the variance has a factor that is estimated."""
        return self.minimum.loss.has_dispersion

    @property
    def dispersion(self) -> float:
        return 1.0

    @cached_property
    def bread(self) -> Array:
        """The inverse of the information, apart from the dispersion: the expected one, where the loss gives it."""
        return (
            self.minimum.covariance if self.minimum.loss.observed_is_expected else self.inverse_expected_information()
        )

    def inverse_expected_information(self) -> Array:
        """The inverse of X'WX for the working weights W."""
        information = self.blocks().reduce(lambda block: block.gram(block.weighted(self.working_weights(block))))
        covariance = self.minimum.inverse(information)
        if covariance is None:
            raise StatlinError("The fit lies on the edge of the mean's range, where it has no standard errors.")
        return covariance

    def model_covariance(self) -> Covariance:
        """The covariance if the likelihood is right."""
        df = self.df_resid if self.has_dispersion else None
        note = "Standard errors: classical." if self.training.design.roles.weights else ""
        return Covariance(self.bread * self.dispersion, df, note=note)

    @cached_property
    def covariance(self) -> Covariance:
        return self.errors.covariance(self)

    def row_scores(self, block: Block) -> Array:
        """The gradient of each row's log-likelihood, without its weight: a column for each row."""
        return self._row_objective.row_gradients(block, self.minimum.parameters)

    def predictor_scores(self, block: Block) -> Array:
        """For a model with one linear predictor, the derivative of each row's log-likelihood by it."""
        with np.errstate(all="ignore"):
            return self._row_objective.rowwise(block, self.minimum.parameters)[1][0]

    def score_products(self, block: Block, weights: Array) -> Array:
        """The sum of weight * s s' over the rows' scores s."""
        if self.has_leverage:  # s is a multiple of the row
            return block.gram(weights * self.predictor_scores(block) ** 2)
        return block.with_columns(self.row_scores(block)).gram(weights)

    # Single rows.

    @property
    def has_one_predictor(self) -> bool:
        """Whether a row has one linear predictor, which gives the distribution of its response."""
        return self.has_leverage

    @property
    def has_leverage(self) -> bool:
        """Whether the rows are independent too, so that each has a leverage."""
        return self.minimum.loss.predictors == 1 and not len(self.minimum.ancillary)

    def working_weights(self, block: Block) -> Array:
        """Each row's expected curvature, without its weight; zero where the limit fits it perfectly."""
        eta = self.estimates.scores(block)
        return (self.minimum.loss.information(np.where(np.isinf(eta), 0.0, eta), block.y) * np.isfinite(eta))[0]

    def leverage(self, block: Block) -> Array:
        """The diagonal of the hat matrix, for one copy of each row."""
        return block.weight_of_one * self.working_weights(block) * block.quadratic(self.bread)

    def observed(self, block: Block) -> Array:
        """The response in the shape of the mean: as it is, or as an indicator for each class."""
        if not self.outcome.by_class:
            return block.y[None]
        return self.training.design.response.shares(block.y)

    def variance(self, mean: Array) -> Array:
        """What Pearson's residuals are scaled by."""
        return mean if self.outcome.by_class else mean * (1 - mean)

    def row_deviances(self, block: Block) -> Array:
        """The deviance of one unit of each row's weight."""
        log_probabilities = self.outcome.log_probabilities(self.estimates.scores(block))
        return -2 * log_probabilities[block.y.astype(np.intp), np.arange(len(block))]

    def tails(self, block: Block) -> Array:
        """For quantile residuals: the probability of a smaller response than each row's, and of a larger one."""
        probabilities = self.outcome.probabilities(self.estimates.scores(block))
        return np.array([block.y * probabilities[0], (1 - block.y) * probabilities[1]])

    def residuals(self, block: Block, kind: str) -> Array:
        """The residuals of one copy of each row: "response", "pearson" or "deviance"."""
        mean = self.outcome.mean(self.estimates.scores(block))
        residuals = self.observed(block) - mean
        if kind == "response":
            return residuals
        if kind == "pearson":
            variance = self.variance(mean)
            return residuals * np.sqrt(block.weight_of_one / np.where(variance > 0, variance, np.inf))
        size = np.sqrt(block.weight_of_one * np.maximum(self.row_deviances(block), 0))
        return size[None] if self.outcome.by_class else np.sign(residuals) * size

    @cached_property
    def pearson(self) -> float:
        """Pearson's chi-squared."""
        return self.blocks().reduce(lambda block: float((block.copies * self.residuals(block, "pearson") ** 2).sum()))

    # The likelihood, here and for other parameters.

    @property
    def value(self) -> float:
        return self.minimum.value

    @property
    def value_scale(self) -> float:
        """What a rise in the value is divided by, to give a fall in the log-likelihood."""
        return self.dispersion

    @cached_property
    def null_value(self) -> float:
        """The value with only the intercept, if there is one, and the offsets; NaN if that model is impossible."""
        design = self.training.design
        single_outcomes = bool(design.response.classes) and not design.response.grouped
        if design.layout.intercept and single_outcomes and not design.terms.offsets:
            weights = self.class_weights
            return float(weights @ np.log(weights.sum() / weights))
        objective = Objective(self.training.blocks(), self.minimum.loss)
        if not design.layout.intercept:
            return objective.at(np.zeros(objective.size)).value
        try:
            return estimate(Objective(objective.blocks.only_intercept(), objective.loss)).value
        except ConvergenceError:
            return np.nan

    def deviance_at(self, value: float) -> float:
        """The deviance of a fit to the same rows that has this value."""
        return float(np.maximum(2 * value, 0.0))

    def loglik_at(self, value: float) -> float:
        """The log-likelihood of a fit to the same rows that has this value."""
        return -float(value)

    def criterion_at(self, value: float, rank: int, criterion: str = "aic") -> float:
        """The AIC or BIC of a fit to the same rows that has this value and rank."""
        per_parameter = 2.0 if criterion == "aic" else float(np.log(self.sample_size))
        return per_parameter * (rank + self.n_parameters - self.rank) - 2 * self.loglik_at(value)

    @property
    def perfect_value(self) -> float:
        """The value below which a fit is perfect but for rounding, where that makes the likelihood infinite."""
        return 0.0

    @property
    def deviance(self) -> float:
        return self.deviance_at(self.value)

    @property
    def null_deviance(self) -> float:
        return self.deviance_at(self.null_value)

    @property
    def loglik(self) -> float:
        return self.loglik_at(self.value)

    @property
    def aic(self) -> float:
        return self.criterion_at(self.value, self.rank)

    @property
    def bic(self) -> float:
        return self.criterion_at(self.value, self.rank, "bic")

    @property
    def history(self) -> Array:
        """The deviance at each iteration."""
        return np.array([self.deviance_at(value) for value in self.minimum.history])

    @property
    def measures(self) -> dict[str, float]:
        """The measures of fit that ``glance`` shows."""
        n = self.training.summary.total_weight
        cox_snell = -np.expm1(2 * (self.value - self.null_value) / n)
        nagelkerke = ratio(cox_snell, -np.expm1(-2 * self.null_value / n))
        return {"mcfadden": 1 - ratio(self.value, self.null_value), "cox_snell": cox_snell, "nagelkerke": nagelkerke}

    @cached_property
    def tjur(self) -> float:
        """The mean probability of a class among its cases, less that among the others; averaged over the classes."""
        if not self.outcome.has_probabilities:
            return np.nan

        def sums(block: Block) -> Array:
            mean = block.weighted(self.outcome.mean(self.estimates.scores(block)))
            observed = self.observed(block)
            return np.array([(mean * observed).sum(axis=1), (mean * (1 - observed)).sum(axis=1)])

        in_class, others = self.blocks().reduce(sums)
        sizes = self.class_weights[-len(in_class) :]
        return float(np.mean(ratio(in_class, sizes) - ratio(others, self.class_weights.sum() - sizes)))

    # Restarts on a subspace.

    def notes_on_submodels(self) -> list[str]:
        """What a report of a search must say, if `submodels` are not fitted as this model was."""
        return []

    def submodels(self, training: Training | None = None) -> Submodels:
        """The fits of the same loss to subsets of the columns of this design, or of another on the same rows."""
        return Submodels(Objective((training or self.training).blocks(), self.minimum.loss))

    @one_blas_thread
    def restricted(self, subsets: Sequence[Array], chained: bool = False) -> list[Submodel]:
        """Fit subsets of the columns, each from the whole fit or, if ``chained``, from the one before."""
        submodels, fits = self.submodels(), []
        near = Submodel.of(self.minimum, np.arange(self.minimum.coef.shape[1]))
        for columns in progress(subsets, len(subsets), "Refitting"):
            fits.append(submodels.fit(columns, near))
            if chained:
                near = fits[-1]
        return fits

    def profile(self, row: Array, is_finite: bool) -> Profile:
        """The profile of a weighted sum of all the parameters."""
        if self.training.design.layout.large_factor is not None:
            return profile_with_factor(self._shared_objective, self.minimum, row, is_finite)
        return Profile.of(self._shared_objective, self.minimum, row, is_finite)

    @cached_property
    def _shared_objective(self) -> Objective:
        return self.objective()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.endswith("_objective")}

    def test_of(self, smaller: Submodel, larger: Submodel | None = None, name: str = "") -> TestResult:
        """The likelihood-ratio test of one restricted fit within another, or within the whole fit."""
        value, rank = (self.value, self.rank) if larger is None else (larger.value, larger.rank)
        return TestResult.chi_squared(name, ratio(2 * (smaller.value - value), self.dispersion), rank - smaller.rank)

    def columns_for(self, tests: Sequence[TestResult]) -> dict[str, Array]:
        """More columns for a table of such tests."""
        return {}

    def overall_test(self) -> TestResult:
        """The likelihood-ratio test of all the terms."""
        return self.test_of(Submodel(np.arange(0), self.null_value, self.null_rank, None), name="LR test")

    def as_submodel_of(self, larger: Likelihood) -> Submodel:
        """This fit as a restriction of a larger one to the same rows, or an error if they cannot be compared."""
        return larger.submodel_from(self)

    def submodel_from(self, smaller: Likelihood) -> Submodel:
        """`as_submodel_of`, as the larger fit sees it."""
        if type(smaller) is not type(self) or smaller.minimum.loss != self.minimum.loss:
            raise StatlinError("The two fits must have the same family, link and method.")
        return Submodel(np.arange(0), smaller.value, smaller.rank, None)
