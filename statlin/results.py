"""The classes of statlin's results, for type hints and ``isinstance``. Only the functions make them."""

from statlin.evaluation.calibration import Calibration, Calibrations
from statlin.evaluation.confusion import Confusion
from statlin.evaluation.curves import Curves, PrecisionRecall, Roc
from statlin.evaluation.scored import Evaluation, Evaluations
from statlin.evaluation.stability import Stability
from statlin.export.equation import Equation
from statlin.export.points import Points
from statlin.fits.fit import Fit
from statlin.fits.predictors import Classifier, Regressor
from statlin.fits.regression import Regression
from statlin.imputation.imputations import Imputations
from statlin.inference.check import Check
from statlin.inference.interpretation import Sentences
from statlin.models.binomial import BinomialFit
from statlin.models.conditional.fit import ConditionalFit
from statlin.models.discriminant.base import MomentFit
from statlin.models.discriminant.bayes import BayesClassifier
from statlin.models.discriminant.gaussian import GaussianFit
from statlin.models.discriminant.least_squares import FisherFit, IndicatorFit
from statlin.models.discriminant.linear import LdaFit
from statlin.models.discriminant.naive import NaiveBayesFit
from statlin.models.glm import GlmFit, NegativeBinomialFit
from statlin.models.least_squares import OlsFit
from statlin.models.margin_classifier import MarginFit
from statlin.models.mixed.fits import MixedBinomialFit, MixedFit, MixedGlmFit
from statlin.models.multinomial import MultinomialFit
from statlin.models.one_vs_rest import OneVsRestFit
from statlin.models.ordinal import OrdinalFit
from statlin.penalised.fits import PenalisedClassifier, PenalisedFit, PenalisedRegressor
from statlin.penalised.path import PenaltyPath
from statlin.reports import Report
from statlin.resampling.bootstrap import Bootstrap
from statlin.resampling.comparison import Comparison
from statlin.resampling.shrunk import ShrunkClassifier, ShrunkFit, ShrunkRegressor
from statlin.resampling.tuning import Tuning
from statlin.resampling.validation import Validation
from statlin.selection.subsets import Subsets
from statlin.significance import TestResult
from statlin.tables.paper import PaperTable
from statlin.tables.subgroups import Subgroups

__all__ = [
    "BayesClassifier",
    "BinomialFit",
    "Bootstrap",
    "Calibration",
    "Calibrations",
    "Check",
    "Classifier",
    "Comparison",
    "ConditionalFit",
    "Confusion",
    "Curves",
    "Equation",
    "Evaluation",
    "Evaluations",
    "FisherFit",
    "Fit",
    "GaussianFit",
    "GlmFit",
    "Imputations",
    "IndicatorFit",
    "LdaFit",
    "MarginFit",
    "MixedBinomialFit",
    "MixedFit",
    "MixedGlmFit",
    "MomentFit",
    "MultinomialFit",
    "NaiveBayesFit",
    "NegativeBinomialFit",
    "OlsFit",
    "OneVsRestFit",
    "OrdinalFit",
    "PaperTable",
    "PenalisedClassifier",
    "PenalisedFit",
    "PenalisedRegressor",
    "PenaltyPath",
    "Points",
    "PrecisionRecall",
    "Regression",
    "Regressor",
    "Report",
    "Roc",
    "Sentences",
    "ShrunkClassifier",
    "ShrunkFit",
    "ShrunkRegressor",
    "Stability",
    "Subgroups",
    "Subsets",
    "TestResult",
    "Tuning",
    "Validation",
]
