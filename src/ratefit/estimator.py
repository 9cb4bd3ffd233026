"""`glm` as scikit-learn estimators, for pipelines and searches."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.data.columns import nan_as_gap
from ratefit.data.frames import Data, as_series, as_table, comes_from
from ratefit.data.table import Table
from ratefit.errors import RatefitError, counted, listed
from ratefit.families.means import Means
from ratefit.formula.syntax import column_node
from ratefit.formula.variables import Base
from ratefit.model.fitting import fit_sample
from ratefit.model.options import Options
from ratefit.model.penalties import ElasticNet
from ratefit.model.sample import Sample, make_sample, model_terms
from ratefit.solver.problem import weighted_sum
from ratefit.solver.solve import solve

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils.validation import check_is_fitted
except ImportError:
    # `from ratefit import *` loads this module, so the error waits until an estimator is made.
    class BaseEstimator:  # type: ignore[no-redef]
        def __new__(cls, *_: Any, **__: Any) -> Self:
            raise ImportError(f'{cls.__name__} needs scikit-learn. Install it with: pip install "ratefit[sklearn]"')

    ClassifierMixin = RegressorMixin = type("Mixin", (), {})

MAX_SPARSE_CELLS = 10**8
_READ_AS_THEY_ARE = ("numpy", "pandas", "polars", "pyarrow", "dask")
_GAPS = "Fill them with an imputer, keep a factor's with addNA(), or drop those rows, so that all models see the same."


class _Glm(BaseEstimator):  # type: ignore[misc]
    formula: str

    def _options(self) -> Options:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def _response(self, y: Any) -> pl.Series:
        return _column(y, "y")

    def fit(self, X: Data, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model to `y`, each row's total over its exposure. `sample_weight` holds prior weights."""
        options, table = self._options(), _table(X, type(self).__name__)
        options.make_family()
        if not isinstance(options.penalty, ElasticNet | None):
            raise RatefitError(f"penalty={options.penalty!r} must be an ElasticNet, such as rf.ElasticNet(0.01).")
        if not isinstance(self.formula, str):
            raise RatefitError(f'formula={self.formula!r} must be text, such as "~ area + age".')
        left, _, right = self.formula.rpartition("~")
        name = left.strip().strip("`")
        if left.strip() not in (name if name.replace(".", "_").isidentifier() else "", f"`{name}`"):
            raise RatefitError(f'The response is y, so {left.strip()} cannot be worked out. Write "~{right}".')
        response = self._response(y)
        name = name or _own_name(table, y) or _unused("y", table)
        sample, options = _sample(right, table, response.alias(name), sample_weight, options)
        self.model_ = fit_sample(sample, options)
        self.n_features_in_ = len(table.names)
        self._names, self._is_named = table.names, _has_names(X)
        return self

    @property
    def feature_names_in_(self) -> Any:
        """The names of the columns of X, if it had any."""
        if not self._is_named:
            raise AttributeError("The estimator was fitted to columns with no names.")
        return np.array(self._names, object)

    def score(self, X: Data, y: Any, sample_weight: Any = None) -> float:
        """D², the share of deviance explained: 1 at best, and 0 for one rate for all these rows."""
        eta, table, model = self._predict(X, "link"), self._new_table(X), self.model_
        options = replace(model.options, base=None, penalty=None, weights=None)
        sample, _ = _sample("1", table, self._response(y).alias(_unused("y", table)), sample_weight, options)
        family, response = model.predictor.family, sample.response
        if np.ptp(response.y) == 0 and (response.offset is None or response.y[0] in family.link.limits):
            raise RatefitError("y is the same in every row scored, so there is no deviance to explain. Use more rows.")
        with np.errstate(all="ignore"):
            means = Means(family, eta if sample.rows is None else eta[sample.rows])
            deviance = 2 * weighted_sum(means.half_deviance(response.y), response.weights)
        return float(1 - deviance / solve(sample.problem(family)).deviance) if means.in_range() else -np.inf

    def _predict(self, X: Data, scale: Any) -> Floats:
        check_is_fitted(self, "model_")
        values = self.model_.predict(self._new_table(X), type=scale)
        if (gaps := np.isnan(values)).any():
            raise RatefitError(f"X has gaps (NaN) in {counted(gaps.sum())}. {_GAPS}")
        return values

    def _new_table(self, X: Data) -> Table:
        """Columns go by name where both sides have names, and otherwise by position."""
        table = _table(X, type(self).__name__)
        if self._is_named and _has_names(X):
            return table
        if len(table.names) != len(self._names):
            raise RatefitError(
                f"X has {len(table.names)} features, but {type(self).__name__} is expecting {len(self._names)} "
                f"features as input: {listed(self._names)}."
            )
        given = dict(zip(self._names, table.names))
        return Table(self._names, table.height, lambda names: (table[given[name]].alias(name) for name in names))


