"""The classes of statlin's results, for type hints and ``isinstance``. Only the functions make them."""

from statlin.evaluation.scored import Evaluation
from statlin.fits.fit import Fit
from statlin.fits.predictors import Classifier, Regressor
from statlin.fits.regression import Regression
from statlin.inference.check import Check
from statlin.models.binomial import BinomialFit
from statlin.models.glm import GlmFit
from statlin.models.least_squares import OlsFit
from statlin.models.multinomial import MultinomialFit
from statlin.reports import Report
from statlin.significance import TestResult

__all__ = [
    "BinomialFit",
    "Check",
    "Classifier",
    "Evaluation",
    "Fit",
    "GlmFit",
    "MultinomialFit",
    "OlsFit",
    "Regression",
    "Regressor",
    "Report",
    "TestResult",
]
