"""Linear classification in Python, the way a statistician expects it."""

from statlin import datasets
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
from statlin.selection.best_subset import best_subset
from statlin.selection.stepwise import step

__all__ = [
    "ConvergenceError",
    "SeparationError",
    "SeparationWarning",
    "StatlinError",
    "StatlinWarning",
    "best_subset",
    "compare",
    "confusion",
    "cross_validate",
    "datasets",
    "delong_test",
    "glm",
    "logit",
    "lr_test",
    "multinomial",
    "net_benefit",
    "ols",
    "precision_recall",
    "roc",
    "step",
    "tune",
]
