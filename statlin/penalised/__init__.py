"""Ridge, the lasso, the elastic net and the group lasso."""
