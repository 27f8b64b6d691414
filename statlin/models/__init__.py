"""A thin file for each fitter, and its frozen result."""
