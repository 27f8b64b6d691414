"""Minimise a sum of losses: Newton's method, separation, profiles and submodels."""
