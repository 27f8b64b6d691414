"""Text to terms, and R's functions."""
