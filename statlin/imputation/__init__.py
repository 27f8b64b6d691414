"""Multiple imputation, and the pooling of the fits to its completed frames."""
