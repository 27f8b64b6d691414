"""What every model is made of: a design, estimates, and perhaps its training rows."""
