"""Mixed models: regressions whose coefficients vary between groups of rows."""
