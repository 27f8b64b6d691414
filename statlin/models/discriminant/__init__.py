"""Classifiers that need only class moments."""
