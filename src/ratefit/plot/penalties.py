"""What a penalty did: the coefficients' paths, the cross-validation, and each level's credibility."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.errors import RatefitError, check_share, listed, suggestion
from ratefit.formula.levels import UNSEEN
from ratefit.formula.variables import factors_named
from ratefit.inference.effects import RATIOS
from ratefit.model.model import Model, check_model
from ratefit.model.path_sizes import largest_first
from ratefit.model.penalties import Penalised
from ratefit.plot import canvas, marks
from ratefit.plot.canvas import BLUE, COLOURS, INK, ORANGE, Panels
from ratefit.plot.clouds import ALL_POINTS, Scale, draw_cloud
from ratefit.plot.factors import effect_name, exposure_label
from ratefit.plot.words import distinct_labels, literal
from ratefit.significance import critical_value

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_FAINT = "#c3c9d0"
_NAMED_LEVELS = 3


def path(model: Model, *, ax: Axes | None = None) -> Figure:
    """Each penalised coefficient at each strength tried. The eight that move the rows most at the chosen one are named.

    For fuse(), the lines are those of the finest bands or levels, coloured by term; they part where a step is taken.

    Args:
        model: Fitted with `fuse()`, or with an `ElasticNet` that has no strength.
        ax: A matplotlib Axes to draw on, in place of a new figure.
    """
    record, tried = _validated(model, "path")
    assert record.coefficients is not None
    strengths, chosen = tried["strength"].to_numpy(), int(tried["chosen"].to_numpy().argmax())
    groups = _fused_lines(record) if model.options.penalty is None else _net_lines(model, chosen)
    ax, entries = canvas.single(ax, (9, 4.8)), []
    for (name, columns), colour in zip(groups[: len(COLOURS)], COLOURS):
        entries.append((_draw_paths(ax, strengths, record.coefficients[columns], "paths", colour, 1.5), name))
    if others := [column for _, columns in groups[len(COLOURS) :] for column in columns]:
        faint = _draw_paths(ax, strengths, record.coefficients[others], "other paths", _FAINT, 0.8)
        faint.set_zorder(1.5)
        entries.append((faint, f"{len(others):,} more"))
    entries.append((_strength_axis(ax, tried), "Chosen"))
    canvas.label(ax, y="Coefficient", title="Coefficient paths")
    canvas.legend(ax, entries, "beside")
    return canvas.figure_of(ax)


def _net_lines(model: Model, chosen: int) -> list[tuple[str, list[str]]]:
    return [(model.predictor.coding.shortened(name), [name]) for name in largest_first(model, chosen)]


def _fused_lines(record: Penalised) -> list[tuple[str, list[str]]]:
    assert record.coefficients is not None
    terms = record.terms.filter(penalty="fused")["term"]
    return [(term, [name for name in record.coefficients.columns if name.startswith(term)]) for term in terms]


def _draw_paths(ax: Axes, strengths: Floats, coefficients: pl.DataFrame, name: str, colour: str, width: float) -> Any:
    """As one line with gaps, since there may be thousands."""
    values = np.vstack([coefficients.to_numpy(), np.full(coefficients.width, np.nan)])
    x = np.tile(np.append(strengths, np.nan), coefficients.width)
    return marks.line(ax, x, values.T.ravel(), name, colour, width if coefficients.width < 10 else 0.8)


def cross_validation(model: Model, *, ax: Axes | None = None) -> Figure:
    """The held-out deviance at each strength tried. A bar is one standard error of its excess over the least.

    Args:
        model: Fitted with `fuse()`, or with an `ElasticNet` that has no strength.
        ax: A matplotlib Axes to draw on, in place of a new figure.
    """
    tried = _validated(model, "cross_validation")[1].filter(pl.col("held_out").is_finite() | pl.col("chosen"))
    strengths, deviance, error = (tried[name].to_numpy() for name in ("strength", "held_out", "std_error"))
    ax, least = canvas.single(ax), int(np.nanargmin(deviance))
    marks.strokes(ax, (strengths, strengths), (deviance - error, deviance + error), "errors", canvas.SKY)
    marks.dots(ax, strengths, deviance, "held out", BLUE, 4)
    marks.rule(ax, deviance[least])
    lowest = marks.dots(ax, strengths[[least]], deviance[[least]], "least", ORANGE, 7)
    counts = [_count(tried["edf"][row]) for row in (least, int(tried["chosen"].to_numpy().argmax()))]
    entries = [(lowest, f"Least: {counts[0]}"), (_strength_axis(ax, tried), f"Chosen: {counts[1]}")]
    canvas.label(ax, y="Held-out deviance", title="Cross-validation")
    canvas.legend(ax, entries, "above")
    canvas.note(ax, "A bar is one standard error of the excess over the least.")
    return canvas.figure_of(ax)


def _count(edf: float) -> str:
    return f"{round(edf, 1):,g} effective coefficient{'s' * (round(edf, 1) != 1)}"


def _validated(model: Model, function: str) -> tuple[Penalised, pl.DataFrame]:
    check_model(model, f"{function}()")
    record = model.penalised
    if record is not None and record.path is not None:
        return record, record.path
    raise RatefitError(
        f"{function}() needs a cross-validated strength. Fit with fuse(), or with an ElasticNet that has no strength."
    )


def _strength_axis(ax: Axes, tried: pl.DataFrame) -> Any:
    """It returns the line at the chosen strength."""
    chosen = ax.axvline(tried.filter("chosen")["strength"][0], color=INK, linewidth=1, linestyle=":", gid="chosen")
    canvas.log_axis(ax, "x")
    canvas.label(ax, "Strength of the penalty")
    return chosen


def credibility(model: Model, term: str | None = None, *, level: float = 0.95, ax: Panels = None) -> Figure:
    """Each level of a `cred()` factor against its exposure: its credibility, and beside that its shrunk effect.

    The three highest and lowest levels are named.

    Args:
        model: Fitted with a `cred()` term.
        term: The term or its column. It may be left out if there is only one.
        level: The share of the true effects, by their estimated variance, between the dotted lines.
        ax: Two matplotlib Axes, in place of a new figure.
    """
    check_model(model, "credibility()")
    check_share("level", level)
    name, levels, sd = _credible_levels(model, term)
    exposure, effects = levels["exposure"].to_numpy(), levels["estimate"].to_numpy()
    ratio, axes = model.link in RATIOS, canvas.panels(ax, 2, size=(10, 4.4))
    size = exposure_label(model)
    _draw_levels(axes[0], exposure, levels["credibility"].to_numpy(), log=False)
    axes[0].set_ylim(-0.02, 1.02)
    canvas.number_axis(axes[0].yaxis, percent=True)
    canvas.label(axes[0], size, "Credibility", f"Credibility of {name}", room=44)
    dots = "Dots are darker where more lie." if levels.height > ALL_POINTS else "Each is a dot."
    canvas.note(axes[0], f"There are {levels.height:,} levels. {dots}")

    shown = np.exp if ratio else np.asarray
    _draw_levels(axes[1], exposure, effects, log=ratio)
    reach = critical_value(level, np.inf) * sd
    for limit in shown([-reach, reach]):
        axes[1].axhline(limit, color=ORANGE, linewidth=1, linestyle=":", gid="spread")
    marks.rule(axes[1], 1 if ratio else 0)
    if ratio:
        canvas.log_axis(axes[1], "y")
    _name_extremes(axes[1], exposure, shown(effects), levels["level"])
    canvas.label(axes[1], size, effect_name(model), "Against an average level", room=44)
    canvas.note(axes[1], f"About {100 * level:g}% of true effects lie between the dotted lines.")
    return canvas.figure_of(axes[0])


def _credible_levels(model: Model, term: str | None) -> tuple[str, pl.DataFrame, float]:
    """The term's name, its levels that have exposure, and the standard deviation of their true effects."""
    record, coding = model.penalised, model.predictor.coding
    if record is None or record.credibility is None:
        raise RatefitError("credibility() needs a model with a cred() factor as a term of its own.")
    known = record.credibility["term"].unique(maintain_order=True).to_list()
    nodes = [node for node in coding.terms.variables if node.text in known]
    found = nodes if term is None else factors_named(term, nodes, required=False)
    if term is None and len(found) > 1:
        raise RatefitError(f"The model has {listed(known)}. Name one.")
    if not found:
        raise RatefitError(f"The model has no cred() term {term!r}. {suggestion(str(term), known)}")
    label = found[0].text
    levels = record.credibility.filter(pl.col("level") != UNSEEN, pl.col("exposure") > 0, term=label)
    return found[0].subject.brief, levels, record.terms.filter(term=label)["sd"][0]


