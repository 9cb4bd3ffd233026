"""The sections of a study file, such as [data] and [plan], with their keys. `schema.py` says which a study has."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, create_model, model_validator

from ratefit.data.reading import ReadOptions
from ratefit.errors import RatefitError
from ratefit.formula.parser import parse_formula
from ratefit.model.options import Options
from ratefit.model.penalties import ElasticNet

MOST_ITEMS = 500
MOST_EXAMPLE_ROWS = 2_000_000


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _formula(text: str) -> str:
    if parse_formula(text)[0] is None:
        raise RatefitError('It needs a response before the ~, as in "claims ~ area".')
    return text


def _path(text: str) -> str:
    if not text.isprintable():
        raise RatefitError(f"{text!r} is not a file's name. Write folders with /, since \\ starts an escape.")
    return text


Text = Annotated[str, Field(min_length=1)]
Texts = Annotated[list[Text], Field(max_length=MOST_ITEMS), BeforeValidator(_as_list)]
FileName = Annotated[str, Field(min_length=1, max_length=1000), AfterValidator(_path)]
Whole = Annotated[int, Field(ge=0, lt=2**32)]
Share = Annotated[float, Field(gt=0, lt=1)]
Level = str | bool | Annotated[int, Field(gt=-(2**63), lt=2**63)] | float | datetime.date
AgeBasis = Literal["last", "nearest", "next", "exact"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False, defer_build=True)

    def given(self, *others: str) -> dict[str, Any]:
        """The keys that the file sets, less `others`, so that the function which takes them keeps its defaults."""
        return {name: value for name, value in self if name in self.model_fields_set and name not in others}


# The reader's types as TOML has them. Those that are not here stay as they are.
_IN_TOML: dict[Any, Any] = {
    int | None: Whole | None,
    str | int | None: str | Whole | None,
    Sequence[int]: list[Whole],
    Sequence[str]: Texts,
    Mapping[int, str]: dict[Annotated[str, Field(pattern="^[0-9]{1,6}$")], str],
    Mapping[str, str]: dict[str, str],
}
_READER_KEYS: dict[str, Any] = {
    each.name: (_IN_TOML.get(each.type, each.type), getattr(ReadOptions(), each.name)) for each in fields(ReadOptions)
}


class Reading(create_model("ReaderKeys", __base__=Section, **_READER_KEYS)):  # type: ignore[misc]
    """A key for each of the reader's options."""

    def options(self) -> ReadOptions:
        return ReadOptions(**self.given("names"), names={int(place): name for place, name in self.names.items()})

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.options()
        return self


class Source(Section):
    file: FileName | None = None
    example: Literal["motor", "disability", "galton"] | None = None
    rows: Annotated[int, Field(ge=1, le=MOST_EXAMPLE_ROWS)] | None = None
    read: Reading = Reading()
    where: Texts = []
    derive: Annotated[dict[Text, Text], Field(max_length=MOST_ITEMS)] = {}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.file is None) == (self.example is None):
            raise RatefitError('Give either a file, as in file = "policies.csv", or example = "motor".')
        if self.rows is not None and self.example in (None, "galton"):
            raise RatefitError("rows is for simulated examples. Choose a file's rows with where.")
        if self.example and self.read.given():
            raise RatefitError("An example is not read from a file. Leave out [data.read].")
        return self


class Claims(Section):
    file: FileName
    read: Reading = Reading()
    where: Texts = []
    on: Texts
    amount: Text
    count: Text | None = None
    cap: Annotated[float, Field(gt=0)] | None = None
    prefix: str = ""


class Split(Section):
    train: Share | None = None
    stratify: Texts = []
    group: Texts = []
    time: Text | None = None
    test_from: int | float | datetime.date | None = None


class Selection(Section):
    criterion: Literal["aic", "bic", "p_value"] = "aic"
    direction: Literal["both", "forward", "backward"] = "both"
    enter: Share | None = None
    remove: Share | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.criterion != "p_value" and (self.enter or self.remove):
            raise RatefitError('enter and remove belong to criterion = "p_value".')
        return self


class Penalty(Section):
    strength: Annotated[float, Field(gt=0)] | None = None
    l1_ratio: Annotated[float, Field(ge=0, le=1)] = 1.0
    standardize: bool = True
    whole_terms: bool = False
    rule: Literal["one_se", "min"] = "one_se"
    folds: Annotated[int, Field(ge=2, le=100)] = 10
    group: Text | None = None


