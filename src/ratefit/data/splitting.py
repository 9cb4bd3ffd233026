"""Training and test sets, and folds: at random, stratified, by group or by time."""

from datetime import date

import numpy as np
import polars as pl

from ratefit.arrays import Ints, Mask
from ratefit.data.columns import Columns, as_names, complete_column, value_codes
from ratefit.data.frames import Data, as_table
from ratefit.data.table import Table
from ratefit.errors import RatefitError, check_count, check_share, counted
from ratefit.threads import thread_map

_BLOCK_ROWS, _CACHED_ROWS = 1 << 20, 1 << 17


def split(
    data: Data,
    train: float | None = None,
    *,
    seed: int = 1,
    stratify: Columns = None,
    group: Columns = None,
    time: str | None = None,
    test_from: float | date | None = None,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The training rows and the test rows, each in the data's order. `train` is a share, 0.75 unless given.

    `stratify` gives each value of those columns that share of its rows. `group` keeps rows with the
    same value together, and `train` is then a share of the groups. `time` tests on the latest rows:
    those from `test_from` on, or else from the change of time that comes nearest to `train`.
    """
    if test_from is not None and (time is None or train is not None):
        raise RatefitError("test_from= needs time= to name its column, and takes the place of train=.")
    if time is not None and (stratify is not None or group is not None):
        raise RatefitError("time= alone decides each row's side. Leave out stratify= and group=, or else time=.")
    share = 0.75 if train is None else train
    check_share("train", share)
    table = as_table(data, "split()")
    if time is None:
        training = _drawn(table, share, generator(seed), stratify, group)
    else:
        training = _earlier(complete_column(table, time), share, test_from)
    frame = table.frame()
    mask = pl.Series(training)
    return frame.filter(mask), frame.filter(~mask)


def fold_numbers(table: Table, folds: int, seed: int, stratify: Columns = None, group: Columns = None) -> Ints:
    """Each row's fold, from 0 to `folds` - 1. No fold is empty."""
    check_folds(table.height, folds)
    if stratify is None and group is None:
        return single_folds(table.height, folds, seed, 0, table.height)
    order, groups = _lined_up(table, folds, generator(seed), stratify, group)
    numbers = _places(order) % folds
    return numbers if groups is None else numbers.take(groups)


def check_folds(rows: int, folds: int) -> None:
    check_count("folds", folds, least=2)
    if rows < folds:
        raise RatefitError(f"Cannot divide {counted(rows)} into {folds} parts. Each part needs at least one.")


def single_folds(rows: int, folds: int, seed: int, start: int, count: int) -> Ints:
    """The folds of `count` of the `rows`, from `start`. Each block is shuffled apart, so the others are not needed."""
    numbers: list[Ints] = [np.zeros(0, np.intp)]
    for first in range(start - start % _BLOCK_ROWS, start + count, _BLOCK_ROWS):
        rng = np.random.Generator(generator(seed).bit_generator.jumped(first // _BLOCK_ROWS))  # type: ignore[attr-defined]
        places = first + _places(rng.permutation(min(_BLOCK_ROWS, rows - first)))
        numbers.append(places[max(start - first, 0) : start + count - first] % folds)
    return np.concatenate(numbers)


def generator(seed: int) -> "np.random.Generator":
    """None is refused: NumPy would take it as a wish for different numbers on each run."""
    check_count("seed", seed, least=0)
    return np.random.default_rng(seed)


def _drawn(table: Table, share: float, rng: "np.random.Generator", stratify: Columns, group: Columns) -> Mask:
    """Evenly spaced places from a random start: any run of places gets its share, to within one."""
    order, groups = _lined_up(table, 2, rng, stratify, group)
    units = len(order)
    wanted = min(max(round(share * units), 1), units - 1)
    first, chosen = rng.integers(units), np.empty(units, bool)

    def choose(start: int) -> None:
        marks = np.arange(start, min(start + _CACHED_ROWS, units)) * wanted + first
        chosen[order[start : start + _CACHED_ROWS]] = marks - marks // units * units < wanted  # NumPy's % is slower

    list(thread_map(choose, range(0, units, _CACHED_ROWS), units))
    return chosen if groups is None else chosen.take(groups)


def _lined_up(
    table: Table, parts: int, rng: "np.random.Generator", stratify: Columns, group: Columns
) -> tuple[Ints, Ints | None]:
    """A shuffled queue of the rows, in which a stratum stands together; or one of groups, and each row's group."""
    strata = _joint_codes([_strata(table[name]) for name in as_names("stratify", stratify)])
    names = as_names("group", group)
    groups = _joint_codes([value_codes(complete_column(table, name)) for name in names])
    units = table.height if groups is None else int(groups.max(initial=-1)) + 1
    if units < parts:
        found = f"{counted(units, 'group')} of {', '.join(map(repr, names))}" if names else counted(units)
        raise RatefitError(f"Cannot divide {found} into {parts} parts. Each part needs at least one.")
    if groups is not None:
        return _queue(units, _kinds_of_group(groups, strata), rng), groups
    return _queue(units, [] if strata is None else [strata], rng), None


def _queue(units: int, keys: list[Ints], rng: "np.random.Generator") -> Ints:
    order = rng.permutation(units)
    for key in reversed(keys):
        if most := key.max():
            # The narrowest type, since NumPy sorts those of one or two bytes by counting.
            shuffled = rng.permutation(most + 1).astype(np.min_scalar_type(most)).take(key)
            order = order.take(shuffled.take(order).argsort(kind="stable"))
    return order


def _places(order: Ints) -> Ints:
    places = np.empty(len(order), np.int64)
    places[order] = np.arange(len(order))
    return places


def _kinds_of_group(groups: Ints, strata: Ints | None) -> list[Ints]:
    """A group's rarest stratum, which is the hardest to balance, and roughly how many rows it has there."""
    if strata is None:
        return [np.log2(np.bincount(groups)).astype(np.int64)]
    rarity = np.argsort(np.argsort(np.bincount(strata), kind="stable"))[strata]
    rarest = np.full(groups.max() + 1, rarity.max())
    np.minimum.at(rarest, groups, rarity)
    rows = np.bincount(groups[rarity == rarest[groups]])
    return [rarest, np.log2(rows).astype(np.int64)]


def _strata(column: pl.Series) -> Ints:
    """Numbers and dates with many values are banded, since a stratum of one row balances nothing."""
    codes = value_codes(column)
    counts = np.bincount(codes)
    bands = min(max(len(column) // 20, 2), 100)
    if len(counts) <= bands or not (column.dtype.is_numeric() or column.dtype.is_temporal()):
        return codes
    # Cut by rows and by distinct values both, so that a few amounts among many zeros still get several bands.
    by_rows = (np.cumsum(counts) - counts) * bands // len(column)
    by_values = np.arange(len(counts)) * bands // len(counts)
    return (by_rows + by_values)[codes]


def _joint_codes(codes: list[Ints]) -> Ints | None:
    if not codes:
        return None
    joint = codes[0]
    for other in codes[1:]:
        joint = value_codes(pl.Series(joint * (other.max(initial=0) + 1) + other))
    return joint


def _earlier(times: pl.Series, share: float, test_from: float | date | None) -> Mask:
    if not (times.dtype.is_numeric() or times.dtype.is_temporal()):
        raise RatefitError(f"{times.name!r} holds {times.dtype} values, not times. Convert it to dates or numbers.")
    if times.n_unique() < 2:
        raise RatefitError(f"{times.name!r} needs at least two different times to split between.")
    if test_from is not None:
        return _before(times, test_from)
    codes = value_codes(times)
    rows_so_far = np.cumsum(np.bincount(codes))[:-1]
    return codes <= np.argmin(np.abs(rows_so_far - share * len(times)))


def _before(times: pl.Series, test_from: float | date) -> Mask:
    span = f"{times.name!r}, which runs from {times.min()!s} to {times.max()!s}"
    unlike = RatefitError(f"test_from={test_from!r} cannot be compared with {span}. Give a value of the same kind.")
    if not isinstance(test_from, date if times.dtype.is_temporal() else int | float | np.number):
        raise unlike
    try:
        earlier = times.to_frame("time").select(pl.col("time") < test_from).to_series().to_numpy()
    except pl.exceptions.PolarsError as error:
        raise unlike from error
    if earlier.all() or not earlier.any():
        raise RatefitError(f"test_from={test_from} leaves one side empty. Choose a time within {span}.")
    return earlier
