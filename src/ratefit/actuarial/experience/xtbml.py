"""The Society of Actuaries' XTbML files. A file has one or more parts, each of values on one or two axes."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import polars as pl

from ratefit.actuarial.experience.clocks import FIRST_YEAR
from ratefit.data.reading.source import file_bytes
from ratefit.errors import RatefitError, check_count, listed, warn

MOST_BYTES = 50 * 2**20
IMPROVEMENT = "Projection Scale"
_NOT_PROBABILITIES = (IMPROVEMENT, "Selection Factors", "Claim Cost")
_BASIS = re.compile(r"\bage\W+(last|nearest|next|exact)\b|\bA([LN])B\b", re.IGNORECASE)
_AXES = {"Attained Age": "Age", "Duation": "Duration"}  # the second is misspelt in published files


@dataclass(frozen=True)
class Part:
    """`cells` has a column for each of the `axes`, and `value`."""

    description: str
    axes: tuple[str, ...]
    cells: pl.DataFrame


@dataclass(frozen=True)
class Xtbml:
    content: str
    description: str
    parts: list[Part]

    @property
    def age_basis(self) -> str | None:
        """If the descriptions state one, and only one."""
        text = " ".join([self.description, *(part.description for part in self.parts)])
        stated = {
            word.casefold() or {"l": "last", "n": "nearest"}[letter.lower()] for word, letter in _BASIS.findall(text)
        }
        return stated.pop() if len(stated) == 1 else None

    def rate_cells(self) -> pl.DataFrame:
        """Attained `age`, `policy_year` and `value`; and `table_year` in a generational table."""
        if self.content.startswith(_NOT_PROBABILITIES):
            way_out = " Read it with rf.read_improvement." * (self.content == IMPROVEMENT)
            raise RatefitError(f"It holds a {self.content.lower()} table, not probabilities.{way_out}")
        *select, last = self.parts
        if select and not (all(part.axes == ("Age", "Duration") for part in select) and _is_ultimate(last)):
            raise self.several_parts()
        cells = [_rate_cells(part) for part in self.parts]
        if len(select) == 1 and _ultimate_by_issue_age(select[0], cells[0], cells[1]):
            period = cells[0]["policy_year"].max()
            cells[1] = cells[1].with_columns(pl.col("age") + period)
            warn(
                f"{self.description.partition('. ')[0]}: its ultimate rates are listed by issue age, "
                f"so each was taken to be for the age {period!r} years later."
            )
        return pl.concat(cells).with_row_index("row", 1)

    def improvement_cells(self) -> pl.DataFrame:
        """`age`, `year` and `value`."""
        if self.content != IMPROVEMENT:
            raise RatefitError(f"It holds {self.content.lower()}, not a projection scale. Read it with rf.read_table.")
        if len(self.parts) > 1:
            raise self.several_parts()
        part = self.parts[0]
        if set(part.axes) - {"Year"} != {"Age"}:
            raise RatefitError(f"It is by {' and '.join(part.axes)}. A scale must be by age, or by age and year.")
        if "Year" in part.axes and (part.cells["Year"] < FIRST_YEAR).any():
            raise RatefitError("Its years are not calendar years. Save it as CSV with the years that they stand for.")
        year = pl.col("Year") if "Year" in part.axes else pl.lit(None, pl.Int64)
        return part.cells.select("value", age="Age", year=year).with_row_index("row", 1)

    def several_parts(self) -> RatefitError:
        parts = listed((f"{number} ({part.description})" for number, part in enumerate(self.parts, 1)), 6)
        return RatefitError(f"It holds several tables. Choose one with part=: {parts}.")


def is_xml(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            start = file.read(200)
    except OSError:
        return False  # the reader of tables says why
    return start.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").replace(b"\0", b"").startswith((b"<?xml", b"<XT"))


def read_xtbml(path: Path, part: int | None) -> Xtbml:
    if path.stat().st_size > MOST_BYTES:
        raise RatefitError(f"It is larger than {MOST_BYTES // 2**20} MB, which is the limit for XTbML.")
    data = file_bytes(path)
    if b"<!DOCTYPE" in data.replace(b"\0", b""):
        raise RatefitError("It has a DOCTYPE, which XTbML does not use. Remove it.")
    try:
        root = ElementTree.fromstring(data)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise RatefitError(f"It is not well-formed XML ({error}). Get a new copy.") from error
    tables = root.findall("{*}Table")
    if root.tag.rpartition("}")[2] != "XTbML" or not tables:
        raise RatefitError("It is XML, but not an XTbML table. Save the rates as CSV or Excel.")
    if part is not None:
        check_count("part", part)
        if part > len(tables):
            raise RatefitError(f"It has no part {part}. The last is {len(tables)}.")
        tables = [tables[part - 1]]
    about = "{*}ContentClassification/{*}"
    description = f"{_text(root, about + 'TableName')}. {_text(root, about + 'TableDescription')}"
    return Xtbml(_text(root, about + "ContentType"), description, [_part(table) for table in tables])


def _text(element: ElementTree.Element, path: str) -> str:
    return " ".join(element.findtext(path, "").split())


def _part(table: ElementTree.Element) -> Part:
    definitions = table.findall("{*}MetaData/{*}AxisDef")
    names = [_text(axis, "{*}AxisName") for axis in definitions]
    axes = tuple(_AXES.get(name, name) for name in names)
    if (scaling := _text(table, "{*}MetaData/{*}ScalingFactor")) not in ("", "0"):
        raise RatefitError(f"Its ScalingFactor is {scaling}, and only 0 is read. Save the rates as CSV, and give per=.")
    if len(axes) not in (1, 2) or len({*axes, "value"}) != len(axes) + 1:
        raise RatefitError(f"Its axes are {listed(axes) or 'not defined'}. One or two different axes are read.")
    rows = list(_values(table))
    # A last axis that has one value only is left out of the nesting.
    ends = [_text(definitions[-1], end) for end in ("{*}MinScaleValue", "{*}MaxScaleValue")]
    if ends[0] == ends[1] and re.fullmatch("[0-9]{1,4}", ends[0]):
        rows = [(*row[:-1], int(ends[0]), row[-1]) if len(row) == len(axes) else row for row in rows]
    if not rows or any(len(row) != len(axes) + 1 for row in rows):
        raise RatefitError(f"Its values are missing, or are not laid out by {' and '.join(axes)}. Get a new copy.")
    cells = pl.DataFrame(rows, dict.fromkeys(axes, pl.Int64) | {"value": pl.Float64}, orient="row")
    return Part(_text(table, "{*}MetaData/{*}TableDescription"), axes, cells)


def _values(table: ElementTree.Element) -> Iterator[tuple[float, ...]]:
    for axis in table.iterfind("{*}Values/{*}Axis"):
        outer = [axis.attrib["t"]] if "t" in axis.attrib else []
        for cell in axis.iterfind(".//{*}Y"):
            if not (text := (cell.text or "").strip()):
                continue
            place = [*outer, cell.get("t", "")]
            try:
                row = (*map(int, place), float(text))
            except ValueError:
                row = (math.nan,)
            if not (math.isfinite(row[-1]) and all(0 <= step < 4000 for step in row[:-1])):
                raise RatefitError(f"The value {text!r} at {', '.join(place)} cannot be read as a rate. Correct it.")
            yield row


def _is_ultimate(part: Part) -> bool:
    """British tables give the ultimate rates the one duration after the select period."""
    return part.axes == ("Age",) or (part.axes == ("Age", "Duration") and _one_later_duration(part))


def _one_later_duration(part: Part) -> bool:
    return part.cells["Duration"].n_unique() == 1 and part.cells["Duration"][0] > 1


def _ultimate_by_issue_age(part: Part, select: pl.DataFrame, ultimate: pl.DataFrame) -> bool:
    """Some files copy a printed table's last column. Read as attained ages, it would end before the select rates."""
    ages = set(ultimate["age"])
    return ages == set(part.cells["Age"]) and max(ages) < max(select["age"])


def _rate_cells(part: Part) -> pl.DataFrame:
    cells, age, nothing = part.cells, pl.col("Age"), pl.lit(None, pl.Int64)
    year = pl.col("Duration") + (pl.col("Duration").min() == 0)
    if _is_ultimate(part):
        if cells.height > 1 and cells["Age"].sort().diff().median() != 1:
            raise RatefitError("It skips ages, so its rates may be for several years. Use a table of single ages.")
        cells = cells.select("value", age=age, policy_year=nothing)
    elif part.axes == ("Duration",):
        cells = cells.select("value", age=nothing, policy_year=year)
    elif part.axes == ("Age", "Duration"):
        by_attained_age = "q[x-t]+t" in part.description
        cells = cells.select("value", age=age if by_attained_age else age + year - 1, policy_year=year)
    elif part.axes == ("Age", "Year") and (cells["Year"] >= FIRST_YEAR).all():
        cells = cells.select("value", age=age, policy_year=nothing, table_year="Year")
    else:
        raise RatefitError(f"It is by {' and '.join(part.axes)}. Tables by age, by policy year or by both are read.")
    return cells