class GLMRegressor(RegressorMixin, _Glm):  # type: ignore[misc]
    """`glm` for scikit-learn. The options are `glm`'s, and `model_` is the fitted model.

    `formula` gives the terms, by default every column. `exposure` names a column of X, so that it follows the rows
    into each fold. The columns of an array are called x0, x1, ...
    """

    def __init__(
        self,
        formula: str = "~ .",
        *,
        family: str = "gaussian",
        link: str | None = None,
        exposure: str | None = None,
        base: Base = None,
        power: float | None = None,
        theta: float | None = None,
        penalty: ElasticNet | None = None,
    ) -> None:
        self.formula, self.family, self.link, self.exposure = formula, family, link, exposure
        self.base, self.power, self.theta, self.penalty = base, power, theta, penalty

    score = _Glm.score

    def _options(self) -> Options:
        family = (self.family, self.link, self.power, self.theta)
        return Options("glm", *family, exposure=self.exposure, base=self.base, penalty=self.penalty)

    def predict(self, X: Data) -> Floats:
        """Each row's mean, over its own exposure."""
        return self._predict(X, "response")


class GLMClassifier(ClassifierMixin, _Glm):  # type: ignore[misc]
    """A binomial `glm` for two classes, of which the later in `classes_` is the event. See `GLMRegressor`."""

    def __init__(
        self,
        formula: str = "~ .",
        *,
        link: str = "logit",
        exposure: str | None = None,
        base: Base = None,
        penalty: ElasticNet | None = None,
    ) -> None:
        self.formula, self.link, self.exposure, self.base, self.penalty = formula, link, exposure, base, penalty

    score = _Glm.score

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _options(self) -> Options:
        return Options("glm", "binomial", self.link, exposure=self.exposure, base=self.base, penalty=self.penalty)

    def _response(self, y: Any) -> pl.Series:
        labels = _labels(y)
        if not (known := np.isin(labels, self.classes_)).all():
            raise RatefitError(f"y has the class {labels[known.argmin()]}, but the fit had {listed(self.classes_)}.")
        return pl.Series(labels == self.classes_[1])

    def fit(self, X: Data, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model to `y`, each row's class, of which there are two. `sample_weight` holds prior weights."""
        classes = np.unique(_labels(y))
        if len(classes) > 2 and classes.dtype.kind == "f" and (classes != classes.round()).any():
            raise RatefitError('y is continuous, not two classes. Use GLMRegressor, for shares with family="binomial".')
        if len(classes) != 2:
            raise RatefitError(
                f"Only binary classification is supported, and y has {len(classes):,} class(es): {listed(classes)}. "
                'For shares, use GLMRegressor(family="binomial").'
            )
        self.classes_ = classes
        return super().fit(X, y, sample_weight)

    def predict_proba(self, X: Data) -> Floats:
        """Each row's chance of each of `classes_`, a column for each."""
        chance = self._predict(X, "response")
        return np.column_stack([1 - chance, chance])

    def predict(self, X: Data) -> Any:
        """The likelier class."""
        places = self.predict_proba(X).argmax(axis=1)
        return self.classes_[places]


def _has_names(X: Data) -> bool:
    if hasattr(X, "iloc"):
        return any(isinstance(name, str) for name in getattr(X, "columns", ()))
    return not (isinstance(X, np.ndarray | list | tuple) or hasattr(X, "toarray") or _is_foreign_array(X))


def _is_foreign_array(values: Any) -> bool:
    """Such as a tensor or xarray's, which only NumPy can read."""
    return hasattr(values, "__array__") and not any(comes_from(values, package) for package in _READ_AS_THEY_ARE)


def _table(X: Data, purpose: str) -> Table:
    if _has_names(X):
        return as_table(X, purpose)
    if hasattr(X, "toarray"):
        if X.shape[0] * X.shape[-1] > MAX_SPARSE_CELLS:
            raise RatefitError(
                f"X is sparse, and over the limit of {MAX_SPARSE_CELLS:,} cells. Pass the factors as they are, with no "
                "one-hot encoder."
            )
        X = X.toarray()
    elif _is_foreign_array(X) or isinstance(X, np.matrix):
        X = np.asarray(X)
    # NumPy would turn the numbers in a list of mixed rows into text.
    array = np.array(X, object) if isinstance(X, list | tuple) else X
    if array.ndim != 2:
        raise RatefitError("X must have rows and columns. Reshape your data: for one column, use X.reshape(-1, 1).")
    if not array.shape[1]:
        raise RatefitError(f"X has 0 feature(s) (shape={array.shape}) while a minimum of 1 is required. Add a column.")
    cells = getattr(array, "iloc", array)
    return as_table({f"x{k}": cells[:, k] for k in range(array.shape[1])})


def _column(values: Any, name: str) -> pl.Series:
    if values is None:
        raise RatefitError("The estimator requires y to be passed, but the target y is None. Call fit(X, y).")
    if _is_foreign_array(values):
        values = np.asarray(values)
    if getattr(values, "shape", ())[1:] == (1,):
        values = np.asarray(values)[:, 0]
    column = as_series(values, name)
    if gaps := nan_as_gap(column).null_count():
        raise RatefitError(f"{name} has gaps (NaN) in {counted(gaps)}. Drop those rows.")
    return column


def _labels(y: Any) -> Any:
    """In y's own type, which a categorical column would lose on its way through polars."""
    _column(y, "y")
    return np.asarray(y).ravel()


def _own_name(table: Table, y: Any) -> str | None:
    """The column of X that y was taken from, which a dot must not offer as a predictor."""
    name = getattr(y, "name", None)
    with suppress(RatefitError):
        if isinstance(name, str) and table[name].equals(as_series(y, name)):
            return name
    return None


def _unused(name: str, table: Table) -> str:
    return _unused(f"{name}_", table) if name in table.names else name


def _sample(right: str, table: Table, y: pl.Series, weights: Any, options: Options) -> tuple[Sample, Options]:
    added = {y.name: y}
    if weights is not None:
        name = _unused("sample_weight", table)
        added[name], options = _column(weights, "sample_weight").alias(name), replace(options, weights=name)
    for name, column in added.items():
        if len(column) != table.height:
            raise RatefitError(f"X has {counted(table.height)}, but {name} has {len(column):,}.")
    whole = Table(
        list(dict.fromkeys([*table.names, *added])),
        table.height,
        lambda names: (added[name] if name in added else table[name] for name in names),
    )
    terms = model_terms(f"{column_node(y.name).text} ~ {right}", whole, options)
    sample = make_sample(terms, whole, options, announce=False)
    if sample.account.with_gaps:
        raise RatefitError(f"X has gaps (NaN) in {sample.account.gaps_text()}. {_GAPS}")
    return sample, options
