"""What every fit can do, and the way back from a model file."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import pandas as pd

from statlin.core.model import Model, is_lenient
from statlin.data.frames import Frame
from statlin.errors import StatlinError
from statlin.evaluation.scored import Evaluations
from statlin.evaluation.scoring import evaluate, evaluate_groups, rule_for
from statlin.export.equation import Equation, equation
from statlin.export.points import Points, points
from statlin.formula.syntax import clean_name, names_in
from statlin.formula.terms import revise
from statlin.inference.predictions import augment_without_interval
from statlin.inference.scenarios import Scenarios
from statlin.reports import Report, Reportable
from statlin.storage import file
lazy from statlin.export.sql import to_sql


class Fit(Reportable):
    """A finished fit.

    Attributes
    ----------
    formula : str
        The formula as it was given.
    nobs, n_dropped : int
        The rows that were used, and those dropped for missing values. Both follow ``freq``.
    aliased : Index
        The redundant columns.

    Examples
    --------
    >>> isinstance(sl.lda("chd ~ age", heart), sl.results.Fit)
    True
    """

    _wrapped: Any
    _stored_report: Report | None
    _model_class: ClassVar[type[Model]] = Model

    def __init__(self, model: Model, stored_report: Report | None = None) -> None:
        vars(self).update(_wrapped=model, _stored_report=stored_report)

    @property
    def _model(self) -> Any:
        """The model. Every public call comes this way, so the training rows are checked when they are next read."""
        self._wrapped.request_data_check()
        return self._wrapped

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"A fit cannot be changed, so {name!r} cannot be set. Use update() to refit.")

    @property
    def formula(self) -> str:
        return self._model.recipe.formula

    @property
    def nobs(self) -> float:
        return self._model.summary.nobs

    @property
    def n_dropped(self) -> float:
        return self._model.summary.dropped

    @property
    def aliased(self) -> pd.Index:
        return self._model.aliased

    def update(self, formula: str | None = None, *, data: Any = None, **options: Any) -> Self:
        """Refit with another formula, other data or other options.

        Parameters
        ----------
        formula : str, optional
            A `.` stands for the same side of the present formula.
        data : frame, optional
            By default the data as they were when this fit was made.
        **options
            Any keyword of the fitter.

        Examples
        --------
        >>> list(sl.logit("chd ~ age + sbp", heart).update(". ~ . - sbp + ldl").coef.index)
        ['(Intercept)', 'age', 'ldl']
        """
        model = self._model
        recipe = model.recipe
        if formula is not None:
            terms = revise(model.design.terms, formula)
            for name in (name for node in terms.removed for name in names_in(node)):
                if data is None and name not in self.formula:  # a misspelt name is an error even where it is removed
                    model.training_data.position(name, any_case=False)
            recipe = recipe.with_formula(terms)
        elif data is not None:  # no search chose the terms on these rows
            recipe = replace(recipe, selection=None)
        if data is None:
            data = model.optional_training or model.training_data
        refit = recipe.changed(**options).fit(data)
        if recipe.selection:
            refit._model.choice = model.choice
        return refit

    def evaluate(
        self,
        new: Any = None,
        *,
        threshold: float | None = None,
        costs: Any = None,
        by: str | None = None,
        unseen: str = "raise",
    ) -> Any:
        """Compare predictions with the outcomes, on the training rows or on new ones.

        Parameters
        ----------
        new : frame, optional
            Rows with the response. Their counts, weights and clusters are used if they have those columns.
        threshold, costs : optional
            For a classifier, as in ``predict``.
        by : str, optional
            A column of groups or periods, each of which is evaluated apart.
        unseen : {"raise", "nan"}
            With "nan", rows with a level that the fit has not seen are counted and left out.

        Returns
        -------
        Evaluation, or with ``by`` Evaluations

        Examples
        --------
        >>> sl.qda("y ~ .", train).evaluate(test).errors
        244
        """
        model, lenient = self._model, is_lenient(unseen)
        rule = rule_for(model, threshold, costs)
        if by is None:
            return evaluate(model, new, rule, lenient=lenient)
        if not isinstance(by, str):
            raise StatlinError(f"by= takes the name of one column; got a {type(by).__name__}.")
        kind = "training" if new is None else "test"
        return Evaluations(evaluate_groups(model, new, kind, rule, by=clean_name(by), lenient=lenient))

    def augment(self, new: Any = None, *, unseen: str = "raise") -> pd.DataFrame:
        """The data with the ``fitted`` mean or probability of the event; without probabilities, with its ``score``.

        New rows also get ``outside``, which is True if a predictor is beyond its training range or has a new level.
        With more than two classes each has a column, as in ``fitted[a]``. A regression adds intervals.

        Examples
        --------
        >>> sl.lda("chd ~ age", heart).augment({"age": [50, 600]}).round(2)
           age  fitted  outside
        0   50    0.43    False
        1  600    1.00     True
        """
        return augment_without_interval(self._model, new, unseen)

    def model_matrix(self, new: Any = None, *, unseen: str = "raise") -> pd.DataFrame:
        """The design's columns for new rows or the training rows; NaN where a value is missing.

        Examples
        --------
        >>> sl.logit("chd ~ age * famhist", heart).model_matrix().head(2)
           (Intercept)   age  famhist[Present]  age:famhist[Present]
        0          1.0  52.0               1.0                  52.0
        1          1.0  63.0               0.0                   0.0
        """
        model, design = self._model, self._model.design

        def on_frame(frame: Frame) -> pd.DataFrame:
            rows = model.training_rows(frame) if new is None else design.rows(frame, is_lenient(unseen))
            columns = rows.matrix()
            return pd.DataFrame(columns.T, frame.index.view(), design.layout.index.view(), copy=False)

        return model.source(new).per_row(on_frame)

    def equation(self, digits: int = 7) -> Equation:
        """The model written out in full, knots included, as a report and as R code.

        Parameters
        ----------
        digits : int
            The significant digits of a coefficient. Those that cancel each other get more.

        Examples
        --------
        >>> print(sl.logit("chd ~ log(ldl) + famhist", heart).equation(digits=3).code)
        eta = -3.11 + 1.33 * log(ldl) + 1.04 * (famhist == "Present")
        probability = plogis(eta)
        """
        return equation(self._model, digits)

    def points(self, at: Mapping[str, Any] | None = None, *, labels: Mapping[str, str] | None = None) -> Points:
        """The model as points to add up by hand, for a model with one linear predictor. `plot.nomogram` draws them.

        Parameters
        ----------
        at : mapping, optional
            For some numeric predictors, the values to show. By default, round ones over the training range.
        labels : mapping, optional
            Other words for the variables and levels.

        Examples
        --------
        >>> sl.logit("chd ~ age", heart).points({"age": [20, 40, 60]}).table["points"].round().tolist()
        [0.0, 50.0, 100.0]
        """
        return points(self._model, at, labels)

    def to_sql(self, dialect: str = "duckdb") -> Any:
        """One SQL expression for the event's probability, the mean or the score. It needs the extra ``sql``.

        Beyond two classes, it is a dict with one for each. A row with a missing value or an unseen level gets NULL.

        Parameters
        ----------
        dialect : str
            One of sqlglot's, such as "duckdb", "sqlite", "postgres", "mysql", "bigquery", "snowflake" or "spark".

        Examples
        --------
        >>> sl.ols("sbp ~ age", heart).to_sql("postgres")
        'CASE WHEN "age" BETWEEN -1e+100 AND 1e+100 THEN (114.97... + 0.545... * CAST("age" AS DOUBLE PRECISION)) END'
        """
        return to_sql(self._model, dialect)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one JSON file, for `load`.

        The file holds no rows. It does hold each factor's levels, and each number's knots, range and quantiles.

        Examples
        --------
        >>> sl.logit("chd ~ age", heart).save(folder / "heart.json")
        """
        file.write(self, path)

    def _report(self) -> Report:
        return self._new_report() if self._stored_report is None else self._stored_report

    def _new_report(self) -> Report:
        raise NotImplementedError

    def __record__(self) -> dict[str, Any]:
        model = self._model
        return {
            "name": model.name,
            "call": model.recipe,
            "design": model.design,
            "data": model.summary,
            "variables": Scenarios(model).all_descriptions(),
            "estimates": model.estimates,
            "choice": model.choice,
            "report": self._report(),
        }

    @classmethod
    def __from_record__(cls, fields: Mapping[str, Any], env: Mapping[str, Any]) -> Self:
        design, recipe = fields["design"], fields["call"]
        if names := {**design.reader.env, **env}:
            recipe = replace(recipe, options={**recipe.options, "env": names})
        model = cls._model_class(
            name=fields["name"],
            design=design,
            summary=fields["data"],
            estimates=fields["estimates"],
            descriptions=fields["variables"],
            choice=fields["choice"],
            recipe=recipe,
        )
        return cls(model, fields["report"])


def load(path: str | os.PathLike[str], env: Mapping[str, Any] | None = None) -> Any:
    """Read a model that ``fit.save`` wrote. No code in the file is run.

    The model prints, predicts, evaluates new rows and gives Wald inference as the fit did. What needs the training
    rows, such as residuals, is an error until ``update(data=...)`` has refitted it.

    Parameters
    ----------
    path : str or path
    env : mapping, optional
        The functions of your own that the formula uses.

    Examples
    --------
    >>> sl.logit("chd ~ age", heart).save(folder / "heart.json")
    >>> sl.load(folder / "heart.json").predict_proba({"age": [60]}).round(2)
          0     1
    0  0.42  0.58
    """
    if env is not None and not isinstance(env, Mapping):
        raise StatlinError(f"env= takes a mapping from names to functions; got a {type(env).__name__}.")
    fit = file.read(path, env or {})
    if not isinstance(fit, Fit):
        raise StatlinError(f"{str(path)!r} is damaged: it holds no model.")
    return fit
