"""Rates and relativities level by level, over bars of exposure."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from ratefit import explore
from ratefit.arrays import Floats
from ratefit.data.frames import Data
from ratefit.errors import RatefitError
from ratefit.evaluate import by_factor
from ratefit.formula.levels import UNSEEN
from ratefit.formula.values import Numbers, from_series
from ratefit.inference import effects
from ratefit.model.model import Model
from ratefit.plot import canvas, marks
from ratefit.plot.canvas import BLUE, COLOURS, INK, ORANGE
from ratefit.plot.inputs import MOST_LEVELS
from ratefit.plot.levels import LevelAxes, level_names
from ratefit.plot.relations import mark_dates
from ratefit.plot.words import shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def observed_fitted(
    model: Model, by: str | Sequence[str], data: Data = None, *, bands: int = 20, ax: Axes | None = None
) -> Figure:
    """`rf.observed_fitted`: observed rates as dots and fitted ones as a line. A second factor gives the colours.

    Args:
        model: A fitted model.
        by: One column or expression, or a list of two. They need not be in the model.
        data: Other rows than those fitted, such as a test set.
        bands: A number with more values is cut into at most this many bands of about equal rows; into four, if it comes
            second.
        ax: A matplotlib Axes to draw on, in place of a new figure.
    """
    table = by_factor.observed_fitted(model, by, data, bands=bands)
    names = [model.predictor.coding.shortened(name) for name in ([by] if isinstance(by, str) else by)]
    frame, groups, notes = _lay_out(ax, table, names, exposure_label(model))
    keys = []
    for (name, part), colour in zip(groups, COLOURS):
        fitted = _draw_rates(frame, part, "fitted", colour if len(names) > 1 else ORANGE)
        observed = marks.dots(frame.ax, *frame.xy(part["place"], part["observed"]), "observed", colour)
        keys.append(((fitted, observed), name))
    response, unit = model.formula.split(" ~ ")[0], by_factor.exposure_name(model)
    rate = f"{response} per unit of {unit}" if unit else f"Mean of {response}"
    frame.label(names[0], rate, f"Observed and fitted by {' and '.join(names)}")
    if len(names) == 1:
        _legend(frame, [(observed, "Observed"), (fitted, "Fitted")])
    else:
        _legend(frame, keys, names[1])
        notes.insert(0, "Dots are observed and lines fitted.")
    return canvas.finished(frame.ax, " ".join(notes))


def one_way(
    data: Data,
    by: str,
    *,
    exposure: str | None = None,
    claims: str | None = None,
    amount: str | None = None,
    where: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """One rate of `rf.one_way`: frequency from `claims`, loss cost from `amount`, or severity from both.

    Args:
        data: A table, or the path of a file.
        by: One factor.
        exposure: A column of exposure. Without it, the first two are plain means.
        claims: A column of claim counts.
        amount: A column of claim amounts.
        where: A condition that the rows must meet, such as "claims > 0".
        ax: A matplotlib Axes to draw on, in place of a new figure.
    """
    if not isinstance(by, str) or (claims is None and amount is None):
        raise RatefitError("one_way() draws a rate by one factor. Give by= a name, and claims=, amount= or both.")
    table = explore.one_way(data, by, exposure=exposure, claims=claims, amount=amount, where=where)
    rate = "severity" if claims and amount else "frequency" if claims else "loss_cost"
    total, unit, size = (amount, claims, "claims") if rate == "severity" else (claims or amount, exposure, "exposure")
    table = table.select(level=pl.first(), rate=rate, exposure=size if unit else "n")
    frame, ((_, part),), notes = _lay_out(ax, table, [by], unit or "Rows")
    rates = part["rate"].to_numpy()
    places, rates = part["place"].to_numpy()[~np.isnan(rates)], rates[~np.isnan(rates)]
    marks.boxes(frame.ax, *frame.xy((places - 0.2, places + 0.2), (0 * rates, rates)), "rates", BLUE)
    (frame.ax.set_xlim if frame.sideways else frame.ax.set_ylim)(None if (rates < 0).any() else 0)
    name = f"{total} per unit of {unit}" if unit else f"Mean of {total}"
    frame.label(by, name, f"{rate.replace('_', ' ').capitalize() if unit else name} by {by}")
    return canvas.finished(frame.ax, " ".join(notes))


def relativities(model: Model, term: str, *, at: object = None, level: float = 0.95, ax: Axes | None = None) -> Figure:
    """`rf.relativities`: a factor's levels with their intervals, or a number's curve with its band.

    The base is a ring. A level with no finite estimate is an arrow at the edge, and an aliased one a cross.

    Args:
        model: A fitted, loaded or stated model.
        term: A term, a column, or an interaction with a factor.
        at: For a number, the points at which to work out its curve.
        level: Of the intervals.
        ax: A matplotlib Axes to draw on, in place of a new figure.
    """
    table = effects.relativities(model, term, at=at, level=level)
    names, ratio = table.columns[:-6], effects.RATIOS.get(model.link)
    table = table.rename({table.columns[-6]: "effect"})
    curve = not isinstance(table.dtypes[0], pl.Enum)
    shrunk = [name for name in names if name.startswith("cred(")]
    for name in shrunk:  # it has no exposure, and would only use up a place
        table = table.filter(pl.col(name) != UNSEEN)
    frame, groups, notes = _lay_out(ax, table, names, exposure_label(model), curve=curve)
    keys = []
    for k, ((name, part), colour) in enumerate(zip(groups, COLOURS)):
        if not curve:
            part = part.with_columns(pl.col("place") + 0.7 * ((k + 0.5) / len(groups) - 0.5))
        keys.append((_draw_effects(frame, part, colour, curve=curve), name))
    marks.rule(frame.ax, 1 if ratio else 0, upright=frame.sideways)
    drawn = table.select(pl.col("effect", "lower", "upper")).to_numpy()
    drawn = drawn[np.isfinite(drawn) & (drawn > 0)]
    if ratio and len(drawn) and drawn.max() > 8 * drawn.min():
        frame.log_values()
    scale = effect_name(model)
    frame.label(names[0], scale, f"{scale} by {' and '.join(names)}")
    if len(names) > 1:
        _legend(frame, keys, names[1])
    said = ["The ring is the base."] * any("base" in part["note"] for _, part in groups)
    said += ["Levels are shrunk, and compared with an average one."] * bool(shrunk)
    said += [f"Intervals are {100 * level:g}%."] * table["lower"].is_not_null().any()
    said += ["No intervals are valid after selection."] * bool(model.penalised and model.penalised.selects)
    said += ["Arrows: no finite estimate."] * (effects.NO_ESTIMATE in table["note"])
    said += ["Crosses: aliased."] * (effects.ALIASED in table["note"])
    said += [f"At {table['held'][0]}."] * (table["held"][0] is not None)
    return canvas.finished(frame.ax, " ".join(said + notes))


def effect_name(model: Model) -> str:
    scale = model.formula.split(" ~ ")[0] if model.link == "identity" else "the link scale"
    return effects.RATIOS[model.link].capitalize() if model.link in effects.RATIOS else f"Effect on {scale}"


def exposure_label(model: Model) -> str:
    parts = [part for part in (by_factor.exposure_name(model), model.options.weights) if part]
    return " × ".join(parts) or ("Trials" if model.formula.startswith("cbind(") else "Rows")


def _lay_out(
    ax: Axes | None, table: pl.DataFrame, names: list[str], exposure: str, *, curve: bool = False
) -> tuple[LevelAxes, list[tuple[str, pl.DataFrame]], list[str]]:
    """The axes with their exposure bars; each colour's rows, with a `place` on the axis; and what was left out."""
    if table.is_empty():
        raise RatefitError("There are no rows to draw.")
    notes: list[str] = []
    rows = table.select(pl.nth(range(len(names), table.width))).with_columns(pl.col("exposure").fill_null(0))
    rows = rows.with_columns(group=level_names(table.to_series(1)) if len(names) > 1 else pl.lit(""))
    order = level_names(table.to_series(1).unique().sort(nulls_last=True)).to_list() if len(names) > 1 else [""]
    extra = 0.6 + 0.065 * min(max(map(len, order)), 44) if len(names) > 1 else 0
    width: float | Floats = 0.8
    if curve:
        x = from_series(table.to_series())
        assert isinstance(x, Numbers)
        rows = rows.with_columns(place=x.values)
        frame = LevelAxes(canvas.single(ax, (canvas.SIZE[0] + extra, canvas.SIZE[1])))
        mark_dates(frame.ax, x)
        width = 0.85 * np.diff(np.unique(x.values)).min(initial=np.ptp(x.values) or 1)
    else:
        rows = _largest(rows.with_columns(level=level_names(table.to_series())), "level", names[0], MOST_LEVELS, notes)
        rows = rows.with_columns(place=pl.col("level").rle_id().cast(pl.Float64))
        frame = LevelAxes.of(ax, rows["level"].unique(maintain_order=True).to_list(), extra_width=extra)
    totals = rows.group_by("place", maintain_order=True).agg(pl.col("exposure").sum())
    if totals["exposure"].sum():
        frame.exposure_bars(totals["place"].to_numpy(), totals["exposure"].to_numpy(), shortened(exposure, 30), width)
    rows = _largest(rows, "group", names[-1], len(COLOURS), notes)
    return frame, [(name, rows.filter(group=name)) for name in order if name in rows["group"]], notes


