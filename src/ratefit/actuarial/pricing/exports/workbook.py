"""The workbook: a calculator of live formulas, a summary, a sheet for each table, and the calculator's lookups."""

import datetime
import io
import os
import re
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import polars as pl
import xlsxwriter  # type: ignore[import-untyped, unused-ignore]
from xlsxwriter.utility import xl_col_to_name  # type: ignore[import-untyped, unused-ignore]

from ratefit.actuarial.pricing.exports.formulas import EPOCH, LOOKUPS, ROW, Formulas
from ratefit.actuarial.pricing.exports.premium import Premium
from ratefit.actuarial.pricing.files import write
from ratefit.actuarial.pricing.inputs import Input
from ratefit.actuarial.pricing.tables import RatingTable
from ratefit.data.frames import Data, as_table
from ratefit.data.table import Table
from ratefit.errors import RatefitError
from ratefit.formula.values import Factor, as_factor, from_series, to_series

if TYPE_CHECKING:
    from ratefit.actuarial.pricing.plan import RatingPlan

MAX_FORMULAS = 2_000_000
_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 1_048_575, 16_384, 32_767
# A spreadsheet drops the comment of the archive on saving, so an edited workbook is never replaced.
_MARK = b"ratefit-plan"
_BASE_RATE = "Summary!$B$1"
_STYLES: dict[str, dict[str, Any]] = {
    "heading": {"bold": True, "bottom": 1, "num_format": "@"},
    "label": {"num_format": "@"},
    "ratio": {"num_format": "0.0000"},
    "amount": {"num_format": "#,##0.00"},
    "day": {"num_format": "yyyy-mm-dd"},
    "premium": {"num_format": "#,##0.00####", "bold": True},
    "text": {"num_format": "@", "bg_color": "#FFF8DC"},
    "date": {"num_format": "yyyy-mm-dd", "bg_color": "#FFF8DC"},
    "number": {"bg_color": "#FFF8DC"},
    "condition": {"bg_color": "#FFF8DC"},
}
_NOTES = (
    "On Calculator, each row is a policy: fill the shaded cells, and copy the row down for more.",
    "The premium is per unit of exposure. An unknown level or a gap gives #N/A; an input of the wrong kind, #VALUE!.",
    "The base rate above and the relativity column of each table of factors are live. Do not sort those tables.",
    "A table with a number shows points on its curve. The calculator works out the curve itself, from Lookups.",
)


def to_excel(plan: "RatingPlan", path: str | os.PathLike[str], policies: Data) -> None:
    premium, table = Premium(plan), None if policies is None else as_table(policies, "to_excel() with policies=")
    sheets = _sheet_names(plan.rating_tables[1:])
    entries = {each.name: _relativity_range(each, sheets[each.name]) for each in plan.rating_tables[1:]}
    formulas = Formulas(plan.inputs, entries, len(plan.inputs) + 1 + len(sheets))
    row = _calculator_row(premium, formulas)
    _check_size(len(plan.inputs) + len(row), 1 if table is None else table.height, len(formulas.lookups))
    rows = [tuple(column.base for column in plan.inputs.values())] if table is None else _policy_rows(plan, table)

    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        writer = _Writer(book)
        writer.calculator(plan, row, rows)
        writer.summary(plan, sheets)
        for each in plan.rating_tables[1:]:
            writer.table(each, sheets[each.name])
        writer.lookups(formulas.lookups)
    with zipfile.ZipFile(content, "a") as archive:
        archive.comment = _MARK
    write(path, content.getvalue(), _MARK, [*plan.sources, table.path if table else None])


def _calculator_row(premium: Premium, formulas: Formulas) -> list[str]:
    """The premium, each table's relativity, and the workings."""
    relativities = [formulas(x) for x in premium.relativities.values()]
    first = len(formulas.inputs) + 1
    span = f"${xl_col_to_name(first)}{ROW}:${xl_col_to_name(first + len(relativities) - 1)}{ROW}"
    total = f"{_BASE_RATE}*PRODUCT({span})" if relativities else _BASE_RATE
    if tests := [formulas(test) for test in filter(None, [*premium.bounded, premium.estimable])]:
        total = f"IF({_all(formulas, tests)},{total},NA())"
    if formulas.inputs:
        total = f"IF({_all(formulas, [formulas.is_valid(name) for name in formulas.inputs])},{total},#VALUE!)"
    return [total, *relativities, *formulas.workings]


def _all(formulas: Formulas, tests: list[str]) -> str:
    groups = [formulas.working(f"AND({','.join(tests[k : k + 100])})") for k in range(0, len(tests), 100)]
    return groups[0] if len(groups) == 1 else _all(formulas, groups)


