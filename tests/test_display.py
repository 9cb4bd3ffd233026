from xml.etree import ElementTree

import pytest

import ratefit as rf
from ratefit.significance import Test

ODD = "<b>$1 & $2"
DATA = {"y": [1, 3, 2, 5, 4, 8], "x": [1, 2, 3, 4, 5, 6], "g": [ODD] * 3 + ["z"] * 3}
EVENTS = [0, 0, 1, 0, 1, 1]


def shown(result):
    """The text of each paragraph and table row, from HTML that must be well formed."""
    page = ElementTree.fromstring(result._repr_html_().replace("<br>", "\n"))
    assert page.find(".//b") is None
    rows = [["".join(cell.itertext()) for cell in row] for row in page.iter("tr")]
    return rows + ["".join(paragraph.itertext()) for paragraph in page.iter("p")]


def test_tests():
    assert shown(Test(ODD, 2.5, (2, 7), 1e-30)) == [
        ["", "Statistic", "df", "p-value"],
        [ODD, "2.5", "2 and 7", "<2e-16"],
    ]
    assert shown(Test("DW", 2, None, 0.5))[0] == ["", "Statistic", "p-value"]
    assert f"{ODD}: n = 3, mean = 2" in shown(rf.t_test("y ~ g", DATA))[-1]
    assert shown(rf.dispersion_test(rf.lm("y ~ 1", DATA)))[-1] == "dispersion = 6.1667"


def test_evaluations():
    assert shown(rf.roc(EVENTS, DATA["x"]))[1][0] == "0.8889"
    matrix = shown(rf.confusion(EVENTS, DATA["x"], 2))
    assert matrix[1:3] == [["Actual 0", "2", "1"], ["Actual 1", "0", "3"]]
    assert ["Accuracy", "0.8333"] in matrix
    folds = shown(rf.cross_validate(rf.lm("y ~ x", DATA), folds=3))
    assert [row[:2] for row in folds[1:4]] == [["1", "2"], ["2", "2"], ["3", "2"]]


def test_reserves():
    origins = [f"{ODD} {year}" for year in (1, 2, 3)]
    result = rf.reserve(
        {"o": origins, "1": [90, 110, 100], "2": [190, 210, None], "3": [209, None, None]}, cumulative=True
    )
    rows = shown(result)
    assert rows[3][:4] == [origins[2], "100.00", "220.00", "120.00"]
    assert rows[4][:4] == ["Total", "519.00", "660.00", "141.00"]
    assert ["1", "2.0000", "2.2000"] in rows
    runs = result.simulate(500)
    rows = shown(runs)
    assert rows[0] == ["Origin", "Mean", "Std. Dev.", "50%", "75%", "95%"]
    assert float(rows[4][-1]) == pytest.approx(runs.percentile(0.95), abs=0.005)
