"""A snapshot of the user's data whose columns are converted when first asked for."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from ratefit.errors import RatefitError, suggestion


class Table:
    """Named columns of one height. A column that nobody uses costs no time and raises no error."""

    def __init__(
        self,
        names: Sequence[str],
        height: int,
        load: Callable[[list[str]], Iterable[pl.Series]],
        path: Path | None = None,
    ) -> None:
        """`load` gives the named columns, in order; `path` is the file that they came from."""
        if len(set(names)) < len(names):
            twice = next(name for name, count in Counter(names).items() if count > 1)
            raise RatefitError(f"The data has two columns named {twice!r}. Rename one of them.")
        self.names = list(names)
        self.height = height
        self.path = path
        self._load = load
        self._loaded: dict[str, pl.Series] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """`load` cannot be pickled, so a pickle holds each column that can be read."""
        for name in self.names:
            with suppress(RatefitError):
                self.columns([name])
        return frame_table, (self.frame(name for name in self.names if name in self._loaded), self.path)

    def require(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.names:
                raise RatefitError(f"The data has no column {name!r}. {suggestion(name, self.names)}")

    def columns(self, names: Iterable[str]) -> dict[str, pl.Series]:
        names = list(dict.fromkeys(names))
        wanted = [name for name in names if name not in self._loaded]
        self.require(wanted)
        if wanted:
            self._loaded.update(zip(wanted, self._load(wanted)))
        return {name: self._loaded[name] for name in names}

    def __getitem__(self, name: str) -> pl.Series:
        return self._loaded[name] if name in self._loaded else self.columns([name])[name]

    def frame(self, names: Iterable[str] | None = None) -> pl.DataFrame:
        return pl.DataFrame(self.columns(self.names if names is None else names))


def frame_table(frame: pl.DataFrame, path: Path | None = None) -> Table:
    return Table(frame.columns, frame.height, lambda names: map(frame.get_column, names), path)
