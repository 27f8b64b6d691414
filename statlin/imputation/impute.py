"""Run the chains."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from statlin.data.frames import Frame
from statlin.data.sources import as_source
from statlin.errors import StatlinError, agreeing, check_number, warn
from statlin.formula.syntax import clean_name
from statlin.imputation.chain import Equations, ImputationChain
from statlin.imputation.imputations import Imputations, ImputedColumn, snapshot
from statlin.imputation.variables import choose_variables
from statlin.numerics.blocks.block import Array
from statlin.numerics.blocks.reduction import add
from statlin.numerics.threads import map_reduce, one_blas_thread
from statlin.progress import progress

MOST_IMPUTATIONS = 1_000
MOST_ITERATIONS = 10_000
THREADED_ROWS = 5_000  # with fewer, threads only wait for each other


def impute(
    data: Any, m: int = 20, iterations: int = 10, seed: int | None = 0, columns: Sequence[str] | None = None
) -> Imputations:
    """Fill in missing values ``m`` times, by chained equations.

    Numbers and dates are drawn by predictive mean matching, and factors from logistic and multinomial models.
    Give the result to a regression as its ``data``, and the ``m`` fits are pooled by Rubin's rules.

    Parameters
    ----------
    data : frame
        With every variable of the analysis, the response included.
    m : int
        The number of completed frames.
    iterations : int
        How many times each chain draws every incomplete column.
    seed : int, optional
    columns : list of str, optional
        The columns that take part, both to be filled in and to predict the others. The rest are carried along
        as they are. By default all but identifiers and constants.

    Returns
    -------
    Imputations
        A sequence of completed frames, with a report.

    Examples
    --------
    >>> gaps = heart.assign(ldl=heart["ldl"].where(heart.index % 5 > 0))
    >>> completed = sl.impute(gaps, m=5)
    >>> len(completed), int(completed[0]["ldl"].isna().sum())
    (5, 0)
    """
    check_number("m", m, 1, MOST_IMPUTATIONS, whole=True)
    check_number("iterations", iterations, 1, MOST_ITERATIONS, whole=True)
    if seed is not None:
        check_number("seed", seed, 0, whole=True)
    frame = as_source(data).in_memory("Imputation")
    names = _names(frame, columns)
    original = snapshot(frame)
    if not len(frame):
        raise StatlinError("The data have no rows: the frame is empty.")
    variables, left_out, unfilled = choose_variables(frame, names, were_named=columns is not None)
    if unfilled:
        reasons = [f"{name} ({left_out[name]})" for name in unfilled]
        warn(f"{agreeing(reasons, 'is', 'are')} not imputed, and the missing values stay.")
    with one_blas_thread:
        equations = Equations.of(variables, len(frame))
        seeds = np.random.SeedSequence(None if seed is None else int(seed)).spawn(int(m))
        chains = _run_chains(equations, seeds, int(iterations))
    imputed = {}
    for j, equation in enumerate(equations.incomplete):
        donors = np.array([chain_donors[j] for chain_donors, _ in chains])
        means = np.array([chain_means[j] for _, chain_means in chains])
        imputed[equation.variable.name] = ImputedColumn.of(equation.variable, donors, means)
    left_out |= {name: "not in columns=" for name in frame.names if name not in names}
    in_frame_order = {name: imputed[name] for name in frame.names if name in imputed}
    return Imputations(original, frame.names, in_frame_order, left_out, int(m), int(iterations))


def _names(frame: Frame, columns: Any) -> list[str]:
    if columns is None:
        return list(frame.names)
    given = columns if pd.api.types.is_list_like(columns) else [columns]
    positions = sorted({frame.position(clean_name(str(name))) for name in given})
    if len(positions) < 2:
        raise StatlinError(
            "columns= needs two names or more: the columns to fill in, and those that predict them. "
            "Name every variable of the analysis, the response included."
        )
    return [frame.names[position] for position in positions]


def _run_chains(
    equations: Equations, seeds: Sequence[np.random.SeedSequence], iterations: int
) -> list[tuple[list[Array], Array]]:
    """For each chain, each variable's last donors, and the mean of its imputed values in every iteration."""
    interrupted = threading.Event()

    def run(seed: np.random.SeedSequence) -> list[tuple[list[Array], Array]]:
        chain = ImputationChain(equations, np.random.default_rng(seed))
        means = np.empty((len(equations.incomplete), iterations))
        for iteration in range(iterations):
            donors = []
            for j, equation in enumerate(equations.incomplete):
                if interrupted.is_set():
                    return []
                donors.append(chain.impute(equation, is_first=iteration == 0))
                means[j, iteration] = equation.variable.mean(donors[j])
            bar.update()
        return [(donors, means)]

    with progress(None, len(seeds) * iterations, "Imputing") as bar:
        try:
            if equations.matrix.shape[1] >= THREADED_ROWS:
                return map_reduce(run, seeds, add)
            return [chain for seed in seeds for chain in run(seed)]
        finally:
            interrupted.set()
