"""Reading files, beside polars' own reader, which types a column from 100 rows and checks nothing; and start-up."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import best_of, compare

from ratefit.data.reading import read


def policies(rows):
    rng = np.random.default_rng(1)

    def factor(*levels):
        return pl.Series(levels).gather(rng.integers(0, len(levels), rows))

    return pl.DataFrame(
        {
            "policy": np.arange(1, rows + 1),
            "age": rng.integers(18, 90, rows),
            "power": rng.integers(4, 16, rows),
            "region": factor("North", "South", "East coast", "West coast", "Midlands"),
            "fuel": factor("Diesel", "Regular"),
            "brand": factor(*(f"B{i}" for i in range(1, 15))),
            "exposure": rng.random(rows).round(4),
            "claims": rng.poisson(0.1, rows),
            "premium": rng.gamma(2, 300, rows).round(2),
        }
    )


def start_up(path):
    """A small fit from the shell, where loading the libraries is nearly all of the time."""
    policies(1000).write_csv(path)
    formula = "claims ~ region + fuel + age"
    ours = ["-m", "ratefit", "fit", path, formula, "--family", "poisson"]
    script = (
        "import sys, pandas, statsmodels.api as sm;"
        "print(sm.GLM.from_formula(sys.argv[2], pandas.read_csv(sys.argv[1]), family=sm.families.Poisson())"
        ".fit().summary())"
    )
    ours, peer = (
        best_of(partial(subprocess.check_output, [sys.executable, *arguments]), budget=15)
        for arguments in (ours, ["-c", script, path, formula])
    )
    compare("ratefit fit: 1,000 rows, from the shell", ours, {"statsmodels": peer}, 2)


def main(rows):
    frame = policies(rows)
    policy = pl.col("policy")
    shapes = {
        "clean CSV": (frame, {}),
        "with accents": (frame.with_columns(pl.col("region").replace("North", "Île-de-France")), {}),
        "with dates": (frame.with_columns(start=(policy % 3650 + 16_000).cast(pl.Date)), {"try_parse_dates": True}),
        "with text identifiers": (frame.with_columns(policy=pl.format("P{}", policy)), {}),
        "with zero-led codes": (
            frame.with_columns(zip=(policy % 2000).cast(pl.String).str.zfill(5)),
            {"schema_overrides": {"zip": pl.String}},
        ),
    }
    with tempfile.TemporaryDirectory() as folder:
        start_up(Path(folder, "small.csv"))
        path = Path(folder, "policies.csv")
        for name, (data, told) in shapes.items():
            data.write_csv(path)
            assert read(path).equals(data)
            peer = best_of(partial(pl.read_csv, path, **told))
            compare(f"read: {name}, {rows:,} rows", best_of(partial(read, path)), {"polars": peer}, 1 / 1.5)
        frame.write_csv(path, quote_style="non_numeric")
        peer = best_of(partial(pl.read_csv, path))
        compare(f"read: with quoted text, {rows:,} rows", best_of(partial(read, path)), {"polars": peer}, 1 / 1.5)
        path = Path(folder, "policies.parquet")
        frame.write_parquet(path)
        peer = best_of(partial(pl.read_parquet, path))
        compare(f"read: Parquet, {rows:,} rows", best_of(partial(read, path)), {"polars": peer}, 1 / 1.5)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 5_000_000)
