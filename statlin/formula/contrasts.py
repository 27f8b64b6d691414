"""How a factor is coded in columns: ``C(x, ...)``, and the contrast matrices, which come from formulaic."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
lazy from formulaic.transforms.contrasts import ContrastsRegistry

from statlin.errors import StatlinError, check_choice, check_number, counted, listing
from statlin.formula.factors import combine, factor, position
from statlin.formula.transforms import floats
from statlin.formula.values import Basis, Contrast, Factor, Place
from statlin.numerics.blocks.block import Array

# R's name for each contrast, and formulaic's.
CONTRASTS = {"treatment": "Treatment", "sum": "Sum", "helmert": "Helmert", "poly": "Poly", "diff": "Diff", "SAS": "SAS"}


@dataclass(frozen=True)
class Reference:
    """Treatment contrasts against a level."""

    level: Any


def coded(x: Any, contr: Any = "treatment", levels: Any = None, base: Any = None, contrasts: Any = None) -> Factor:
    """R's ``C``: a factor with its contrasts. A ``base`` that is a number is a position among the levels."""
    x = factor(x, levels)
    contr = contr if contrasts is None else contrasts
    if isinstance(contr, Basis):
        if len(contr.columns) != contr.columns.shape[1] - 1:  # R would add columns, and formulaic would not
            raise StatlinError("its matrix needs one column fewer than it has rows. For fewer, use contr.custom(...)")
        contr = _custom(contr)
    if isinstance(contr, str):
        contr = contr.removeprefix("contr.")
        check_choice("contr", contr, CONTRASTS)
    if base is not None:
        if contr != "treatment":
            raise StatlinError("base goes with treatment contrasts only")
        contr = Reference(position(base, "base"))
    if contr == "SAS":
        contr = Reference(Place(-1))
    if isinstance(contr, Reference):
        return replace(x, reference=x.reference if contr.level is None else contr.level)
    if not isinstance(contr, str | Contrast):
        check_choice("contr", contr, CONTRASTS)
    return replace(x, contrast=contr)


def _treatment(n: Any = None, base: Any = None) -> Reference:
    """R's ``contr.treatment(n, base = position)``, or formulaic's ``contr.treatment(base = level)``."""
    if n is None:
        return Reference(base)
    if isinstance(n, str | bool):
        return Reference(n)
    if base is None:
        raise StatlinError(f"{n:g} may be the number of levels or the reference. Write C(x, base = ...)")
    return Reference(position(base, "base"))


def _helmert(n: Any = None, reverse: bool = True, scale: bool = False) -> Contrast:
    _check_count(n)
    return Contrast("helmert", (("reverse", bool(reverse)), ("scale", bool(scale))))


def _difference(n: Any = None, backward: bool = True) -> Contrast:
    _check_count(n)
    return Contrast("diff", (("backward", bool(backward)),))


def _polynomial(n: Any = None, scores: Any = None) -> Contrast | str:
    if isinstance(n, tuple) and scores is None:
        return _polynomial(scores=n)
    _check_count(n)
    return "poly" if scores is None else Contrast("poly", (("scores", tuple(map(float, scores))),))


def _custom(contrasts: Any, names: Any = None) -> Contrast:
    """A matrix with a row for each level."""
    if not isinstance(contrasts, Basis) or not np.isfinite(contrasts.columns).all() or contrasts.columns.ndim != 2:
        raise StatlinError("it needs a matrix with a row for each level, such as cbind(c(-1, 0, 1), c(1, -2, 1))")
    names = tuple(map(str, range(1, len(contrasts.columns) + 1) if names is None else combine(names)))
    if len(names) != len(contrasts.columns):
        raise StatlinError("it needs one name for each column")
    return Contrast("custom", (("contrasts", tuple(map(floats, contrasts.columns.T))), ("names", names)))


def _check_count(n: Any) -> None:
    """R's contrasts take the number of levels first. The factor itself tells it."""
    if n is not None:
        check_number("its first argument, the number of levels,", n, 2, whole=True)


CONTRAST_FUNCTIONS: dict[str, Any] = {
    "contr.treatment": _treatment,
    "Treatment": lambda reference=None, base=None: Reference(base if reference is None else reference),
    **dict.fromkeys(["contr.sum", "Sum"], lambda n=None: "sum"),
    **dict.fromkeys(["contr.SAS", "SAS"], lambda n=None, base=None: "SAS" if base is None else Reference(base)),
    **dict.fromkeys(["contr.helmert", "Helmert"], _helmert),
    **dict.fromkeys(["contr.diff", "Diff", "contr.sdif"], _difference),
    **dict.fromkeys(["contr.poly", "Poly"], _polynomial),
    "contr.custom": _custom,
}


def contrast_matrix(contrast: str | Contrast, labels: tuple[str, ...]) -> tuple[tuple[str, ...], Array]:
    """The names of a contrast's columns, and its matrix, with a row for each column and a column for each level."""
    contrast = Contrast(contrast) if isinstance(contrast, str) else contrast
    check_choice("contr", contrast.name, ("sum", "helmert", "poly", "diff", "custom"))
    options = dict(contrast.options)
    if len(options.get("contrasts", labels)) != len(labels):
        raise StatlinError(f"The contrast matrix needs a row for each of the levels {listing(labels, 12, quote=True)}.")
    scores = options.get("scores", range(len(labels)))
    if not len(set(scores)) == len(scores) == len(labels):
        raise StatlinError(f"contr.poly needs a different score for each of the {counted(len(labels), 'level')}.")
    if len(labels) == 1:  # as in a fold that has lost the other levels
        return (), np.empty((0, 1))
    with np.errstate(all="ignore"):
        table = getattr(ContrastsRegistry, contrast.name)(**options).get_coding_matrix(list(labels))
    matrix = np.ascontiguousarray(table.to_numpy(dtype=float).T)
    if contrast.name == "poly" and not np.allclose(matrix @ matrix.T, np.eye(len(matrix)), atol=1e-6):
        raise StatlinError(
            f"contr.poly is not accurate for {len(labels)} levels. Use poly() or ns() on the levels' scores."
        )
    return tuple(map(str, table.columns)), matrix
