"""Formulas and simulated data for the tests of selection."""

import numpy as np
import pandas as pd

BOOK = "chd ~ sbp + tobacco + ldl + famhist + obesity + alcohol + age"
SPLINES = "chd ~ ns(sbp, 4) + ns(tobacco, 4) + ns(ldl, 4) + famhist + ns(obesity, 4) + ns(alcohol, 4) + ns(age, 4)"
CLASSES = "cut(obesity, c(0, 24, 28, 99)) ~ sbp + tobacco + ldl + famhist + typea + alcohol + age"


def mixed(seed, n=90):
    """Correlated numbers, factors, a measurement y and an outcome z."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(n, 5)) + random.normal(size=(n, 1))
    f, g = random.permutation(n) % 3, random.permutation(n) % 6
    signal = x @ random.normal(size=5) / 3 + 0.5 * (f == 1) + 0.15 * g + 0.4 * x[:, 0] * (f == 2)
    return pd.DataFrame(x, columns=list("abcde")).assign(
        f=np.array(list("pqr"))[f],
        g=np.array(list("ijklmn"))[g],
        y=signal + random.normal(size=n),
        z=(signal - signal.mean() + 1.5 * random.logistic(size=n) > 0) * 1,
        w=random.integers(1, 4, n),
    )


def noise(n, p, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(random.normal(size=(n, p))).add_prefix("x").assign(y=random.normal(size=n))
