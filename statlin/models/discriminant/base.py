"""What the classifiers made from class means share: their tables, and the parts of their reports."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from statlin.core.model import Model
from statlin.errors import counted
from statlin.evaluation.confusion import Confusion
from statlin.evaluation.tally import Tally, tabulate
from statlin.fits.predictors import Classifier
from statlin.numerics.blocks.block import Array, Block
from statlin.reports import Part, Percent, Table, Text, count

SHOWN = (20, 12)  # rows and columns of a table in the summary


class MomentFit(Classifier):
    """A classifier made from class moments.

    Attributes
    ----------
    counts : Series
        The rows of each class.
    means : DataFrame
        A row for each class.

    Examples
    --------
    >>> sl.lda("chd ~ age", heart).counts.tolist()
    [302, 160]
    """

    @property
    def counts(self) -> pd.Series:
        return class_series(self._model, self._model.estimates.moments.counts.round().astype(int), "count")

    @property
    def means(self) -> pd.DataFrame:
        return class_table(self._model, self._model.estimates.means, predictor_names(self._model))


def predictor_names(model: Model) -> pd.Index:
    """The design's columns, without the constant."""
    return model.design.layout.index[1:]


def in_data_order(model: Model, values: Array) -> Array:
    """A copy of an array with a row for each class, taken from the solver's order to the data's."""
    return values[model.design.response.data_order]


def class_series(model: Model, values: Array, name: str) -> pd.Series:
    """A value for each class, labelled."""
    return pd.Series(in_data_order(model, values), pd.Index(model.design.response.classes), name=name)


def class_table(model: Model, values: Array, columns: pd.Index) -> pd.DataFrame:
    """A row for each class, labelled."""
    return pd.DataFrame(in_data_order(model, values), pd.Index(model.design.response.classes), columns.view())


def long_form(coef: pd.DataFrame) -> pd.DataFrame:
    """Coefficients with a column for each class, as the columns ``class``, ``term`` and ``estimate``."""
    return coef.rename_axis(index="term", columns="class").unstack().reset_index(name="estimate")


def opening_parts(model: Model, classes: dict[str, pd.Series]) -> list[Part]:
    """The facts of the data, and a table of the classes."""
    response = model.design.response
    size = f"{counted(model.summary.nobs, 'row')} and {counted(len(predictor_names(model)), 'predictor column')}"
    return [
        *model.facts(f"{len(response.classes)} classes of {response.name}, with {size}."),
        Table.of(pd.DataFrame(classes), "Classes", most=(50, 3)),
    ]


def means_table(means: pd.DataFrame) -> Table:
    """The class means as a report shows them."""
    return Table.of(means.T, "Class means", most=SHOWN)


def training_confusions(
    model: Model, *scorers: Callable[[Block], Array], sample_size: int | None = None
) -> tuple[list[Confusion], str]:
    """The training confusion table of each way of scoring, in one pass; and a title that says which rows were used."""
    estimates, classes = model.estimates, model.design.response.classes
    blocks = model.training.blocks()
    title = "Training confusion, actual by predicted"
    if sample_size is not None and blocks.n > 2 * sample_size and (sample := blocks.thin(sample_size)):
        blocks = sample
        title += f", in an even sample of {sample.n:,} rows (evaluate() uses all)"

    def table(block: Block, scores: Array) -> Array:
        weights = block.weighted(~np.isnan(scores).any(axis=0))
        return tabulate(block.y, estimates.likeliest(block, scores), weights, len(classes))

    tables = estimates.coordinates.blocks(blocks).reduce(
        lambda block: np.array([table(block, scorer(block)) for scorer in scorers])
    )
    order = model.design.response.data_order
    return [Confusion(Tally(counts, counts, counts.sum()), classes) for counts in tables[:, order][:, :, order]], title


def error_words(name: str, confusion: Confusion) -> Text:
    """A count of errors, with its rate."""
    total = confusion.counts.sum()
    errors = total - confusion.counts.trace()
    return Text("{} {} of {} ({})", name, count(errors), count(total), Percent(errors / total if total else np.nan))
