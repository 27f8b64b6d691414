"""The four families that a penalised fit can have."""

from typing import Any, NamedTuple

from statlin.core.outcomes import ClassProbabilities, Mean, Outcome, Probability
from statlin.design.response import Response
from statlin.numerics.losses.families import Binomial, Gaussian, Poisson
from statlin.numerics.losses.loss import Loss, Softmax

RESPONSE_KINDS: dict[str | None, Any] = {
    None: "any",
    "gaussian": "numbers",
    "binomial": "binary",
    "multinomial": "classes",
    "poisson": "counts",
}


class PenalisedFamily(NamedTuple):
    """What is minimised, and what the linear predictors mean."""

    name: str
    loss: Loss
    outcome: Outcome
    subject: str  # what the model is of, as a report opens

    @property
    def measure(self) -> str:
        """What the deviance of one case is called."""
        return "squared error" if self.loss.quadratic else "deviance"


def family_of(response: Response) -> PenalisedFamily:
    """The family that suits a response."""
    if response.kind == "classes":
        classes = len(response.classes)
        subject = f"Symmetric scores for the {classes} classes of {response.name}"
        return PenalisedFamily("multinomial", Softmax(classes, symmetric=True), ClassProbabilities(classes), subject)
    if response.kind == "binary":
        return PenalisedFamily("binomial", Binomial("logit"), Probability(), f"Odds of {response.event_words}")
    if response.is_count:
        return PenalisedFamily("poisson", Poisson("log"), Mean("log", "rate", 0.0), f"The rate of {response.name}")
    return PenalisedFamily("gaussian", Gaussian("identity"), Mean(), f"The mean of {response.name}")
