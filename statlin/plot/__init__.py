"""Plots. Each takes a result and ``ax=``, and returns the Matplotlib axes."""

from statlin.plot.penalties import cv_curve, path

__all__ = ["cv_curve", "path"]
