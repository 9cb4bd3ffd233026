"""What a report is about, and where its data came from."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field

from ratefit.actuarial.experience import RateTable
from ratefit.actuarial.pricing import RatingPlan
from ratefit.actuarial.reserving.reserves import Reserve
from ratefit.data.frames import Data
from ratefit.data.writing import as_path
from ratefit.errors import RatefitError
from ratefit.model.model import Model


@dataclass(frozen=True, eq=False)
class Tariff:
    """A rating plan and the models that it was made from.

    Attributes:
        frequency: Or the plan's only model, such as a Tweedie model of the losses.
        current: The plan in force, or the column of its premiums per unit of exposure. It gives the dislocation.
        policies: The rows on which the two plans are compared. By default, the first model's data.
        segments: Columns or expressions, for each of which the dislocation is also shown by level.
    """

    plan: RatingPlan
    frequency: Model
    severity: Model | None = None
    _: KW_ONLY
    current: RatingPlan | str | None = None
    policies: Data = None
    segments: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Experience:
    """Claims against a standard table.

    Attributes:
        data: Rows or cells with the columns of `actual` and `expected` claims, as `expected()` returns.
        by: Columns or expressions, for each of which actual against expected is shown by level.
        age: The column of whole ages, or of durations, along which the graduation tests run. None for no tests.
        amount, cluster: As in `actual_vs_expected`.
        model: A regression of this data with the expected claims as its exposure.
        table, table_name: The standard table, which is only described, and what to call it.
    """

    data: Data
    actual: str = "actual"
    expected: str = "expected"
    _: KW_ONLY
    by: Sequence[str] = ()
    age: str | None = None
    amount: str | None = None
    cluster: str | None = None
    model: Model | None = None
    table: RateTable | None = None
    table_name: str | None = None


Subject = Model | Sequence[Model] | Mapping[str, Model] | Tariff | Experience | Reserve


@dataclass(frozen=True)
class InputFile:
    """A file that the study read. The page shows its name and not its folder; `role` says what it holds."""

    path: str | os.PathLike[str]
    sha256: str
    rows: int | None = None
    role: str = ""

    @classmethod
    def of(cls, path: str | os.PathLike[str], *, rows: int | None = None, role: str = "") -> "InputFile":
        """Hash the file as it is now."""
        try:
            with as_path(path).open("rb") as file:
                return cls(path, hashlib.file_digest(file, "sha256").hexdigest(), rows, role)
        except OSError as error:
            raise RatefitError(f"Cannot read {path}: {error.strerror or error}.") from error


@dataclass(frozen=True)
class DataStep:
    """A step from the file to the rows fitted: the `rows`, and the `totals` of columns by name, that remain after it.

    The first step is the file as read. The page works out what each later step took away, for its `reason`.
    """

    reason: str
    rows: int
    totals: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Provenance:
    """What came before the fit. Each model accounts for the rows that it left out itself, so `steps` stop at its data.

    Attributes:
        study_file: The text of the study file.
        cautions: Warnings from reading and preparing the data. They are listed among what needs attention.
    """

    files: Sequence[InputFile] = ()
    steps: Sequence[DataStep] = ()
    study_file: str | None = None
    cautions: Sequence[str] = ()
