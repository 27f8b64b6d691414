"""Linear classification in Python, the way a statistician expects it."""

from statlin import datasets, plot
from statlin.errors import ConvergenceError, SeparationError, SeparationWarning, StatlinError, StatlinWarning
from statlin.evaluation.comparison import compare, tune
from statlin.evaluation.confusion import confusion
from statlin.evaluation.cross_validation import cross_validate
from statlin.evaluation.curves import delong_test, precision_recall, roc
from statlin.evaluation.decisions import net_benefit
from statlin.inference.nested import lr_test
from statlin.models.binomial import logit
from statlin.models.glm import glm, ols
from statlin.models.multinomial import multinomial
from statlin.selection.penalised import elastic_net, lasso, penalty_path, ridge

__all__ = [
    "ConvergenceError",
    "SeparationError",
    "SeparationWarning",
    "StatlinError",
    "StatlinWarning",
    "compare",
    "confusion",
    "cross_validate",
    "datasets",
    "delong_test",
    "elastic_net",
    "glm",
    "lasso",
    "logit",
    "lr_test",
    "multinomial",
    "net_benefit",
    "ols",
    "penalty_path",
    "plot",
    "precision_recall",
    "ridge",
    "roc",
    "tune",
]
