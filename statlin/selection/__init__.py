"""Searches over a model's terms: stepwise and best subset."""
