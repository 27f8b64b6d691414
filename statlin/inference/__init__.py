"""Intervals, tests, effects and diagnostics: functions of a likelihood fit, which become its methods."""
