"""Plots. Each takes a result and ``ax=``, and returns the Matplotlib axes."""
