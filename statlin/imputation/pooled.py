"""The model that the fits to several completed frames make together."""

import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd

from statlin.data.frames import Source
from statlin.design.descriptions import Description, Key
from statlin.design.ranges import Ranges
from statlin.errors import counted
from statlin.imputation.alignment import Recoding, joint_separation, mean_covariance
from statlin.imputation.rubin import PooledCovariance
from statlin.inference.likelihood import Remarks
from statlin.inference.regression import RegressionModel
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.reduction import add
from statlin.significance import rubin_variance

POOLED = (
    "This needs one set of training rows or one likelihood, and a pooled fit has one for each imputation. "
    'Use Wald inference, as in drop1() and wald_test(); give rows where the method takes them, as in "completed[0]"; '
    "or look at one imputation with update(data=completed[0])."
)
ROWS_AT_ONCE = 4096


class PooledFigures(Mapping[str, Any]):
    """The figures of a pooled fit: some of its own, and for the others their mean over the imputations."""

    def __init__(self, members: Sequence[RegressionModel], covariance: PooledCovariance) -> None:
        self.members = members
        self.known: dict[str, Any] = {"covariance": covariance, "interval_method": "wald", "history": np.empty(0)}
        self.names = [name for name in members[0].estimates.figures if name != "profiles"]

    def __getitem__(self, name: str) -> Any:
        if name not in self.known:
            self.known[name] = self._pooled(name)
        return self.known[name]

    def _pooled(self, name: str) -> Any:
        if name == "remarks":
            return _remarks(self.members)
        if name.endswith("_se"):  # of the figure that it is named after
            return float(np.sqrt(rubin_variance(*(np.array(self._each(n)) for n in (name.removesuffix("_se"), name)))))
        return mean_of(self._each(name))

    def _each(self, name: str) -> list[Any]:
        return [member.estimates.figures[name] for member in self.members]

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


def mean_of(values: Sequence[Any]) -> Any:
    """The mean of numbers, arrays or mappings of them; a count stays whole. Of anything else, the first."""
    first = values[0]
    if isinstance(first, Mapping):
        return {name: mean_of([each[name] for each in values]) for name in first}
    if isinstance(first, bool) or not isinstance(first, numbers.Real | np.ndarray):
        return first
    if all(np.array_equal(each, values[0]) for each in values):
        return first
    mean = sum(values) / len(values)
    return round(mean) if isinstance(first, numbers.Integral) else mean


def _remarks(members: Sequence[RegressionModel]) -> Remarks:
    first = members[0].remarks
    opening = first.opening
    if any(member.remarks.opening != opening for member in members):
        opening = f"{opening.removesuffix('.')} (in the first imputation)."
    notes = [
        f"Pooled over {counted(len(members), 'imputation')} by Rubin's rules; tidy() has each coefficient's df and "
        "fraction of missing information. Measures of fit are means over the imputations.",
        *first.notes,
    ]
    if members[0].estimates.figures["interval_method"] != "wald":
        notes.append("That holds for a single fit: pooled intervals and p-values are Wald's.")
    if separated := [member for member in members if member.estimates.is_limit]:
        notes += [note for note in separated[0].remarks.notes if note not in notes]
        notes.append(f"There is separation in {len(separated):,} of the {len(members):,} imputations.")
    return Remarks(opening, tuple(notes))


@dataclass(eq=False)
class PooledModel(RegressionModel):
    """It has the design of the first fit, and neither training rows nor a likelihood of its own."""

    why_no_training: str = POOLED
    fits: tuple[RegressionModel, ...] = ()
    completed: Source = field(kw_only=True)

    @classmethod
    def pooling(cls, members: Sequence[RegressionModel], completed: Source) -> PooledModel:
        """Pool fits whose parameters mean the same."""
        first = members[0]
        recodings = [Recoding(member.estimates, first.estimates) for member in members]
        parameters = np.array([recoding(recoding.source.parameters) for recoding in recodings])
        complete_df = np.mean(
            [member.estimates.covariance.df or member.estimates.figures["df_resid"] for member in members]
        )
        covariance = PooledCovariance.of(parameters, mean_covariance(recodings), float(complete_df))
        coef, ancillary = np.split(parameters.mean(axis=0), [first.estimates.coef.size])
        estimates = replace(
            first.estimates,
            coef=coef.reshape(first.estimates.coef.shape),
            ancillary=ancillary,
            separation=joint_separation(recodings),
            figures=PooledFigures(members, covariance),
        )
        counts = {name: mean_of([getattr(each.summary, name) for each in members]) for name in ("nobs", "rows")}
        return cls(
            name=first.name,
            design=first.design,
            summary=replace(first.summary, **counts),
            estimates=estimates.with_means_of([member.estimates for member in members]),
            choice=first.choice,
            recipe=first.recipe,
            fits=tuple(members),
            completed=completed,
        )

    @property
    def members(self) -> tuple[RegressionModel, ...]:
        return self.fits

    @property
    def training_data(self) -> Source:
        return self.completed

    @property
    def _as_one_fit(self) -> RegressionModel:
        """A model of the members' own kind, which knows what it needs of new rows, with the pooled estimates."""
        return replace(self.fits[0], estimates=self.estimates, optional_training=None, why_no_training=POOLED)

    def source(self, new: Any, *more: str) -> Source:
        return self._as_one_fit.source(new, *more)

    def on_rows(self, *arguments: Any, **options: Any) -> Any:
        return self._as_one_fit.on_rows(*arguments, **options)

    def describe(self, keys: Iterable[Key]) -> dict[Key, Description]:
        return self.fits[0].describe(keys)

    @cached_property
    def ranges(self) -> Ranges:
        return reduce(add, [member.ranges for member in self.fits])

    def request_data_check(self) -> None:
        for member in self.fits:
            member.request_data_check()

    def indicators(self, columns: Iterable[str]) -> dict[str, tuple[Any, ...]]:
        return self.fits[0].indicators(columns)

    def per_row(
        self,
        new: Any,
        work: Callable[[Block], Array],
        label: Callable[[Array, pd.Index], Any],
        missing: Any = np.nan,
        unseen: str = "raise",
    ) -> Any:
        """A training row is predicted at the mean of its columns over the imputations."""
        if new is not None:
            return super().per_row(new, work, label, missing, unseen)
        frames = [member.training.source.in_memory("Predicting a pooled fit's own rows") for member in self.fits]
        each = [member.training_rows(frame) for member, frame in zip(self.fits, frames)]
        used = np.flatnonzero(np.logical_and.reduce([rows.mask for rows in each]))
        each = [replace(rows, centre=self.design.centre, used=used) for rows in each]

        def mean_block(start: int) -> Block:
            blocks = [rows.block(start, start + ROWS_AT_ONCE) for rows in each]
            block = blocks[0].with_columns(np.mean([one.full() for one in blocks], axis=0))
            if block.offset is not None:
                block.offset = np.mean([np.asarray(one.offset) for one in blocks], axis=0)
            return self.estimates.coordinates.block(block)

        values = np.concatenate(
            [work(mean_block(start)) for start in range(0, max(len(used), 1), ROWS_AT_ONCE)], axis=-1
        )
        return label(each[0].placed(values, missing), frames[0].index.view())
