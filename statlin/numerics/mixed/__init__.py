"""The likelihood of a mixed model, on arrays."""
