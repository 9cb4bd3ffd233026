"""Joining a claims file to a policy file."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real

import numpy as np
import polars as pl

from ratefit.arrays import Floats, Ints
from ratefit.data.columns import Columns, as_names, complete_column, is_text, is_whole, places_among
from ratefit.data.frames import Data, as_table
from ratefit.data.table import Table
from ratefit.errors import RatefitError, counted, listed, warn
from ratefit.formula.sums import sums_by


@dataclass(frozen=True, eq=False, repr=False)
class AttachedClaims:
    """`data` is the policies with their claims. The other tables are the rows that did not fit together.

    `without_policy` are claims that match no policy. `without_amount` are policies whose own count is above their
    number of amounts, and `without_count` those where it is below. `nil_claims` have an amount of 0 or none.
    """

    data: pl.DataFrame
    without_policy: pl.DataFrame
    without_amount: pl.DataFrame
    without_count: pl.DataFrame
    nil_claims: pl.DataFrame
    findings: tuple[str, ...]

    def __repr__(self) -> str:
        return "\n  ".join([f"{counted(self.data.height)} of policies with their claims, in .data", *self.findings])

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """So that it can be passed wherever data is."""
        return self.data.__arrow_c_stream__(requested_schema)


def attach_claims(
    policies: Data,
    claims: Data,
    *,
    on: Columns,
    amount: str,
    count: str | None = None,
    cap: float | None = None,
    prefix: str = "",
) -> AttachedClaims:
    """Add to each policy its `claim_count`, its `losses` and, with a `cap` on each claim, the `excess` above it.

    Args:
        on: The column or columns that identify a row of the policies, in both files.
        amount: The claims' column of amounts, one claim to a row.
        count: The policies' own count of claims, to be checked against the amounts.
        prefix: Put before the names of the new columns.
    """
    keys = as_names("on", on)
    book, records = (as_table(data, "attach_claims()") for data in (policies, claims))
    for table in (book, records):
        table.columns(table.names)  # a file is read once
    if not keys:
        raise RatefitError("on= needs the column that identifies a policy in both files.")
    if cap is not None and (isinstance(cap, bool) or not isinstance(cap, Real) or not cap > 0):
        raise RatefitError(f"cap={cap!r} must be a positive amount, such as 100_000.")
    amounts = _amounts(_numbers(records, amount, "claims"), amount)
    places = _places(_keys(book, keys, "policies"), _keys(records, keys, "claims"))
    capped = amounts if cap is None else np.minimum(amounts, float(cap))
    excess: dict[str, np.ndarray] = {} if cap is None else {"excess": amounts - capped}
    columns = {"claim_count": (amounts > 0).astype(np.int64), "losses": capped} | excess
    if taken := [prefix + name for name in columns if prefix + name in book.names]:
        raise RatefitError(f"The policies already have a column {taken[0]!r}. Rename it, or pass prefix=.")
    # The last total is that of the claims with no policy.
    totals = {name: own[:-1] for name, own in zip(columns, sums_by(places, book.height + 1, list(columns.values())))}
    data = book.frame().hstack([pl.Series(prefix + name, own) for name, own in totals.items()])

    unpaid = np.zeros(0) if count is None else _numbers(book, count, "policies") - totals["claim_count"]
    orphans, nil = places < 0, (places >= 0) & (amounts == 0)
    found = tuple(_findings(amounts[orphans], unpaid, int(nil.sum()), count))
    if found:
        warn(f"Attaching claims found {'; '.join(found)}. Model {prefix}claim_count, which agrees with {prefix}losses.")
    listing = records.frame()
    tables = (listing, orphans), (data, unpaid > 0), (data, unpaid < 0), (listing, nil)
    no_policy, no_amount, no_count, no_loss = (rows.filter(own) if own.any() else rows.clear() for rows, own in tables)
    return AttachedClaims(data, no_policy, no_amount, no_count, no_loss, found)


def _findings(orphans: Floats, unpaid: Floats, nil: int, count: str | None) -> Iterator[str]:
    """`unpaid` is each policy's own count less its number of amounts."""
    if len(orphans):
        yield f"{counted(len(orphans), 'claim')} for {orphans.sum():,.2f} in all with no policy (see .without_policy)"
    if len(short := unpaid[unpaid > 0]):
        claims = counted(float(short.sum()), "claim")
        yield f"{claims} in {count!r} without an amount, on {counted(len(short))} (see .without_amount)"
    if len(over := -unpaid[unpaid < 0]):
        amounts = counted(float(over.sum()), "amount")
        yield f"{amounts} beyond the counts in {count!r}, on {counted(len(over))} (see .without_count)"
    if nil:
        yield f"{counted(nil, 'claim')} of no amount, not counted (see .nil_claims)"


