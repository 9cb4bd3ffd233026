"""The fitted model."""

import os
from dataclasses import dataclass
from typing import Any, Literal, NoReturn

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.caching import cached_property
from ratefit.data.frames import Data
from ratefit.data.sources import needs_memory
from ratefit.display import Summary
from ratefit.errors import RatefitError, check_choice, check_count
from ratefit.families.means import Means
from ratefit.model import covariance, prediction, residuals, tables
from ratefit.model.fit import AnyFit, Fit
from ratefit.model.options import Options
from ratefit.model.partitioned_prediction import check_rows_held
from ratefit.model.penalties import Penalised
from ratefit.model.predictor import Predictor
from ratefit.model.sample import Account
from ratefit.model.smearing import original_mean, smearing_points
from ratefit.model.summary import summarise


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A regression model, as `lm`, `glm`, `rlm`, `rq` and `given` return. `predict()` gives its fitted values.

    Whatever works on a model, such as `anova`, is a function. `steps` is the record of a stepwise selection, and
    `penalised` that of any penalties.
    """

    options: Options
    predictor: Predictor
    account: Account
    stored: dict[str, float]  # statistics by name; the others are worked out from the fit when asked for
    cautions: tuple[str, ...] = ()
    any_fit: AnyFit | None = None  # None in a loaded model
    steps: pl.DataFrame | None = None
    saved_smearing: Floats | None = None
    penalised: Penalised | None = None

    def __repr__(self) -> str:
        return f"<ratefit {self.options.method}: {self.formula}; {self.family}, {self.link} link>"

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    @property
    def fit(self) -> Fit | None:
        """If its rows are in memory."""
        return self.any_fit if isinstance(self.any_fit, Fit) else None

    @property
    def fitted(self) -> NoReturn:
        """Where users of R and statsmodels look first."""
        raise AttributeError(
            "A model has no `fitted`. predict() gives the fitted values, and augment() adds them to the data."
        )

    def require_fit_in_memory(self, purpose: str, *, likelihood: bool = False, shrunk: bool = False) -> Fit:
        """As `require_fit`, for a `purpose` that needs all the rows in memory."""
        fit = self.require_fit(purpose, likelihood=likelihood, shrunk=shrunk)
        if not isinstance(fit, Fit):
            raise needs_memory(purpose, fit.sample.source)
        return fit

    def require_fit(self, purpose: str, *, likelihood: bool = False, shrunk: bool = False) -> AnyFit:
        """The fit to the data, for a `purpose` that needs it and, perhaps, needs it to be an `lm` or a `glm`.

        Such a fit must be unpenalised, or if `shrunk`, have no penalty but s() and cred().
        """
        if likelihood and self.penalised is not None and (self.penalised.selects or not shrunk):
            way_out = "Use refit() first." if self.penalised.selects else "Compare AIC, or use ns() and plain factors."
            raise RatefitError(f"{purpose} is not valid for this penalised model. {way_out}")
        if likelihood and self.options.method not in ("lm", "glm"):
            raise RatefitError(f"{purpose} needs a model from lm() or glm(); this one is from {self.options.method}().")
        if self.any_fit is None:
            origin = "stated coefficients" if self.options.method == "given" else "a saved model"
            way_out = "" if self.options.method == "given" else " Refit it with update(data=...)."
            raise RatefitError(f"{purpose} needs the fitted data, which is not part of {origin}.{way_out}")
        return self.any_fit

    @property
    def formula(self) -> str:
        """The formula, expanded to its terms."""
        return self.predictor.coding.terms.text

    @property
    def terms(self) -> list[str]:
        """The terms' labels, in R's order."""
        return self.predictor.coding.terms.labels

    @property
    def family(self) -> str:
        """The family's name."""
        return self.predictor.family.name

    @property
    def link(self) -> str:
        """The link's name."""
        return self.predictor.family.link.name

    @property
    def theta(self) -> float | None:
        """The negative binomial's variance is μ + μ²/theta."""
        return self.predictor.family.theta if self.family == "negative_binomial" else None

    @property
    def power(self) -> float | None:
        """The Tweedie variance is dispersion · μ^power."""
        return self.predictor.family.power if self.family == "tweedie" else None

    @property
    def coef(self) -> dict[str, float]:
        """Coefficients by name; NaN where aliased, and infinite where there is no finite estimate."""
        return dict(zip(self.predictor.coding.names, self.predictor.estimates.tolist()))

    @property
    def se(self) -> dict[str, float]:
        """Standard errors by coefficient name; NaN where there is no finite estimate."""
        return dict(zip(self.predictor.coding.names, self._errors.tolist()))

    @cached_property
    def _errors(self) -> Floats:
        predictor = self.predictor
        variances = np.nan if predictor.covariance is None else predictor.covariance.variances()
        return np.sqrt(np.where(np.isfinite(predictor.estimates), variances, np.nan))

    @cached_property
    def smearing(self) -> Floats | None:
        """The residuals, condensed for `predict(type="original")`."""
        if self.any_fit and tables.is_least_squares(self):
            return smearing_points(self.any_fit)
        return self.saved_smearing

    @cached_property
    def _residual_quartiles(self) -> Floats | None:
        if self.options.method not in ("lm", "rlm") or self.any_fit is None:
            return None
        return residuals.quartiles(self.any_fit)

    def _settle(self) -> None:
        """Work out all that its summary and its file need, since partitions may be gone when those are wanted."""
        _ = self.null_deviance, self.loglik, self.smearing, self._residual_quartiles

    def statistic(self, name: str) -> float:
        if name not in self.stored and self.any_fit is not None and self.options.method in ("lm", "glm"):
            return float(getattr(self.any_fit, name))
        return self.stored.get(name, np.nan)

    @property
    def deviance(self) -> float:
        """The residual deviance: for least squares, the residual sum of squares."""
        return self.statistic("deviance")

    @property
    def null_deviance(self) -> float:
        """The deviance of a fit of only the intercept, if the model has one, and the offsets."""
        return self.statistic("null_deviance")

    @property
    def dispersion(self) -> float:
        """Pearson's statistic over `df_residual`; 1 for the binomial, Poisson and negative binomial families."""
        return self.statistic("dispersion")

    @property
    def loglik(self) -> float:
        """The log-likelihood; NaN for the quasi families."""
        return self.statistic("loglik")

    @property
    def nobs(self) -> int:
        """The number of rows fitted, counting repeats."""
        return int(self.stored.get("nobs", 0))

    @property
    def rank(self) -> int:
        """The number of coefficients that are not aliased."""
        return int(self.stored.get("rank", 0))

    @property
    def edf(self) -> float:
        """The effective number of coefficients: the `rank`, less what any penalties take off."""
        return self.stored.get("edf", self.rank)

    @property
    def df_residual(self) -> float:
        """The residual degrees of freedom, `nobs` less `edf`: a whole number unless the model is penalised."""
        return self.nobs - self.edf

    @property
    def df_test(self) -> float:
        """The degrees of freedom of the coefficients' t statistics: infinite where the dispersion is fixed."""
        return self.df_residual if self.predictor.family.estimates_dispersion else np.inf

    @property
    def parameters(self) -> float:
        """The coefficients, and the dispersion, theta or power where estimated."""
        return self.edf + self.predictor.family.estimates_dispersion + self.options.estimates_shape

    @property
    def aic(self) -> float:
        """-2 · `loglik` + 2 · `parameters`."""
        return -2 * self.loglik + 2 * self.parameters

    @property
    def bic(self) -> float:
        """-2 · `loglik` + log(`nobs`) · `parameters`."""
        return float(-2 * self.loglik + np.log(max(self.nobs, 1)) * self.parameters)

    @property
    def r_squared(self) -> float:
        """For least squares, the share of the variation that the terms explain."""
        return tables.least_squares(self)["r_squared"]

    @property
    def adj_r_squared(self) -> float:
        """For least squares, one less the residual mean square over the total mean square."""
        return tables.least_squares(self)["adj_r_squared"]

    @property
    def sigma(self) -> float:
        """The residual standard error; for `rlm`, the robust scale."""
        return self.stored["sigma"] if "sigma" in self.stored else tables.least_squares(self)["sigma"]

    @property
    def f_statistic(self) -> float:
        """For least squares, F for the hypothesis that no term has an effect."""
        return tables.least_squares(self)["f_statistic"]

    def summary(self) -> Summary:
        """R-like text, which shows as HTML in a notebook."""
        return summarise(self)

    def tidy(
        self,
        *,
        intervals: bool = False,
        level: float = 0.95,
        exponentiate: bool = False,
        vcov: str = "model",
        cluster: str | None = None,
    ) -> pl.DataFrame:
        """A row for each coefficient, on request with Wald `intervals` and with errors from `self.vcov`.

        `exponentiate` gives relativities or odds ratios. The standard error and statistic stay on the link scale.
        """
        robust = vcov != "model" or cluster is not None
        errors = np.sqrt(np.maximum(self.vcov(vcov, cluster=cluster).diagonal(), 0)) if robust else self._errors
        return tables.tidy(self, errors, level if intervals or level != 0.95 else None, exponentiate)

    def glance(self) -> pl.DataFrame:
        """The statistics of the whole model, such as its deviance and AIC, as one row."""
        return pl.DataFrame([tables.glance(self)])

    def augment(self) -> pl.DataFrame:
        """The data with `fitted`, `residual` and, for a GLM, `deviance_residual`."""
        return tables.augment(self)

    def predict(self, new: Data = None, *, type: Literal["response", "link", "original"] = "response") -> Floats:
        """The mean of each row's response, over its own exposure; NaN for a row with a gap or left out of the fit.

        "link" gives the linear predictor, and "original" the mean of y in a model of log(y) or boxcox(y, power).
        """
        check_choice("type", type, ("response", "link", "original"))
        if type == "original":
            return original_mean(self.predictor.coding.terms.response, self.smearing, self.predict(new))
        return prediction.predict(self, new, type)

    def predict_interval(
        self, new: Data = None, kind: Literal["confidence", "prediction"] = "confidence", *, level: float = 0.95
    ) -> pl.DataFrame:
        """`fit`, its `std_error`, and the `lower` and `upper` limits for the mean or for a new response."""
        check_choice("kind", kind, ("confidence", "prediction"))
        return prediction.interval(self, new, kind, level)

    def contributions(self, new: Data = None) -> pl.DataFrame:
        """Each term's part of the linear predictor, with the intercept and any `offset`. Rows add up to it."""
        return prediction.contributions(self, new)

    def model_matrix(self, new: Data = None) -> pl.DataFrame:
        """The coded columns, one for each coefficient."""
        return prediction.model_matrix(self, new)

    def residuals(self, type: residuals.Kind = "deviance", *, seed: int = 1) -> Floats:
        """Each row's residual, of the `type` "deviance", "response", "pearson", "working" or "quantile".

        `seed` is for quantile residuals, which are randomised where the response has jumps.
        """
        check_choice("type", type, residuals.KINDS)
        check_count("seed", seed, 0)
        check_rows_held(self, "residuals()")
        fit = self.require_fit_in_memory(
            f"A {type} residual" if type == "quantile" else "residuals()",
            likelihood=type == "quantile" and not self.penalised,
        )
        sample = fit.sample
        if type == "quantile":
            chances = np.random.default_rng(seed).random(sample.size)
            return sample.spread(residuals.quantile_residuals(fit, self.dispersion, chances))
        result = sample.spread(residuals.fitted_residuals(fit, type))
        if sample.idle is not None:
            means = Means(fit.family, prediction.idle_eta(self.predictor, sample.idle))
            result[sample.idle.rows] = residuals.residuals(type, means, sample.idle.response)
        if sample.unexposed is not None and type in ("response", "deviance", "pearson"):
            result[sample.unexposed] = 0
        return result

    def vcov(self, kind: str = "model", *, cluster: str | None = None) -> Floats:
        """The coefficients' covariance, NaN where aliased: the model's own, or "HC0" to "HC3".

        With `cluster` it is as R's `vcovCL`: HC1 for `lm` and HC0 for `glm`, unless `kind` says which.
        """
        return covariance.vcov(self, kind, cluster)

    def update(self, formula: str = ". ~ .", *, data: Data = None) -> "Model":
        """A new model with the same options. A dot stands for what that side of the formula was."""
        from ratefit.model.fitting import update

        return update(self, formula, data)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write versioned JSON that holds no row of data and no code."""
        from ratefit.model.saving import save

        save(self, path)


def check_model(value: Any, purpose: str) -> None:
    if not isinstance(value, Model):
        raise RatefitError(f"{purpose} takes a fitted model, as lm() and glm() return, not a {type(value).__name__}.")
