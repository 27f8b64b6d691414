"""The textbook's two data sets."""

from pathlib import Path

import pandas as pd

from statlin.errors import check_choice


def saheart() -> pd.DataFrame:
    """The South African heart disease data of Rousseauw et al. (1983).

    Returns
    -------
    DataFrame
        462 men, nine risk factors and the response ``chd``.

    Examples
    --------
    >>> sl.datasets.saheart().shape
    (462, 10)
    """
    return _read("saheart.csv").astype({"famhist": "category"})


def vowel(subset: str = "train", speakers: bool = False) -> pd.DataFrame:
    """Deterding's vowel data: eleven classes ``y`` and ten predictors ``x1`` to ``x10``.

    Parameters
    ----------
    subset : {"train", "test"}
        No speaker is in both.
    speakers : bool
        Add the columns ``speaker`` and ``sex``.

    Examples
    --------
    >>> sl.datasets.vowel("test").shape
    (462, 11)
    """
    check_choice("subset", subset, ("train", "test"))
    data = _read("vowel.csv").query("subset == @subset").drop(columns="subset").reset_index(drop=True)
    speaker_columns = ["speaker", "sex"]
    data = data.astype(dict.fromkeys(["y", *speaker_columns], "category"))
    return data[[*data.columns.drop(speaker_columns), *(speaker_columns if speakers else [])]]


def _read(name: str) -> pd.DataFrame:
    # A wheel carries the top-level datasets/ folder inside the package; a checkout has it alongside.
    package = Path(__file__).parent
    return pd.read_csv((package / "csv" if (package / "csv").is_dir() else package.parent / "datasets") / name)