def _column(table: Table, name: str, file: str) -> pl.Series:
    try:
        return table[name]
    except RatefitError as error:
        raise RatefitError(f"In the {file}: {error}") from None


def _numbers(table: Table, name: str, file: str) -> Floats:
    """A gap is 0."""
    series = _column(table, name, file)
    if not series.dtype.is_numeric() and series.null_count() < len(series):
        raise RatefitError(f"In the {file}, {name!r} holds {series.dtype} values. Convert it to numbers.")
    values = series.cast(pl.Float64).to_numpy()
    return np.where(np.isnan(values), 0, values)


def _amounts(amounts: Floats, name: str) -> Floats:
    if len(rows := np.flatnonzero((amounts < 0) | np.isinf(amounts)) + 1):
        raise RatefitError(
            f"{name!r} is negative or infinite in {counted(len(rows))} of the claims: {listed(rows)}. Net "
            "recoveries against their claims first, so that each claim has one row."
        )
    return amounts


def _keys(table: Table, names: list[str], file: str) -> list[pl.Series]:
    columns = [_column(table, name, file) for name in names]
    if file == "policies":
        for name in names:
            complete_column(table, name)
        if not _all_differ(columns):
            rows = (keys := table.frame(names)).is_duplicated().arg_true()
            raise RatefitError(
                f"The policies repeat {listed(names)} in {counted(len(rows))} ({listed(rows + 1)}), as with "
                f"{listed(map(repr, keys.row(rows[0])))}, so a claim would count twice. Add the column that tells "
                "them apart, such as the year, to on=."
            )
    return columns


def _all_differ(keys: list[pl.Series]) -> bool:
    if is_whole(keys[0]) and ((first := keys[0].to_numpy())[1:] > first[:-1]).all():
        return True
    return (keys[0] if len(keys) == 1 else pl.DataFrame(keys)).n_unique() == len(keys[0])


def _places(policies: list[pl.Series], claims: list[pl.Series]) -> Ints:
    """Each claim's row among the policies, or -1."""
    if len(policies) == 1 and is_whole(policies[0]) and is_whole(claims[0]):
        return places_among(policies[0].to_numpy(), claims[0].to_numpy())
    pairs = [_alike(own, other) for own, other in zip(policies, claims)]
    left, right = (pl.DataFrame({f"key{k}": pair[side] for k, pair in enumerate(pairs)}) for side in (1, 0))
    joined = left.join(right.with_row_index("place"), on=left.columns, how="left", maintain_order="left")
    return joined["place"].cast(pl.Int64).fill_null(-1).to_numpy()


def _alike(own: pl.Series, other: pl.Series) -> tuple[pl.Series, pl.Series]:
    """In one type, provided that no key changes its meaning."""
    if other.null_count() == len(other):
        return own, pl.Series([None] * len(other), dtype=own.dtype)
    if is_text(own.dtype) and is_text(other.dtype):
        return own.cast(pl.String), other.cast(pl.String)
    if own.dtype == other.dtype:
        return own, other
    if own.dtype.is_integer() and other.dtype.is_integer():
        return own.cast(pl.Int128), other.cast(pl.Int128)
    if own.dtype.is_numeric() and other.dtype.is_numeric():
        pair = own.cast(pl.Float64), other.cast(pl.Float64)
        if not any((series.abs() >= 2**53).any() for series in pair):
            return pair
    raise RatefitError(
        f"{own.name!r} holds {own.dtype} values in the policies and {other.dtype} values in the claims. Convert one "
        "to the other's type, taking care of leading zeros."
    )
