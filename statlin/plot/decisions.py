"""A classifier's decisions over a plane: two predictors, or two canonical coordinates."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
lazy from matplotlib.colors import ListedColormap

from statlin.core.model import Model, model_of
from statlin.design.prepare import DataOptions
from statlin.errors import StatlinError, check_number
from statlin.fits.predictors import Classifier
from statlin.inference.scenarios import Scenarios
from statlin.models.discriminant.bayes import BayesClassifier
from statlin.models.discriminant.gaussian import GaussianFit
from statlin.models.discriminant.linear import LdaFit, lda
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.threads import one_blas_thread
from statlin.plot.canvas import Axes, by_name, canvas, colour, expect, legend
from statlin.plot.points import numeric_column, scatter_classes, show_dates, some_rows, undetermined
from statlin.plot.projections import projection

GRID = 220
DASHES = ("solid", "dashed", "dotted", "dashdot")
Axis = str | int | None


@dataclass(frozen=True)
class Plane:
    """The plane of a plot. ``view`` takes centred design columns to its coordinates, if any matrix does."""

    labels: tuple[str, str]
    points: Array
    classes: Array
    view: Array | None
    origin: Array
    lift: Array | None = None  # for canonical coordinates: the design columns at the origin and along each axis

    @classmethod
    def of(cls, fit: Any, x: Axis, y: Axis, data: Any) -> Plane:
        """The plane that was asked for; by default the two predictors, or of more the first two coordinates."""
        expect(fit, Classifier, "a classifier")
        model = model_of(fit)
        design = model.design
        if len(design.predictor_columns) < 2:
            raise StatlinError("This plot needs two predictors or more. For one, see sl.plot.probability.")
        if x is None and y is None:
            x, y = design.predictor_columns if len(design.predictor_columns) == 2 else (1, 2)
        if not any(isinstance(x, kind) and isinstance(y, kind) for kind in (str, Integral)) or x == y:
            raise StatlinError(f"x= and y= take two predictors, or two canonical coordinates; got {x!r} and {y!r}.")
        if data is None and isinstance(fit, BayesClassifier):
            data = fit.simulate(100 * len(fit.classes))
        frame, rows, classes = some_rows(model, data)
        if not (isinstance(x, str) and isinstance(y, str)):
            return cls._canonical(fit, x, y, rows.block().full(), classes)
        Scenarios(model).checked({x: 0, y: 0})
        points = np.array([numeric_column(frame, name)[rows.used] for name in (x, y)])
        at = design.layout.index.get_indexer([x, y])
        view = 1.0 * (at[:, None] == np.arange(len(design.centre))) if at.min() >= 0 else None
        return cls((x, y), points, classes, view, design.centre[at])

    @classmethod
    def _canonical(cls, fit: Any, x: Any, y: Any, columns: Array, classes: Array) -> Plane:
        model = model_of(fit)
        if (
            isinstance(fit, BayesClassifier)
            or len(fit.classes) < 3
            or columns.shape[0] < 3
            or not model.design.layout.intercept
        ):
            raise StatlinError("This model has no two canonical coordinates. Name two predictors, as x= and y=.")
        options = {name: value for name, value in model.recipe.options.items() if name in DataOptions.__annotations__}
        lda_fit = fit if isinstance(fit, LdaFit) else lda(model.design.terms.text(), model.training.source, **options)
        scaling = lda_fit.scaling.fillna(0).to_numpy()
        for axis in (x, y):
            check_number("A canonical coordinate", axis, 1, scaling.shape[1], whole=True)
        scaling = scaling[:, [x - 1, y - 1]]
        middle = np.r_[1, lda_fit.priors @ lda_fit.means] - model.design.centre
        view, steps = (np.vstack([np.zeros(2), each]) for each in (scaling, lda_fit.covariance.to_numpy() @ scaling))
        labels = f"Canonical coordinate {x}", f"Canonical coordinate {y}"
        points = view.T @ (columns - middle[:, None])
        return cls(labels, points, classes, view.T, -middle @ view, np.column_stack([middle, steps]))

    def decisions(self, model: Model, limits: Any) -> tuple[Array, Array, Array, Array]:
        """A grid over the limits, with the predicted class and each class's lead over its best rival.

        Both are NaN where a transform fails, or where the training data leave the prediction open.
        """
        u, v = np.meshgrid(*(np.linspace(low, high, GRID) for low, high in limits))

        def decide(centred: Block) -> Array:
            estimates, outcome = model.estimates, model.estimates.outcome
            block = estimates.coordinates.block(centred)
            scores = estimates.scores(block)
            # Log-odds are smooth where probabilities are flat, so a boundary falls exactly between grid points.
            if outcome.has_probabilities:
                ranks = np.log(outcome.probabilities(scores).clip(1e-300))
            else:
                ranks = outcome.decision(scores).clip(-1e6, 1e6)
            decided = np.vstack([estimates.likeliest(block, scores), ranks if len(ranks) > 1 else np.r_[-ranks, ranks]])
            return np.where(model.undetermined(centred), np.nan, decided)

        if self.lift is None:
            setting: Any = dict(zip(self.labels, (u.ravel(), v.ravel())))
            decided = Scenarios(model).rows(setting, lenient=True).each(decide)
        else:
            places = np.array_split(np.array([np.ones(u.size), u.ravel(), v.ravel()]), GRID // 10, axis=1)
            with one_blas_thread:
                decided = np.hstack([decide(Block(self.lift @ each)) for each in places])
        if np.isfinite(decided[0]).sum() <= GRID:
            raise undetermined(model, " and ".join(self.labels))
        top = np.sort(decided[1:], axis=0)[-2:]
        leads = decided[1:] - np.where(decided[1:] == top[1], top[0], top[1])
        return u, v, decided[0].reshape(u.shape), leads.reshape(-1, *u.shape)

    def centres(self, fit: Any) -> Array:
        """A row for each class's mean."""
        return (fit.means.to_numpy() - model_of(fit).design.centre[1:]) @ np.asarray(self.view)[:, 1:].T + self.origin

    def ellipses(self, fit: Any) -> list[Array]:
        """For each Gaussian class, the outline that holds 95% of it."""
        angles = np.linspace(0, 2 * np.pi, 121)
        view = np.asarray(self.view)[:, 1:]
        circle = np.sqrt(-2 * np.log(0.05)) * np.array([np.cos(angles), np.sin(angles)])
        centres = self.centres(fit)
        shapes = [np.linalg.eigh(view @ each.to_numpy() @ view.T) for each in fit.covariances.values()]
        return [at[:, None] + axes * np.sqrt(sizes.clip(0)) @ circle for at, (sizes, axes) in zip(centres, shapes)]

    def limits(self, *more: Array) -> Array:
        """The range of the points and perhaps of more, a little widened."""
        points = np.hstack([self.points, *more])
        low, high = points.min(axis=1), points.max(axis=1)
        margin = 0.06 * np.where(high > low, high - low, 1)
        return np.column_stack([low - margin, high + margin])


