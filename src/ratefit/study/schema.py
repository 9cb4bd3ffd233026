"""Version 1 of the study file. Later releases may add keys, but must go on reading these."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from ratefit.errors import RatefitError, listed
from ratefit.study.sections import (
    Claims,
    Comparison,
    Expectation,
    Exposure,
    FileName,
    ModelSpec,
    Plan,
    Section,
    Source,
    Split,
    StandardTable,
    Text,
    Triangle,
    Whole,
)

VERSION = 1
MOST_MODELS = 20
# The names of a run's other JSON files, and of devices on Windows.
_TAKEN = r"plan|con|prn|aux|nul|com\d|lpt\d"


def _model_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w-]{0,39}", name) or re.fullmatch(_TAKEN, name, re.IGNORECASE):
        raise RatefitError(f"{name!r} cannot name a model's file. Use another, of up to 40 letters, digits, _ and -.")
    return name


Models = dict[Annotated[str, AfterValidator(_model_name)], ModelSpec]


class Study(Section):
    version: Literal[1]
    kind: str
    title: str | None = None
    purpose: str | None = None
    limitations: str | None = None
    output: FileName | None = None
    scheduler: Annotated[str, Field(min_length=1, max_length=1000)] | None = None
    seed: Whole = 1
    show_rows: bool = False
    data: Source


class RegressionStudy(Study):
    claims: Claims | None = None
    split: Split | None = None
    consistency: Text | None = None
    models: Annotated[Models, Field(min_length=1, max_length=MOST_MODELS)]

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if len({name.casefold() for name in self.models}) < len(self.models):
            raise RatefitError(f"Two models' names differ only in case, among {listed(self.models)}. Rename one.")
        return self


class TariffStudy(RegressionStudy):
    plan: Plan = Plan()

    @model_validator(mode="after")
    def _check_models(self) -> Self:
        if len(self.models) > 1 and set(self.models) != {"frequency", "severity"}:
            raise RatefitError(
                f"A tariff has [models.frequency] and [models.severity], or one model; not {listed(self.models)}."
            )
        for name, model in self.models.items():
            if model.options(1).make_family().link.name != "log":
                raise RatefitError(f'A tariff multiplies, so [models.{name}] needs a family with link = "log".')
        return self


class ExperienceStudy(Study):
    exposure: Exposure | None = None
    table: StandardTable | None = None
    expected: Expectation = Expectation()
    experience: Comparison = Comparison()
    consistency: Text | None = None
    models: Annotated[Models, Field(max_length=1)] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_table(self) -> Self:
        if self.table is None and self.expected.given():
            raise RatefitError("[expected] says how to apply a standard table. Add a [table].")
        if self.consistency and not self.models:
            raise RatefitError("consistency compares a model's effects between periods. Add a model.")
        for name, model in self.models.items():
            if model.exposure != self.experience.expected:
                wanted = f'family = "poisson" and exposure = "{self.experience.expected}"'
                raise RatefitError(f"[models.{name}] must be a multiple of the expected claims. Give it {wanted}.")
        return self


class ReserveStudy(Study):
    reserve: Triangle


KINDS: dict[str, type[Study]] = {
    "regression": RegressionStudy,
    "tariff": TariffStudy,
    "experience": ExperienceStudy,
    "reserve": ReserveStudy,
}
