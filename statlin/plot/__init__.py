"""Plots. Each takes a result and ``ax=``, and returns the Matplotlib axes."""

from statlin.plot.subsets import subsets

__all__ = ["subsets"]
