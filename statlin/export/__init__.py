"""A model for others to run: as an equation, a points score or SQL."""
