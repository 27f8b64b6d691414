"""Predictions beside outcomes: confusion tables, curves and costs."""
