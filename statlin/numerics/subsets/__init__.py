"""Branch and bound over the subsets of a model's terms."""
