"""The gains table: what share of the events lies among the highest scores."""

import numpy as np
import pandas as pd

from statlin.errors import check_number
from statlin.evaluation.ranking import Ranking


def gains_table(rows: Ranking, groups: int) -> pd.DataFrame:
    """A row for each group of scores, from the highest. `Roc.gains` describes the columns."""
    check_number("groups", groups, 2, 1000, whole=True)
    group = rows.quantile_groups(int(groups))
    group = group.max() - group
    weights = rows.sampling.scaled_weights if rows.cases is not None else rows.sampling.weights
    n = np.bincount(group, weights)
    events = np.bincount(group, weights * rows.is_event)
    others = np.bincount(group, weights * ~rows.is_event)
    scores = pd.Series(rows.scores).groupby(group)
    depth = np.cumsum(n) / n.sum()
    gain = np.cumsum(events) / events.sum()
    columns = {
        "min_score": scores.min().to_numpy(),
        "max_score": scores.max().to_numpy(),
        "n": n,
        "events": events,
        "event_rate": events / n,
        "lift": (events / n) / (events.sum() / n.sum()),
        "depth": depth,
        "gain": gain,
        "cumulative_lift": gain / depth,
        "ks": np.abs(gain - np.cumsum(others) / others.sum()),
    }
    return pd.DataFrame(columns, pd.RangeIndex(1, len(n) + 1, name="group"))