def _check_size(columns: int, policies: int, lookups: int) -> None:
    if columns > _MOST_COLUMNS or lookups > _MOST_ROWS:
        raise RatefitError("The plan is too large for a workbook. Use fewer levels or knots, or to_sql().")
    if columns * policies > MAX_FORMULAS or policies > _MOST_ROWS:
        most = min(MAX_FORMULAS // columns, _MOST_ROWS)
        raise RatefitError(
            f"This calculator holds at most {most:,} policies. Pass fewer, or use predict() or to_sql()."
        )


def _policy_rows(plan: "RatingPlan", table: Table) -> list[tuple[Any, ...]]:
    columns = [_input_values(table[name], column) for name, column in plan.inputs.items()]
    return list(zip(*columns)) if columns else [()] * table.height


def _input_values(series: pl.Series, column: Input) -> list[Any]:
    value = from_series(series)
    if column.kind == "text" or isinstance(value, Factor):
        return to_series(as_factor(value)).to_list()
    return pl.Series(value.values, nan_to_null=True).to_list()


def _sheet_names(tables: Sequence[RatingTable]) -> dict[str, str]:
    """Within Excel's rules: 31 characters, few marks, and no two alike."""
    names, taken = {}, {"calculator", "summary", LOOKUPS.lower(), "history"}
    for number, table in enumerate(tables, 1):
        name = re.sub(r"[^\w -]|_(?=x[0-9a-fA-F]{4}_)", " ", table.name.replace(":", " by "))[:24].strip()
        while not name or name.lower() in taken:
            name = f"{number} {name}"[:31].strip()
        names[table.name] = name
        taken.add(name.lower())
    return names


def _relativity_range(table: RatingTable, sheet: str) -> str:
    column = xl_col_to_name(table.exhibit.columns.index("relativity"))
    return f"'{sheet}'!${column}$2:${column}${table.exhibit.height + 1}"


class _Writer:
    def __init__(self, book: Any) -> None:
        self.book = book
        self.styles = {name: book.add_format(style) for name, style in _STYLES.items()}

    def _sheet(self, name: str, headings: Sequence[str]) -> Any:
        sheet = self.book.add_worksheet(name)
        for k, heading in enumerate(headings):
            self._cell(sheet, 0, k, heading, "heading")
            sheet.set_column(k, k, min(max(len(heading) + 2, 13), 40))
        sheet.freeze_panes(1, 0)
        return sheet

    def _cell(self, sheet: Any, row: int, column: int, value: Any, style: str | None = None) -> None:
        """Text is always written as text, never as a formula or a link."""
        if isinstance(value, str):
            if len(value) > _LONGEST_TEXT:
                raise RatefitError(f"{value[:40]!r}... is longer than a workbook's cell can hold. Shorten it.")
            look = self.styles[style if style in ("heading", "text") else "label"]
            if value.startswith("<r>") and value.endswith("</r>"):  # XlsxWriter would take it for markup
                sheet.write_rich_string(row, column, value[0], value[1], value[2:], look)
            else:
                sheet.write_string(row, column, value, look)
        else:
            sheet.write(row, column, value, self.styles.get("day" if isinstance(value, datetime.date) else style or ""))

    def calculator(self, plan: "RatingPlan", formulas: list[str], policies: Iterable[tuple[Any, ...]]) -> None:
        headings = [*plan.inputs, "premium", *(f"{name} relativity" for name in plan.tables)]
        workings = len(plan.inputs) + len(formulas) - len(headings)
        sheet = self._sheet("Calculator", [*headings, *(f"working {k + 1}" for k in range(workings))])
        if workings:
            sheet.set_column(len(headings), len(headings) + workings - 1, 13, None, {"level": 1, "hidden": True})
        styles = [self.styles["premium"], *[self.styles["ratio"]] * len(plan.tables), *[None] * workings]
        for row, policy in enumerate(policies, 1):
            for k, (column, value) in enumerate(zip(plan.inputs.values(), policy)):
                if isinstance(value, float) and column.kind != "number":
                    value = value + EPOCH if column.kind == "date" else bool(value) if value in (0, 1) else value
                self._cell(sheet, row, k, value, column.kind)
            for k, (formula, style) in enumerate(zip(formulas, styles), len(plan.inputs)):
                # With no stored result, a viewer that does not calculate shows a blank, and not a premium of 0.
                sheet.write_formula(row, k, formula.replace(ROW, str(row + 1)), style, "")

    def summary(self, plan: "RatingPlan", sheets: dict[str, str]) -> None:
        totals = {name.replace("_", " "): value for name, value in asdict(plan.reconciliation).items()}
        sections: list[list[tuple[Any, ...]]] = [
            [("base rate", plan.base_rate), *((f"  {step}", value) for step, value in plan.steps.items())],
            [*plan.formulas.items(), *((f"{name} held at", value) for name, value in plan.held.items())],
            [(name, v) for name, v in (totals | {"ratio": plan.reconciliation.ratio}).items() if v is not None],
            [("interval level", plan.level), *((f"sheet {sheet}", name) for name, sheet in sheets.items())],
            [(text,) for text in (*plan.cautions, *_NOTES)],
        ]
        sheet = self.book.add_worksheet("Summary")
        sheet.set_column(0, 1, 28)
        for row, values in enumerate(line for section in sections if section for line in (*section, ())):
            for k, value in enumerate(values):
                self._cell(sheet, row, k, value)

    def table(self, table: RatingTable, name: str) -> None:
        sheet = self._sheet(name, table.exhibit.columns)
        for k, column in enumerate(table.exhibit):
            style = None if k < len(table.axes) else "amount" if column.name == "exposure" else "ratio"
            for row, value in enumerate(column, 1):
                if value is None and column.name == "relativity":
                    sheet.write_formula(row, k, "NA()", None, "#N/A")
                else:
                    self._cell(sheet, row, k, value, style)

    def lookups(self, rows: Sequence[tuple[Any, float | None]]) -> None:
        sheet = self._sheet(LOOKUPS, ["level or edge", "outcome"])
        for row, (key, outcome) in enumerate(rows, 1):
            self._cell(sheet, row, 0, "(otherwise)" if key is None else key)
            if outcome is None:
                sheet.write_formula(row, 1, "NA()", None, "#N/A")
            else:
                sheet.write_number(row, 1, outcome)
