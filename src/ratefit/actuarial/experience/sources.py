"""The files, sheets or frames that make up one table, each of which may stand for a level of its keys."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from ratefit.actuarial.experience.layouts import by_level, with_levels
from ratefit.data.frames import Data, as_table
from ratefit.data.reading import ReadOptions, open_table
from ratefit.data.table import Table
from ratefit.data.writing import as_path
from ratefit.errors import RatefitError
from ratefit.formula.columns import rows_where

RESERVED = ("age", "policy_year", "year", "qx", "rate", "value", "row")


@dataclass(frozen=True)
class Source:
    """One file or frame: the `levels` that it stands for, and the `keys` that are its own columns."""

    data: Data
    levels: dict[str, Any]
    keys: list[str]
    sheet: str | int | None
    part: int | None
    where: str | None

    @property
    def path(self) -> Path | None:
        return as_path(self.data).absolute() if isinstance(self.data, str | os.PathLike) else None

    def table(self, purpose: str) -> Table:
        if self.part is not None or (self.sheet is not None and self.path is None):
            raise RatefitError("part= is for XTbML and sheet= is for a workbook. Leave it out.")
        if self.path is None:
            return rows_where(as_table(self.data, purpose), self.where)
        return rows_where(open_table(self.data, ReadOptions(sheet=self.sheet)), self.where)

    def check_no_columns(self, *options: object) -> None:
        if self.keys or any(option is not None for option in (*options, self.sheet, self.where)):
            raise RatefitError("XTbML has no columns, rows or sheets to name. For keys, pass a dict of files.")

    @contextmanager
    def named(self) -> Iterator[None]:
        try:
            yield
        except RatefitError as error:
            if self.path is None or str(error).startswith("Cannot read"):
                raise
            raise RatefitError(f"Cannot read {self.data}. {error}") from error.__cause__


def as_sources(source: Data, keys: list[str], sheet: Any, part: int | None, where: str | None) -> list[Source]:
    if taken := [key for key in keys if key in RESERVED]:
        raise RatefitError(f"{taken[0]!r} cannot be one of keys=, which are such columns as sex. Rename it.")
    if isinstance(sheet, Mapping):
        pairs = by_level(sheet, keys, "sheet=")
        return [Source(source, levels, keys[: -len(levels)], name, part, where) for levels, name in pairs]
    if isinstance(source, Mapping) and all(map(_is_source, source.values())):
        pairs = by_level(source, keys, "The source")
        return [Source(data, levels, keys[: -len(levels)], sheet, part, where) for levels, data in pairs]
    return [Source(source, {}, keys, sheet, part, where)]


def _is_source(value: object) -> bool:
    return isinstance(value, str | os.PathLike | Mapping) or hasattr(type(value), "columns")


def joined(sources: list[Source], parts: list[pl.DataFrame]) -> pl.DataFrame:
    if len({frozenset(part.columns) for part in parts}) > 1:
        raise RatefitError("Some of the tables are generational and some are not. Read them apart.")
    return pl.concat([with_levels(part, s.levels) for s, part in zip(sources, parts)], how="diagonal_relaxed")
