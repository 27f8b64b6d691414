"""The user's own words for variables and levels."""

from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from statlin.errors import StatlinError, suggestion


def checked_labels(labels: Any, known: Collection[str], columns: Collection[str] | None) -> dict[str, str]:
    """The words to print in place of some names.

    One mapping may serve all of a paper's tables, so beside what is ``known`` here it may name the data's other
    ``columns`` and their levels. Where the data are not at hand, ``columns`` is None and any name passes.
    """
    if labels is None:
        return {}
    if not isinstance(labels, Mapping | pd.Series):
        raise StatlinError('labels= takes a mapping from names to words, as in {"sbp": "Blood pressure"}.')
    words = {str(name): str(label) for name, label in labels.items()}
    if columns is None:
        return words
    with_levels = {name.partition("[")[0] for name in known if "[" in name}
    for name in words:
        variable = name.partition("[")[0]
        is_misspelt_level = variable != name and variable in with_levels
        is_elsewhere = variable in columns or not variable.isidentifier()  # an expression cannot be checked
        if name not in known and (is_misspelt_level or not is_elsewhere):
            raise StatlinError(f"labels= names {name!r}, which is no variable or level.{suggestion(name, known)}")
    return words
