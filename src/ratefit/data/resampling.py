"""Balancing rare and common classes, with the weights that undo it."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ratefit.arrays import Floats, Ints
from ratefit.data.columns import as_names, complete_column, value_codes
from ratefit.data.frames import Data, as_table
from ratefit.data.splitting import generator
from ratefit.errors import RatefitError, check_choice, check_count, counted, listed

RESAMPLE_WEIGHT = "resample_weight"

_MOST_CLASSES = 20
_MOST_LEVELS = 200
_MOST_NEIGHBOURS = 50
# With many predictors a tree search is nearly quadratic; searching within blocks keeps the whole linear.
_BLOCK_ROWS = 10_000


def resample(
    data: Data,
    by: str,
    *,
    method: str,
    size: int | None = None,
    predictors: Sequence[str] | None = None,
    neighbours: int = 5,
    weight: bool = True,
    seed: int = 1,
) -> pl.DataFrame:
    """The data with the classes of column `by` brought to `size` rows each.

    "down" thins the larger classes, by default to the smallest. "up" repeats the rows of the smaller
    ones, by default to the largest. "hybrid" brings all to their mean size: it thins the larger, and
    adds synthetic rows to the smaller by SMOTE-NC on `predictors`.

    The column `resample_weight` is the class's original count over its new count. `lm` and `glm` use
    it as prior weights, so they predict on the original scale. `weight=False` leaves it out.
    """
    check_choice("method", method, ("down", "up", "hybrid"))
    rng = generator(seed)
    table = as_table(data, "resample()")
    if RESAMPLE_WEIGHT in table.names:
        raise RatefitError(f"The data has a column {RESAMPLE_WEIGHT!r} already. Resample the original rows instead.")
    classes = _classes(complete_column(table, by))
    names = as_names("predictors", predictors)
    table.require(names)
    _check_smote_options(method, by, names, neighbours)
    members = [np.flatnonzero(classes == code) for code in range(classes.max() + 1)]
    counts = np.array([len(rows) for rows in members])
    targets = _targets(counts, method, size)
    real = np.minimum(targets, counts) if method == "hybrid" else targets
    copies = np.zeros(len(classes), np.intp)
    for rows, wanted in zip(members, real):
        copies[rows], extra = _shares(rows, wanted, rng)
        copies[extra] += 1
    real_rows = np.arange(len(classes), dtype=np.uint32).repeat(copies)
    frame, weights = table.frame(), counts / targets

    def taken(rows: Ints) -> pl.DataFrame:
        chosen = frame[pl.Series(rows)]
        return chosen.hstack([pl.Series(RESAMPLE_WEIGHT, weights.take(classes.take(rows)))]) if weight else chosen

    synthetic = [
        _smote(taken(rows), by, names, wanted, neighbours, rng)
        for rows, wanted in zip(members, targets - real)
        if wanted
    ]
    return pl.concat([taken(real_rows), *synthetic], rechunk=True) if synthetic else taken(real_rows)


def _classes(column: pl.Series) -> Ints:
    codes = value_codes(column)
    count = codes.max(initial=-1) + 1
    if count < 2:
        found = f"one class only, {column[0]!r}" if count else "no rows"
        raise RatefitError(f"{column.name!r} has {found}. Resampling needs at least two classes.")
    # Claim counts taken as classes would thin the whole book to the size of its rarest count.
    if count > (2 if column.dtype.is_numeric() else _MOST_CLASSES):
        values = column.unique()
        raise RatefitError(
            f"{column.name!r} has {len(values):,} values ({listed(values.sort().head(4))}, ...). Classes are two "
            f"numbers or up to {_MOST_CLASSES} labels. Add a column that holds them, such as claims > 0."
        )
    return codes


def _check_smote_options(method: str, by: str, predictors: list[str], neighbours: int) -> None:
    if method != "hybrid" and predictors:
        raise RatefitError(f"predictors= has no use with method={method!r}. Leave it out, or use method='hybrid'.")
    if method == "hybrid" and (not predictors or by in predictors):
        raise RatefitError(
            "method='hybrid' needs predictors=[...]: the columns in which new rows lie between their neighbours. "
            f"Leave out {by!r}, identifiers and other outcomes, which are copied."
        )
    check_count("neighbours", neighbours)
    if neighbours > _MOST_NEIGHBOURS:
        raise RatefitError(f"neighbours={neighbours} is above the limit of {_MOST_NEIGHBOURS}. Five is usual.")


def _targets(counts: Ints, method: str, size: int | None) -> Ints:
    if size is None:
        size = int({"down": counts.min(), "up": counts.max(), "hybrid": counts.mean()}[method])
    check_count("size", size)
    if size > counts.sum():
        raise RatefitError(f"size={size:,} is more than the data's {counted(counts.sum())}. It counts one class.")
    if method == "hybrid":
        return np.full(len(counts), size)
    return np.minimum(counts, size) if method == "down" else np.maximum(counts, size)


def _shares(rows: Ints, wanted: int, rng: "np.random.Generator") -> tuple[int, Ints]:
    """How often every row is taken, and those taken once more. Drawing with replacement would only add noise."""
    copies, rest = divmod(wanted, len(rows))
    return copies, rng.choice(rows, rest, replace=False)


def _smote(
    members: pl.DataFrame, by: str, predictors: list[str], wanted: int, neighbours: int, rng: "np.random.Generator"
) -> pl.DataFrame:
    """New rows for one class, as in Chawla, Bowyer, Hall and Kegelmeyer (2002).

    Numbers lie between a real row and one of its neighbours. A factor takes the level that is commonest
    among the neighbours. Other columns are the real row's.
    """
    if members.height < 2:
        raise RatefitError(f"Class {members[by][0]!r} of {by!r} has 1 row, so no neighbours. Use method='up'.")
    columns = members.select(predictors).get_columns()
    numbers = {c.name: _finite_numbers(c) for c in columns if c.dtype.is_numeric() or c.dtype.is_temporal()}
    factors = {c.name: value_codes(c) for c in columns if c.name not in numbers}
    _check_levels(factors)
    nearest = _nearest(list(numbers.values()), list(factors.values()), min(neighbours, members.height - 1), rng)
    copies, extra = _shares(rows := np.arange(members.height), wanted, rng)
    origins = np.append(np.tile(rows, copies), extra)
    partners = nearest[origins, rng.integers(nearest.shape[1], size=wanted)]
    step = rng.random(wanted)
    return members[origins].with_columns(
        *(_like(members[name], x[origins] + step * (x[partners] - x[origins])) for name, x in numbers.items()),
        *(members[name].gather(_commonest(codes, nearest)[origins]) for name, codes in factors.items()),
    )


def _finite_numbers(column: pl.Series) -> Floats:
    values = column.cast(pl.Float64).to_numpy()
    if bad := int(np.count_nonzero(~np.isfinite(values))):
        raise RatefitError(
            f"{column.name!r} has a gap or an infinite value in {counted(bad)} of a class to be enlarged. "
            "Fill them, leave those rows out, or take the column out of predictors=."
        )
    return values


def _like(column: pl.Series, values: Floats) -> pl.Series:
    """Whole numbers and dates stay whole, so that the new rows have the old rows' types."""
    whole = column.dtype.is_integer() or column.dtype.is_temporal()
    return pl.Series(column.name, values.round().astype(np.int64) if whole else values).cast(column.dtype)


