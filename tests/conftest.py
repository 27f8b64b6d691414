import matplotlib
import matplotlib.pyplot as plt
import pytest
from hypothesis import settings

import statlin as sl

matplotlib.use("Agg")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=15, database=None)
settings.load_profile("quick")


@pytest.fixture
def heart():
    return sl.datasets.saheart()


@pytest.fixture
def train():
    return sl.datasets.vowel("train")


@pytest.fixture
def test():
    return sl.datasets.vowel("test")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")
