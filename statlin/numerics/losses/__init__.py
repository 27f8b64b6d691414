"""What each row costs, as a function of its linear predictors."""