class ModelSpec(Section):
    formula: Annotated[str, AfterValidator(_formula)]
    family: Text | None = None
    link: Text | None = None
    exposure: Text | None = None
    weights: Text | None = None
    repeats: Text | None = None
    where: Text | None = None
    base: Literal["largest"] | dict[str, Level] | None = None
    power: float | None = None
    theta: float | None = None
    candidates: Texts = []
    selection: Selection = Selection()
    penalty: Penalty | None = None
    refit: bool = False

    def options(self, seed: int) -> Options:
        penalty = None if self.penalty is None else ElasticNet(**self.penalty.given(), seed=seed)
        chosen = self.given("formula", "candidates", "selection", "penalty", "refit")
        return Options("glm" if self.family else "lm", **chosen, penalty=penalty)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.family is None and (found := self.given().keys() & {"link", "exposure", "power", "theta", "penalty"}):
            raise RatefitError(f'{min(found)} needs a family, such as family = "poisson" or "gaussian".')
        if self.selection.given() and not self.candidates:
            raise RatefitError('There is nothing to select from. List terms, as in candidates = ["area", "fuel"].')
        if self.candidates and self.penalty:
            raise RatefitError("A penalty does its own selecting. Move the candidates into the formula.")
        self.options(1).make_family()
        return self


class Plan(Section):
    base: dict[str, Level] = {}
    hold: dict[str, Level] = {}
    selected: dict[str, dict[str, float | dict[str, float]]] = {}
    balance: bool = False
    excess: Text | float | None = None
    trend: Annotated[float, Field(gt=-1, lt=1)] | None = None
    trend_years: Annotated[float, Field(ge=-100, le=100)] | None = None
    exposure: Texts = []
    current: Text | None = None
    current_plan: FileName | None = None
    segments: Texts = []
    sql_table: Text = "policies"
    sql_dialect: Literal["duckdb", "postgres", "tsql", "snowflake", "spark"] = "duckdb"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.trend is None) != (self.trend_years is None):
            raise RatefitError("trend and trend_years go together, as in trend = 0.04 and trend_years = 2.")
        if self.current and self.current_plan:
            raise RatefitError("Give either current, a column of premiums, or current_plan, a saved plan.")
        if self.segments and not (self.current or self.current_plan):
            raise RatefitError("segments divide the change from today's premiums. Give current or current_plan.")
        return self


class Exposure(Section):
    policy: Text | None = None
    status: Text
    target: Level | list[Level]
    period: Texts
    kind: Literal["central", "initial"]
    issue: Text | None = None
    entry: Text | None = None
    exit: Text | None = None
    exit_day: Literal["included", "excluded"] | None = None
    study: Annotated[list[datetime.date | str], Field(min_length=2, max_length=2)] | None = None
    duration: Text | None = None
    unit: Literal["years", "quarters", "months", "days"] | None = None
    birth: Text | None = None
    entry_age: Text | None = None
    age_basis: AgeBasis | None = None
    where: Texts = []


class StandardTable(Section):
    file: FileName
    name: Text | None = None
    read: Reading = Reading()
    age_basis: AgeBasis | None = None
    keys: Texts = []
    qx: Text | list[Text] | dict[str, Text] | None = None
    lx: Text | list[Text] | dict[str, Text] | None = None
    age: Text | None = None
    issue_age: Text | None = None
    policy_year: Text | None = None
    ultimate: Text | None = None
    per: Annotated[float, Field(gt=0)] = 1
    where: Text | None = None
    sheet: Text | Whole | dict[str, Text | Whole] | None = None
    part: Whole | None = None


class Expectation(Section):
    exposure: Text | None = None
    kind: Literal["central", "initial", "initial_quarterly", "initial_monthly"] | None = None
    age: Text | None = None
    age_basis: AgeBasis | None = None
    policy_year: Text = "policy_year"
    keys: dict[str, Text] = {}
    improvement: float | FileName | None = None
    base_year: Whole | None = None
    year: Text | float = "calendar_year"


class Comparison(Section):
    actual: Text = "actual"
    expected: Text = "expected"
    by: Texts = []
    age: Text | None = None
    amount: Text | None = None
    cluster: Text | None = None


class Triangle(Section):
    origin: Text
    development: Text | list[Text] | None = None
    value: Text | None = None
    cumulative: bool
    tail: Annotated[float, Field(ge=1, le=1000)] = 1.0