def _largest(rows: pl.DataFrame, key: str, name: str, most: int, notes: list[str]) -> pl.DataFrame:
    totals = rows.group_by(key, maintain_order=True).agg(pl.col("exposure").sum())
    if totals.height <= most:
        return rows
    which = "largest" if totals["exposure"].sum() else "first"
    notes.append(f"The {most} {which} of {totals.height:,} levels of {shortened(name, 24)} are drawn.")
    kept = totals.sort("exposure", descending=True, maintain_order=True)[key].head(most)
    return rows.filter(pl.col(key).is_in(kept.to_list()))


def _draw_rates(frame: LevelAxes, part: pl.DataFrame, name: str, colour: str) -> Any:
    """A line with a tick at each level, so that a level with no neighbour still shows."""
    drawn = marks.line(frame.ax, *frame.xy(part["place"], part[name]), name, colour, 1.1 if frame.sideways else 1.6)
    drawn.set(marker="|" if frame.sideways else "_", markersize=8, markeredgewidth=1.6)
    return drawn


def _draw_effects(frame: LevelAxes, part: pl.DataFrame, colour: str, *, curve: bool) -> Any:
    ax, note = frame.ax, part["note"].fill_null("").to_numpy()
    place, effect, lower, upper = (part[name].to_numpy() for name in ("place", "effect", "lower", "upper"))
    unbounded = note == effects.NO_ESTIMATE
    finite = np.where(unbounded, np.nan, effect)
    if curve:
        ax.fill_between(place, lower, upper, color=colour, alpha=0.2, linewidth=0, gid="intervals")
        drawn = marks.line(ax, place, finite, "effects", colour)
    else:
        marks.strokes(ax, *frame.xy((place, place), (lower, upper)), "intervals", colour, 1.5)
        drawn = marks.dots(ax, *frame.xy(place, finite), "effects", colour, 6)
    ring = marks.dots(ax, *frame.xy(place[note == "base"], effect[note == "base"]), "base", "white", 7)
    ring.set(markeredgecolor=INK, markeredgewidth=1.4, zorder=3)
    edge = ax.get_yaxis_transform() if frame.sideways else ax.get_xaxis_transform()
    for rows, height, shapes, name in (
        (unbounded & (effect <= 0), 0.025, "v<", effects.NO_ESTIMATE),
        (unbounded & (effect > 0), 0.975, "^>", effects.NO_ESTIMATE),
        (note == effects.ALIASED, 0.025, "xx", effects.ALIASED),
    ):
        if rows.any():
            spots = frame.xy(place[rows], np.full(rows.sum(), height))
            ax.plot(*spots, shapes[frame.sideways], color=ORANGE, markersize=7, transform=edge, gid=name)
    return drawn


def _legend(frame: LevelAxes, entries: list[tuple[Any, str]], title: str | None = None) -> None:
    canvas.legend(frame.ax, entries, "beside" if title or frame.sideways else "above", title)
