"""Refit on other rows: cross-validation, tuning and comparison."""
