"""The rows of a design in blocks, the sum over them, and the coordinates that solvers work in."""