def _check_levels(factors: dict[str, Ints]) -> None:
    levels = {name: int(codes.max()) + 1 for name, codes in factors.items()}
    if sum(levels.values()) > _MOST_LEVELS:
        largest = max(levels, key=levels.__getitem__)
        raise RatefitError(
            f"The factors among predictors= may have {_MOST_LEVELS} levels in all, and {largest!r} alone has "
            f"{levels[largest]:,}. Group its levels, or take it out of predictors=."
        )


def _nearest(numbers: list[Floats], factors: list[Ints], neighbours: int, rng: "np.random.Generator") -> Ints:
    """Each row's neighbours, nearest first. A different level counts as much as one standard deviation."""
    from scipy.spatial import KDTree

    height = len([*numbers, *factors][0])
    scaled = [(values - values.mean()) / (values.std() or 1) for values in numbers]
    corners = [np.eye(codes.max() + 1) / np.sqrt(2) for codes in factors]
    nearest = np.empty((height, neighbours), np.int64)
    for block in np.array_split(rng.permutation(height), -(-height // _BLOCK_ROWS)):
        points = np.column_stack([x[block] for x in scaled] + [c[codes[block]] for c, codes in zip(corners, factors)])
        # The first found is the row itself, or its exact twin.
        nearest[block] = block[KDTree(points, balanced_tree=False).query(points, neighbours + 1)[1][:, 1:]]
    return nearest


def _commonest(codes: Ints, nearest: Ints) -> Ints:
    """For each row, its nearest neighbour among those with the commonest level."""
    levels = codes[nearest]
    votes = np.column_stack([(levels == level[:, None]).sum(axis=1) for level in levels.T])
    return nearest[np.arange(len(nearest)), votes.argmax(axis=1)]
