"""A file that is to be written out again with more columns, and so must keep its own."""

from dataclasses import dataclass, field

import polars as pl

from ratefit.data.table import Table


@dataclass(frozen=True)
class Original:
    """`written` has the cells that the file holds as text; `doubtful` names the columns that could not be typed."""

    table: Table
    written: dict[str, pl.Series] = field(default_factory=dict)
    doubtful: frozenset[str] = frozenset()
    separator: str | None = None  # of a text file
    decimal: str = "."

    def values(self) -> pl.DataFrame:
        """The columns with their types, and as text those in doubt."""
        return self._with_written(self.doubtful)

    def cells(self) -> pl.DataFrame:
        """A text file's cells letter for letter, so that 1.10, 5% and NA stay as they are. Otherwise `values`."""
        return self._with_written(frozenset(self.written) if self.separator else self.doubtful)

    def _with_written(self, names: frozenset[str]) -> pl.DataFrame:
        kept = {name: self.written[name] for name in names if name in self.written}
        columns = kept | self.table.columns(name for name in self.table.names if name not in kept)
        return pl.DataFrame({name: columns[name] for name in self.table.names})
