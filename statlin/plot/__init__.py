"""Plots. Each takes a result and ``ax=``, and returns the Matplotlib axes."""

from statlin.plot.decisions import boundaries, canonical, regions
from statlin.plot.effects import probability, ratio_curve
from statlin.plot.forest import odds_ratios, subgroups
from statlin.plot.groups import random_effects
from statlin.plot.imputations import chains
from statlin.plot.likelihood import links, profile
from statlin.plot.margin_losses import losses, margins, objective
from statlin.plot.nomograms import nomogram
from statlin.plot.penalties import cv_curve, path
from statlin.plot.performance import confusion, costs, decision_curve, precision_recall, roc, tuning
from statlin.plot.projections import densities, projection
from statlin.plot.residuals import binned_residuals, diagnostics, influence
from statlin.plot.scorecard import calibration, gains, lift
from statlin.plot.searches import subsets

__all__ = [
    "binned_residuals",
    "boundaries",
    "calibration",
    "canonical",
    "chains",
    "confusion",
    "costs",
    "cv_curve",
    "decision_curve",
    "densities",
    "diagnostics",
    "gains",
    "influence",
    "lift",
    "links",
    "losses",
    "margins",
    "nomogram",
    "objective",
    "odds_ratios",
    "path",
    "precision_recall",
    "probability",
    "profile",
    "projection",
    "random_effects",
    "ratio_curve",
    "regions",
    "roc",
    "subgroups",
    "subsets",
    "tuning",
]
