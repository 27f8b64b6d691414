"""Hold probabilities away from 0 and 1, so that one separated fold or resample does not decide a comparison."""

import numpy as np

from statlin.numerics.blocks.block import Array

LEAST_PROBABILITY = 1e-5  # as in cv.glmnet
LEAST_LOSS = -np.log1p(-LEAST_PROBABILITY)
MOST_LOSS = -np.log(LEAST_PROBABILITY)
MOST_LOG_ODDS = MOST_LOSS - LEAST_LOSS


def clipped(log_losses: Array) -> Array:
    """Log losses, as they would be with the probabilities held within the limits."""
    return log_losses.clip(LEAST_LOSS, MOST_LOSS)


def is_too_unlikely(log_losses: Array) -> Array:
    """Whether each case's own class had less than the least probability."""
    return log_losses > MOST_LOSS
