"""Regressions with one factor of very many levels, which is eliminated so that no matrix is levels by levels."""
