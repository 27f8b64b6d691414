"""What the regressions of counts and rates share."""

from statlin.core.outcomes import Mean
from statlin.core.recipe import in_sub_fit
from statlin.design.training import Training
from statlin.errors import counted, warn
from statlin.inference.standard_errors import Classical
from statlin.models.family_likelihood import FamilyLikelihood


def outcome_of_counts(training: Training, link: str) -> Mean:
    """A rate; or a risk, if the response is 0 or 1 and there is no exposure."""
    design, observed = training.design, training.summary.response
    assert observed is not None
    has_exposure = bool(design.terms.offsets) or is_weighted_by_exposure(training)
    is_event = observed.high == 1 and not observed.fractional and not has_exposure
    return Mean(link, "risk" if is_event else "rate", least=0.0)


def is_weighted_by_exposure(training: Training) -> bool:
    """Whether the weights are those of a rate, and more than a mask of 0 and 1."""
    summary = training.summary
    return training.design.roles.weight_kind == "totals" and (summary.largest_prior > 1 or summary.fractional_weights)


class CountLikelihood(FamilyLikelihood):
    """Counts, or rates with their exposure."""

    outcome: Mean

    def announce(self) -> None:
        super().announce()
        design = self.training.design
        observed = self.training.summary.response
        is_count = design.roles.weight_kind == "totals" or (observed is not None and not observed.fractional)
        if not (is_count or self.has_dispersion or in_sub_fit.get()) and self.errors == Classical():
            warn(
                f"{design.response.name!r} is not a count, so these standard errors do not hold. "
                'Use family="quasipoisson", cov="HC3", or counts with an offset.'
            )

    @property
    def overdispersion_remedy(self) -> str:
        if self.family.link == "log" and not is_weighted_by_exposure(self.training):
            return super().overdispersion_remedy
        return 'Use sl.glm with family="quasipoisson".'

    def opening(self) -> str:
        if self.outcome.noun != "risk":
            return super().opening()
        events = self.training.blocks().reduce(lambda block: block.copies @ block.y)
        rows = counted(self.training.summary.nobs, "row")
        return f"Risk of {self.training.design.response.name}, with {counted(events, 'event')} in {rows}."

    def notes(self) -> list[str]:
        if self.outcome.noun != "risk" or self.errors != Classical():
            return super().notes()
        advice = (
            "An outcome of 0 or 1 does not have the variance of a count, so these standard errors do not hold for "
            'risk ratios. Use update(cov="HC0") for the robust ones.'
        )
        return [advice, *super().notes()]
