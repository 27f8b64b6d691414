"""Conditional logistic regression, for matched sets and discrete choice."""
