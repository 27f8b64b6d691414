"""Frames to columns, missing rows and levels; the design."""