def _draw_levels(ax: Axes, exposure: Floats, values: Floats, *, log: bool) -> None:
    """The cloud is thinned on the scales that it is drawn on. With `log`, the values are logarithms."""
    x, y = Scale.of(np.log(exposure), "exposure"), Scale.of(values, "effect")
    draw_cloud(ax, replace(x, values=exposure), replace(y, values=np.exp(values)) if log else y)
    canvas.log_axis(ax, "x")


def _name_extremes(ax: Axes, exposure: Floats, effects: Floats, levels: pl.Series) -> None:
    """In a column at the right edge, so that no two names can overlap."""
    order = np.argsort(-effects, kind="stable").tolist()
    count = min(_NAMED_LEVELS, len(order) // 2)
    rows = [*order[:count], *order[len(order) - count :]]
    heights = [*(0.97 - 0.06 * np.arange(count)), *(0.03 + 0.06 * np.arange(count)[::-1])]
    leader = {"arrowstyle": "-", "color": _FAINT, "linewidth": 0.6, "relpos": (0, 0.5)}
    for row, height, name in zip(rows, heights, distinct_labels(levels.gather(rows).to_list(), 24)):
        spot = exposure[row], effects[row]
        words = ax.annotate(name, spot, (1.02, height), "data", "axes fraction", leader, va="center", size=8)
        literal(words).set_color(INK)
