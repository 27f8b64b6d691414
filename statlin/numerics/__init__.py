"""Arrays only: blocks, the fold, losses and solvers."""
