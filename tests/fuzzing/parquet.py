"""Parquet files that are cut short or have bytes changed."""

import datetime
import io

import polars as pl

import ratefit as rf

WAYS = {
    "read": lambda path: rf.read(path).write_ipc(None),
    "typed": lambda path: rf.read(path, types={"k": "text"}, gaps=["c"]),
    "fit": lambda path: rf.lm("y ~ x + k", path),
    "folder": lambda path: rf.lm("y ~ x + k", path.parent),
    "scan": lambda path: rf.lm("y ~ x + k", rf.scan(path, partition_rows=20)),
}


def _sound(rng):
    rows = range(rng.choice([8, 40, 300]))
    columns = {
        "y": [rng.random() for _ in rows],
        "x": [rng.choice([1, 2, 3, 70, 500, None]) for _ in rows],
        "k": pl.Series([rng.choice(["a", "b", "é"]) for _ in rows], dtype=rng.choice([pl.String, pl.Categorical])),
        "day": [datetime.date(2024, 1, rng.randint(1, 31)) for _ in rows],
        "flag": [rng.random() < 0.5 for _ in rows],
    }
    compression = rng.choice(["uncompressed", "snappy", "zstd", "gzip", "lz4"])
    pl.DataFrame(columns).write_parquet(
        stream := io.BytesIO(), compression=compression, row_group_size=rng.choice([20, 1000])
    )
    return stream.getvalue()


def parquet(rng, folder):
    content, way, damage = bytearray(_sound(rng)), rng.choice(list(WAYS)), rng.random()
    footer = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    start, stop = rng.choice([(0, footer), (footer, len(content))])
    places = sorted(rng.randrange(start, stop) for _ in range(rng.choice([1, 1, 2, 5])))
    if damage < 0.1:
        del content[places[0] :]
    elif damage < 0.2:
        del content[places[0] : places[-1] + 1]
    else:
        for place in places:
            content[place] ^= rng.choice([1 << rng.randrange(8), rng.randrange(1, 256)])
    yield way, "cut" if damage < 0.2 else "changed", places, f"the footer is at {footer}"
    (folder / "parts").mkdir(exist_ok=True)
    (path := folder / "parts" / "table.parquet").write_bytes(content)
    WAYS[way](path)
