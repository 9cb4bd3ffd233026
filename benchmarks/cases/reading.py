"""Reading files, beside polars' own reader, which types a column from 100 rows and checks nothing; and example data."""

import polars as pl
from registry import same, topic
from tables import FILE_SHAPES

import ratefit as rf

TOLD = {"dates": {"try_parse_dates": True}, "zero-led codes": {"schema_overrides": {"zip": pl.String}}}


def fingerprint(frame):
    return frame.hash_rows().gather_every(max(1, len(frame) // 200)) % 1_000_003


case = topic("reading", answer=fingerprint, tolerance=0, target=1 / 1.5, every_interface=True)
for table in ("policies", *FILE_SHAPES):
    peer = same("polars", lambda s, table=table: pl.read_csv(s.data, **TOLD.get(table, {})), answer=fingerprint)
    case(f"read, CSV of {table}", lambda s: rf.read(s.data), peer, table=table, via=("csv",))
peer = same("polars", lambda s: pl.read_parquet(s.data), answer=fingerprint)
case("read, Parquet", lambda s: rf.read(s.data), peer, table="policies", via=("parquet",))

example = topic("reading", via=("polars",), alone="makes ratefit's own example data", table="policies")
example("datasets.motor", lambda s: rf.datasets.motor(s.rows))
example("datasets.disability", lambda s: rf.datasets.disability(round(s.rows / 2.4)))
example("datasets.galton", lambda s: rf.datasets.galton(), sized=False)
