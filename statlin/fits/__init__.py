"""The results that users hold: what every fit, classifier and regression can do."""
