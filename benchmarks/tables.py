"""The simulated tables, each made once for a size, and the forms in which they are handed over."""

from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from pathlib import Path

import numpy as np
import polars as pl
from timing import prepared

import ratefit as rf

STUDY = (date(2015, 1, 1), date(2023, 12, 31))
FORTY = [f"f{number:02}" for number in range(40)]
RATED = ["area", "fuel", "region", "age", "mileage"]


def factor(rng, rows, name, levels):
    """Skewed frequencies: the first level has 1/√levels of the rows, and the last 1/(2 levels). With an effect."""
    codes = (levels * rng.random(rows) ** 2).astype(np.int32)
    names = pl.Series([f"{name[0].upper()}{code:04}" for code in range(levels)])
    return names.gather(codes), np.random.default_rng([levels, *name.encode()]).normal(0, 0.12, levels)[codes]


def book(rows, seed=1, like=None):
    """A response for each family. Factors are text, and have all their levels from 100,000 rows."""
    rng, like = np.random.default_rng(seed), like or rows
    levels = {"area": 6, "fuel": 3, "region": min(22, like // 100), "postcode": min(1000, like // 100)}
    levels |= {"brand": min(40, like // 250), "zone": min(25, like // 250)}
    size, age, mileage = rng.normal(size=rows), rng.integers(18, 90, rows), rng.gamma(4, 3, rows)
    columns = {"policy": np.arange(rows) // 2, "year": rng.integers(2021, 2024, rows), "age": age, "mileage": mileage}
    columns |= {"value": np.exp(2.5 + 0.4 * size + rng.normal(0, 0.3, rows)), "power": size + rng.normal(5, 0.7, rows)}
    eta = 0.3 * np.exp((18 - age) / 15) + 0.2 * np.log(mileage / 12) + 0.1 * np.sin(columns["power"])
    for name, count in levels.items():
        columns[name], effect = factor(rng, rows, name, count)
        eta += effect
    exposure, risk = rng.uniform(0.1, 1, rows).round(4), np.exp(eta)
    predicted = 0.5 * exposure * risk
    claims = rng.poisson(predicted * rng.gamma(3, 1 / 3, rows))
    columns |= {"exposure": exposure, "claims": claims, "claimed": (claims > 0).astype(np.int64)}
    columns |= {"amount": rng.gamma(1.5 * claims, 800).round(2), "cost": rng.gamma(4, 250 * risk).round(2) + 1}
    columns |= {"score": 3 + eta + 0.3 * size + 0.4 * rng.standard_t(5, rows), "predicted": predicted}
    return pl.DataFrame(columns | {"current": exposure * (0.7 - age / 400)})


def sorted_book(rows):
    return book(rows).select(*RATED, "postcode", "claims", "exposure").sort("postcode")


def gaps(rows):
    rng, data = np.random.default_rng(2), book(rows).select(*RATED, "value", "claims", "exposure")
    holed = ("region", "age", "mileage", "value")
    return data.with_columns(pl.when(pl.Series(rng.random(rows) > 0.04)).then(name).alias(name) for name in holed)


def forty(rows):
    """Coded factors, since ten million rows of them as text would take 6 GB in each library."""
    rng, columns, eta = np.random.default_rng(3), {}, np.zeros(rows)
    for number, name in enumerate(FORTY):
        text, effect = factor(rng, rows, name, 2 + number % (3 if rows < 10_000 else 11))
        columns[name] = text.cast(pl.Enum(text.unique().sort()))
        eta += effect / 2
    exposure = rng.uniform(0.1, 1, rows)
    return pl.DataFrame(columns | {"exposure": exposure, "claims": rng.poisson(0.5 * exposure * np.exp(eta))})


def census(rows):
    """A policy for every four rows, which is about its policy years. actxps needs them issued within the study."""
    rng, policies = np.random.default_rng(1), rows // 4
    issue = np.datetime64(STUDY[0]) + rng.integers(0, 9 * 365, policies)
    term = issue + rng.exponential(12 * 365, policies).astype(int)
    left = term <= np.datetime64(STUDY[1])
    status = pl.Series(["Active", "Lapse", "Death"]).gather(left * rng.choice([1, 2], policies, p=[0.8, 0.2]))
    dates = {"issue_date": issue, "term_date": np.where(left, term, np.datetime64("NaT"))}
    return pl.DataFrame({"pol_num": np.arange(policies), "status": status, **dates, "sum": rng.random(policies)})


def short_census(rows):
    """For months and quarters, of which a policy has many more."""
    return census(rows // 10)


def mortality(age):
    return 0.02 * np.exp((age - 60) / 20)


def lives(rows):
    rng = np.random.default_rng(4)
    age, exposure = rng.integers(60, 100, rows), rng.uniform(0.2, 1, rows)
    expected = -np.log1p(-mortality(age)) * exposure
    columns = {"life": np.arange(rows) // 4, "sex": pl.Series(["F", "M"]).gather(rng.integers(2, size=rows))}
    columns |= {"age_exact": age, "central_exposure": exposure, "standard": expected}
    return pl.DataFrame(columns | {"actual": rng.poisson(expected), "pension": rng.lognormal(9, 0.7, rows).round(2)})


def policies(rows):
    """A policy file as it might be exported, with numbers of few digits."""
    data = book(rows).select("age", "region", "fuel", "brand", "exposure", "claims", "amount")
    return data.with_columns(policy=pl.int_range(1, rows + 1))


POLICY = pl.col("policy")
FILE_SHAPES = {
    "accents": pl.col("region").replace("R0000", "Île-de-France"),
    "dates": (POLICY % 3650 + 16_000).cast(pl.Date).alias("start"),
    "text identifiers": pl.format("P{}", POLICY).alias("policy"),
    "zero-led codes": (POLICY % 2000).cast(pl.String).str.zfill(5).alias("zip"),
    "quoted text": POLICY,
}
MAKERS = {maker.__name__: maker for maker in (sorted_book, gaps, forty, census, short_census, lives, policies)}
book = MAKERS["book"] = lru_cache(maxsize=2)(book)


@dataclass(frozen=True)
class Source:
    """A table of some size, through one interface. `french` is the folder of the French motor data."""

    table: str
    rows: int
    folder: Path
    french: Path | None = None
    via: str = "polars"

    def through(self, via):
        return replace(self, via=via)

    def other(self, table):
        return replace(self, table=table)

    @property
    def data(self):
        """The frame, or the path of the file."""
        return _data(self)

    @property
    def frame(self):
        return self.through("polars").data

    def __getitem__(self, column):
        return self.data[column]

    def path(self, name):
        return self.folder / f"{self.table}-{self.rows}-{name}".replace(" ", "-")


@prepared
def _data(source):
    if source.via == "polars":
        return _make(source)
    if source.via == "pandas":
        return source.frame.to_pandas()
    path = source.path(f"data.{source.via}")
    if not path.exists():
        scratch = path.with_suffix(".part")
        if source.via == "parquet":
            source.frame.write_parquet(scratch)
        else:
            source.frame.write_csv(scratch, quote_style="non_numeric" if source.table == "quoted text" else "necessary")
        scratch.rename(path)
    return path


def _make(source):
    if source.table in FILE_SHAPES:
        return policies(source.rows).with_columns(FILE_SHAPES[source.table])
    if source.table == "book held out":
        return book.__wrapped__(20_000, seed=2, like=source.rows)
    if source.table.startswith("french"):
        rows = pl.read_parquet(source.french / "freMTPL2freq.parquet")
        return rf.split(rows.rename({"ClaimNb": "claims", "Exposure": "exposure"}), 0.9)[source.table != "french"]
    return MAKERS[source.table](source.rows)
