"""Minimise a loss under a penalty."""
