"""Linear classification in Python, the way a statistician expects it."""

from statlin import datasets
from statlin.errors import ConvergenceError, SeparationError, SeparationWarning, StatlinError, StatlinWarning
from statlin.evaluation.calibration import calibration
from statlin.evaluation.confusion import confusion
from statlin.evaluation.roc import delong_test, precision_recall, roc
from statlin.fits.fit import load
from statlin.imputation.impute import impute
from statlin.imputation.pooling import pool
from statlin.inference.nested import anova, lr_test
from statlin.models.binomial import logit
from statlin.models.conditional.fit import conditional_logit
from statlin.models.discriminant.bayes import gaussian_bayes
from statlin.models.discriminant.least_squares import fisher_discriminant, indicator_regression
from statlin.models.discriminant.linear import lda
from statlin.models.discriminant.naive import naive_bayes
from statlin.models.discriminant.quadratic import qda, rda
from statlin.models.glm import glm
from statlin.models.least_squares import ols
from statlin.models.margin_classifier import margin_classifier
from statlin.models.mixed.fitter import mixed
from statlin.models.multinomial import multinomial
from statlin.models.one_vs_rest import one_vs_rest
from statlin.models.ordinal import ordinal
from statlin.penalised.fitters import elastic_net, group_lasso, lasso, penalty_path, ridge
from statlin.reports.frames import report
from statlin.resampling.cross_validation import cross_validate
from statlin.resampling.validation import validate
lazy from statlin import interop, plot, results
lazy from statlin.evaluation.decisions import net_benefit
lazy from statlin.evaluation.stability import psi
lazy from statlin.resampling.bootstrap import bootstrap
lazy from statlin.resampling.comparison import compare
lazy from statlin.resampling.tuning import tune
lazy from statlin.selection.best_subset import best_subset
lazy from statlin.selection.stepwise import step
lazy from statlin.tables.coefficients import coef_table
lazy from statlin.tables.odds import odds_table
lazy from statlin.tables.subgroups import subgroups
lazy from statlin.tables.table_one import table_one

__version__ = "0.2.0"
__all__ = [
    "ConvergenceError",
    "SeparationError",
    "SeparationWarning",
    "StatlinError",
    "StatlinWarning",
    "anova",
    "best_subset",
    "bootstrap",
    "calibration",
    "coef_table",
    "compare",
    "conditional_logit",
    "confusion",
    "cross_validate",
    "datasets",
    "delong_test",
    "elastic_net",
    "fisher_discriminant",
    "gaussian_bayes",
    "glm",
    "group_lasso",
    "impute",
    "indicator_regression",
    "interop",
    "lasso",
    "lda",
    "load",
    "logit",
    "lr_test",
    "margin_classifier",
    "mixed",
    "multinomial",
    "naive_bayes",
    "net_benefit",
    "odds_table",
    "ols",
    "one_vs_rest",
    "ordinal",
    "penalty_path",
    "plot",
    "pool",
    "precision_recall",
    "psi",
    "qda",
    "rda",
    "report",
    "results",
    "ridge",
    "roc",
    "step",
    "subgroups",
    "table_one",
    "tune",
    "validate",
]
