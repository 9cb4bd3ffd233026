"""What the user asked for, beside the formula and the data."""

from dataclasses import dataclass
from typing import Literal

from ratefit.errors import RatefitError
from ratefit.families.family import Family, make_family
from ratefit.formula.variables import Base
from ratefit.model.penalties import ElasticNet

Method = Literal["lm", "glm", "rlm", "rq", "given"]


@dataclass(frozen=True)
class Options:
    """`power` and `theta` are None where they are to be estimated. `psi` is for `rlm` and `tau` for `rq`."""

    method: Method
    family: str = "gaussian"
    link: str | None = None
    power: float | None = None
    theta: float | None = None
    exposure: str | None = None
    weights: str | None = None
    repeats: str | None = None
    where: str | None = None
    base: Base = None
    psi: str | None = None
    tau: float | None = None
    penalty: ElasticNet | None = None

    def __post_init__(self) -> None:
        for name in ("exposure", "weights", "repeats"):
            if not isinstance(value := getattr(self, name), str | None):
                raise RatefitError(
                    f"{name}= takes the name of a column, not a value of type {type(value).__name__}. Add the values "
                    "to the data as a column, and give its name."
                )

    def make_family(self) -> Family:
        family = make_family(self.family, self.link, self.power, self.theta)
        if self.exposure is not None and exposure_is_offset(family) and family.link.name not in ("log", "cloglog"):
            ways = (
                'Use link="cloglog", which compounds a chance over time; family="poisson"; or cbind(events, others).'
                if family.is_binomial
                else 'Use link="log"; or fit the rate, as in claims/exposure ~ ..., with the exposure as weights=.'
            )
            raise RatefitError(f"With the {family.link.name} link, exposure= cannot scale a {family.name} mean. {ways}")
        return family

    @property
    def estimates_shape(self) -> bool:
        """Whether theta or the power is estimated."""
        return {"tweedie": self.power, "negative_binomial": self.theta}.get(self.family, 0) is None


def exposure_is_offset(family: Family) -> bool:
    """Counts and chances take log(exposure) as an offset. Amounts are fitted as rates, weighted by exposure."""
    return family.power == 1
