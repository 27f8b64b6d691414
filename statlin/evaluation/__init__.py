"""Confusion tables, curves, costs and folds."""
