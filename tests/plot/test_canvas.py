import gc
import pickle
import subprocess
import sys
import weakref
from itertools import pairwise

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from plot.drawn import artists, saved, texts, words

import ratefit as rf
from ratefit import plot
from ratefit.plot.words import distinct_labels, tick_text

AWKWARD = ["$5 to $10", "_a", r"$\foo$", "<b>"]


def test_importing_leaves_matplotlib_alone_and_drawing_leaves_pyplot():
    script = """import sys, ratefit.plot
assert "matplotlib" not in sys.modules
assert ratefit.plot.box([1, 2, 3])._repr_png_().startswith(b"\\x89PNG")
assert "matplotlib.pyplot" not in sys.modules"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_settings_stay_and_figures_are_freed(frequency):
    before = dict(dict.items(matplotlib.rcParams))
    figure = weakref.ref(plot.observed_fitted(frequency, "area"))
    gc.collect()
    assert figure() is None
    assert dict(dict.items(matplotlib.rcParams)) == before


def test_axes_are_used(short, frequency):
    figure = Figure()
    axes = figure.subfigures(1, 2)[0].subplots(2, 3)
    assert plot.qq(short, "x", ax=axes[0, 0]) is figure
    assert plot.diagnostics(frequency, ax=axes[:, 1:]) is figure
    assert [bool(artists(ax, "points")) for ax in axes.flat] == [True, True, True, False, True, True]
    with pytest.raises(rf.RatefitError, match="4 matplotlib Axes"):
        plot.diagnostics(frequency, ax=axes[1, 0])


@pytest.mark.parametrize("kind", ["ticks", "legend", "titles", "columns"])
def test_users_text_stays_text(kind):
    name, rng = r"$\bar$", np.random.default_rng(1)
    data = {name: AWKWARD * 10, "y": rng.normal(size=40), "g": ["u"] * 20 + ["v"] * 20}
    figure = {
        "ticks": lambda: plot.relativities(rf.lm("y ~ .", data), name),
        "legend": lambda: plot.observed_fitted(rf.lm("y ~ g", data), ["g", name]),
        "titles": lambda: plot.qq(data, "y", by=name),
        "columns": lambda: plot.correlation({text: rng.normal(size=9) for text in AWKWARD}),
    }[kind]()
    assert b"<b>" not in saved(figure, "svg")  # and drawing \foo as mathematics would have failed
    assert all(text in words(figure) for text in AWKWARD)
    assert not any(text.get_parse_math() for text in texts(figure) if "$" in text.get_text())


def test_forty_long_names_differ_fit_and_do_not_overlap():
    levels = [f"Commercial vehicle of the schedule, class {k}, with comprehensive cover and extras" for k in range(40)]
    data = {"trade": levels * 3, "y": np.random.default_rng(1).normal(size=120)}
    figure = plot.relativities(rf.lm("y ~ trade", data), "trade")
    assert saved(figure, "svg").count(b"<path") < 250
    figure.draw_without_rendering()
    labels = figure.axes[0].get_yticklabels()
    assert all(any(f"class {k}," in label.get_text() for label in labels) for k in range(40))
    boxes = [label.get_window_extent() for label in labels]
    assert all(box.x0 >= 0 for box in boxes)
    assert not any(a.overlaps(b) for a, b in pairwise(boxes))


def test_labels_that_differ_only_in_spaces_stay_apart():
    assert distinct_labels(["a b", "a  b", "c"], 20) == ["a b (1)", "a b (2)", "c"]


@pytest.mark.parametrize(
    ("value", "span", "text"),
    [
        (12500, 5e4, "12,500"),
        (2.5e6, 1e7, "2.5M"),
        (0.1 + 0.2, 1, "0.3"),
        (-1e-17, 1, "0"),
        (2021, 4, "2021"),
        (np.float64(-2e-7), 1e-6, "−2e−7"),
    ],
)
def test_tick_text(value, span, text):
    assert tick_text(value, span) == text


def test_a_figure_with_a_long_log_axis_can_be_pickled():
    figure = plot.box([1, 10, 100, 1000, 10_000], log=True)
    copy = pickle.loads(pickle.dumps(figure))
    assert "1,000" in [text.get_text() for text in copy.axes[0].get_xticklabels()]
