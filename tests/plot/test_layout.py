import io
import pickle
from itertools import combinations

import matplotlib
import numpy as np
import polars as pl
import pytest
from plot.drawn import saved

from ratefit import plot


@pytest.fixture(scope="module")
def named(short):
    return short.with_columns(trade=pl.format("Commercial vehicle of the schedule, class {}", "area"))


def places(figure):
    return np.array([ax.get_position().extents for ax in figure.axes])


@pytest.mark.parametrize("scale", [0.75, 1.6])
@pytest.mark.parametrize("draw", [plot.box, plot.histogram])
def test_long_names_fit_after_resizing(named, draw, scale):
    figure = draw(named, "cost", by="trade")
    figure.set_size_inches(scale * figure.get_size_inches())
    saved(figure)
    boxes = [ax.get_tightbbox(for_layout_only=True) for ax in figure.axes]
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


@pytest.mark.parametrize("addition", ["none", "title", "equal"])
def test_panels_stand_where_constrained_layout_puts_them(named, addition):
    ours, theirs = plot.qq(named, "cost", by="sex"), plot.qq(named, "cost", by="sex")
    theirs.set_layout_engine("constrained")
    for figure in (ours, theirs):
        if addition == "title":
            figure.suptitle("Costs\nof claims")
        if addition == "equal":
            figure.axes[0].set_box_aspect(1)
        saved(figure)
    np.testing.assert_allclose(places(ours), places(theirs), atol=0.004)


def test_a_save_draws_once_and_keeps_the_layout_even_if_it_fails(short):
    figure, draws = plot.scatter(short, "x", "cost"), []
    layout = figure.get_layout_engine()
    figure.canvas.mpl_connect("draw_event", draws.append)
    saved(figure, "pdf")
    assert len(draws) == 1
    with pytest.raises(ValueError, match="not supported"):
        saved(figure, "nonesuch")
    assert figure.get_layout_engine() is layout


def test_cropping_other_settings_and_copies_are_laid_out_alike(named):
    first, *others = (plot.box(named, "cost", by="trade") for _ in range(3))
    others.append(pickle.loads(pickle.dumps(first)))
    saved(first)
    others[0].savefig(io.BytesIO(), bbox_inches="tight")
    with matplotlib.rc_context({"figure.autolayout": True}):
        saved(others[1])
    saved(others[2])
    for figure in others:
        np.testing.assert_allclose(places(figure), places(first), atol=0.004)


def test_ticks_follow_the_range_the_size_and_the_users_settings(short):
    ax = plot.scatter(short, "x", "cost").axes[0]
    ax.set_xlim(-1, 61)
    assert list(ax.get_xticks()) == [0, 10, 20, 30, 40, 50, 60]
    ax.figure.set_figwidth(2.2)
    assert list(ax.get_xticks()) == [0, 20, 40, 60]
    ax.locator_params(axis="x", nbins=13)
    assert list(ax.get_xticks()) == list(range(0, 61, 5))
