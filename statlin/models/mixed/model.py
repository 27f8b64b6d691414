"""A mixed model, and what it takes to compare it with others."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from statlin.data.frames import Source
from statlin.inference.regression import RegressionModel
from statlin.models.mixed.estimates import MixedEstimates
from statlin.models.mixed.likelihood import MixedLikelihood
from statlin.models.mixed.problem import Method


class MixedModel(RegressionModel):
    """A regression with random effects."""

    estimates: MixedEstimates
    likelihood: MixedLikelihood

    @classmethod
    def at(cls, name: str, likelihood: MixedLikelihood) -> MixedModel:
        """The model at a likelihood's maximum."""
        training = likelihood.training
        return cls(
            name, training.design, training.summary, likelihood.estimates, training, optional_likelihood=likelihood
        )

    def source(self, new: Any, *more: str) -> Source:
        return super().source(new, *more, *self.design.grouping_columns)

    def trusted_likelihood(self, what: str, instead: str) -> MixedLikelihood:
        """Tests and profiles use the full likelihood, never the restricted one."""
        return self.likelihood.by(self.likelihood.method._replace(reml=False))

    @property
    def _method(self) -> Method:
        """The likelihood that was maximised. Quadrature to full accuracy is one method, whatever its points."""
        figures = self.estimates.figures
        is_accurate = figures["nodes"] != 1 and self.recipe.options.get("quadrature") is None
        return Method(None if is_accurate else figures["nodes"], figures["reml"])

    def comparable_with(self, models: Sequence[RegressionModel], for_test: bool) -> tuple[RegressionModel, str]:
        peers = [each for each in models if each.design.response == self.design.response]
        methods = {each._method for each in peers if isinstance(each, MixedModel) and each.name == self.name}
        if self.estimates.figures["nodes"] is None:
            all_restricted = methods == {Method(reml=True)} and all(isinstance(each, MixedModel) for each in peers)
            if all_restricted and not for_test and len({each.design.layout.names for each in peers}) == 1:
                return self, ""
            method, words = Method(), "maximum likelihood"
        else:
            mixed = [each for each in peers if isinstance(each, MixedModel) and each.estimates.figures["nodes"]]
            if len({each._method for each in mixed}) == 1:
                return self, ""
            method, words = Method(), "adaptive quadrature"
            if any(sum(map(len, each.estimates.modes)) > 1 for each in mixed):
                method, words = Method(nodes=1), "Laplace's approximation"
        if method == self._method:
            return self, ""
        if self.optional_likelihood is None:
            return self, f"A stored model cannot be refitted by {words}, so the likelihoods cannot be compared."
        likelihood = self.likelihood.by(method)
        recipe = self.recipe.changed(quadrature=method.nodes, reml=method.reml)
        refit = replace(self, estimates=likelihood.estimates, optional_likelihood=likelihood, recipe=recipe)
        return refit, f"The mixed models were refitted by {words}, so that their likelihoods can be compared."
