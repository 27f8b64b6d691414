"""Arrays only: blocks, losses and solvers."""
