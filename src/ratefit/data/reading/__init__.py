"""CSV, TSV, Excel and Parquet files as tables: bytes, then a grid of cells, then typed columns."""

from ratefit.data.reading.opening import open_lazily, open_original, open_table, read
from ratefit.data.reading.options import ReadOptions

__all__ = ["ReadOptions", "open_lazily", "open_original", "open_table", "read"]
