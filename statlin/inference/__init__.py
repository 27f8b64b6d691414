"""Intervals, tests, effects and diagnostics of a regression. None of them asks which model it has."""
