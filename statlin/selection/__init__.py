"""Searches and penalties: what is built on many fits."""
