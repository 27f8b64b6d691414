"""The names that the examples in docstrings use."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib
import matplotlib.pyplot as plt
import pytest

import statlin as sl


@pytest.fixture(autouse=True)
def _example_names(doctest_namespace: dict[str, Any], tmp_path: Path) -> Iterator[None]:
    heart = sl.datasets.saheart()
    train = sl.datasets.vowel("train")
    test = sl.datasets.vowel("test")
    doctest_namespace.update(sl=sl, heart=heart, train=train, test=test, folder=tmp_path)
    matplotlib.use("Agg")
    yield
    plt.close("all")