def canonical(fit: LdaFit, x: int = 1, y: int = 2, *, data: Any = None, ax: Axes | None = None) -> Axes:
    """The rows in two canonical coordinates, with the class centroids. With only one, it is `projection`.

    Examples
    --------
    >>> ax = sl.plot.canonical(sl.lda("y ~ .", train))
    """
    expect(fit, LdaFit, "a fit from sl.lda")
    if fit.centroids.shape[1] < 2:
        if data is not None or (x, y) != (1, 2):
            raise StatlinError("This model has one canonical coordinate, so x=, y= and data= do not apply.")
        return projection(fit, ax=ax)
    plane = Plane.of(fit, x, y, data)
    ax = canvas(ax, (6.6, 5), xlabel=plane.labels[0], ylabel=plane.labels[1])
    scatter_classes(ax, model_of(fit), plane.points, plane.classes, plane.centres(fit))
    return ax


def regions(
    fit: Classifier,
    x: Axis = None,
    y: Axis = None,
    *,
    data: Any = None,
    contours: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Decision regions under the rows, over two predictors or two canonical coordinates.

    Parameters
    ----------
    fit : classifier
    x, y : str or int, optional
        Two predictors, with the others at their median or reference level; or two canonical coordinates, counted
        from 1, with the others at zero. By default the model's two predictors, or else coordinates 1 and 2.
    data : frame, optional
        Rows to show in place of the training rows.
    contours : bool, optional
        Whether to draw the ellipse that holds 95% of each Gaussian class. By default, for up to six classes.

    Examples
    --------
    >>> ax = sl.plot.regions(sl.qda("chd ~ age + ldl", heart))
    """
    plane = Plane.of(fit, x, y, data)
    gaussian = isinstance(fit, GaussianFit | BayesClassifier) and plane.view is not None
    if contours and not gaussian:
        raise StatlinError("contours= needs a Gaussian classifier, such as sl.lda, with its own columns on the axes.")
    ellipses = plane.ellipses(fit) if gaussian and (len(fit.classes) <= 6 if contours is None else contours) else []
    limits = plane.limits(*ellipses)
    u, v, predicted, leads = plane.decisions(model_of(fit), limits)
    ax = canvas(ax, (6.6, 5), xlabel=plane.labels[0], ylabel=plane.labels[1])
    shades = ListedColormap([colour(k) for k in model_of(fit).design.response.order])
    image: dict[str, Any] = {"origin": "lower", "aspect": "auto", "interpolation": "nearest", "alpha": 0.16}
    ax.imshow(predicted, shades, vmin=-0.5, vmax=shades.N - 0.5, extent=tuple(limits.ravel()), **image)
    _outline(ax, u, v, leads, "0.25", "solid", 0.8)
    scatter_classes(ax, model_of(fit), plane.points, plane.classes, plane.centres(fit) if gaussian else None)
    for k, ellipse in enumerate(ellipses):
        ax.plot(*ellipse, color=colour(k), linewidth=1.2)
    ax.set(xlim=limits[0], ylim=limits[1])
    show_dates(ax, model_of(fit), *plane.labels)
    return ax


def boundaries(
    fits: Classifier | Mapping[Any, Classifier],
    x: Axis = None,
    y: Axis = None,
    *,
    data: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The boundaries of one or several classifiers, over the rows of the first. The parameters are as in `regions`.

    Given axes that already hold a plot, it adds the lines alone.

    Examples
    --------
    >>> ax = sl.plot.boundaries({"LDA": sl.lda("chd ~ age + ldl", heart), "QDA": sl.qda("chd ~ age + ldl", heart)})
    """
    named = by_name(fits)
    first = next(iter(named.values()))
    plane = Plane.of(first, x, y, data)
    for fit in named.values():
        expect(fit, Classifier, "classifiers")
        if plane.lift is not None and not np.array_equal(model_of(fit).design.centre, model_of(first).design.centre):
            raise StatlinError("To share canonical coordinates, the fits need the same rows and predictors.")
    ax = canvas(ax, (6.6, 5), xlabel=plane.labels[0], ylabel=plane.labels[1])
    fresh = not ax.has_data()
    limits = plane.limits() if fresh else np.array([ax.get_xlim(), ax.get_ylim()])
    if fresh:
        scatter_classes(ax, model_of(first), plane.points, plane.classes)
    if (key := ax.get_legend()) is not None:
        ax.add_artist(key).set_clip_on(False)
    entries = []
    for k, (name, fit) in enumerate(named.items()):
        u, v, _, leads = plane.decisions(model_of(fit), limits)
        shade = "0.1" if len(named) <= 3 + fresh else colour(k)
        style = DASHES[(k + (not fresh)) % len(DASHES)]
        _outline(ax, u, v, leads, shade, style, 1.5)
        entries.append((ax.plot([], [], color=shade, linestyle=style)[0], model_of(fit).name if name == "" else name))
    legend(ax, entries, below=True)
    show_dates(ax, model_of(first), *plane.labels)
    ax.set(xlim=limits[0], ylim=limits[1])
    return ax


def _outline(ax: Axes, u: Array, v: Array, leads: Array, shade: str, style: str, width: float) -> None:
    """Draw each border once: around each class, leave out where an earlier class has drawn it."""
    second, best = np.argsort(leads, axis=0)[-2:]
    for k, lead in enumerate(leads[:-1]):
        lead = np.where(np.where(best == k, second, best) < k, np.nan, lead)
        if (lead > 0).any() and (lead < 0).any():
            ax.contour(u, v, lead, [0], colors=shade, linestyles=[style], linewidths=width)  # type: ignore[arg-type]
