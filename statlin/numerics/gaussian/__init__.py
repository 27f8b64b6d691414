"""Class moments, and the Bayes rule for normal classes."""
