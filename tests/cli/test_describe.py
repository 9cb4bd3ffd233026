from pathlib import Path

import pytest
from pytest import approx

from ratefit.cli import frequencies

CLAIMS = (
    "Claims\nsex,cause,day,cost,n\nm,fire,31/01/2024,10,1\nf,theft,01/03/2024,30,4\nm,fire,,50,1\nm,,02/02/2024,,2\n"
)


def test_numbers_text_dates_and_decisions(ratefit):
    Path("claims.csv").write_text(CLAIMS)
    result = ratefit("describe claims.csv cause day cost --json")
    (cost,), (cause,), (day,) = (result.json[key] for key in ("numbers", "text", "dates"))
    assert result.json["types"] == {"cause": "text", "day": "date", "cost": "integer"}
    assert (cost["n"], cost["missing"], cost["mean"], cost["sd"]) == (3, 1, 30, approx(20))
    assert cause["commonest"] == [{"level": "fire", "n": 2}, {"level": "theft", "n": 1}]
    assert day == {"variable": "day", "n": 3, "missing": 1, "first": "2024-01-31", "last": "2024-03-01"}
    assert "the day comes first" in result.err and result.json["cautions"] == result.err.splitlines()
    assert "fire (2), theft (1)" in ratefit("describe claims.csv").out


@pytest.mark.parametrize("large", [0, 100])
def test_groups_repeats_and_a_condition(ratefit, monkeypatch, large):
    monkeypatch.setattr(frequencies, "_ROWS_WORTH_NUMBA", large)
    Path("claims.csv").write_text(CLAIMS)
    found = ratefit("describe claims.csv --by sex --repeats n --json").json
    assert [(row["sex"], row["n"], row["missing"]) for row in found["text"]] == [("f", 4, 0), ("m", 2, 2)]
    assert [(row["sex"], row["n"], row["missing"]) for row in found["numbers"]] == [("f", 4, 0), ("m", 2, 2)]
    assert ratefit("describe claims.csv 'cost / 10' --where 'cost > 10' --json").json["numbers"][0]["mean"] == 4


def test_only_the_commonest_levels_are_listed(ratefit):
    Path("text.csv").write_text("\n".join(["level", *"gfedcbagg"]))
    (found,) = ratefit("describe text.csv --json").json["text"]
    assert (found["levels"], [each["level"] for each in found["commonest"]]) == (7, list("gabcd"))


def test_a_files_text_cannot_steer_the_terminal(ratefit):
    Path("text.csv").write_text("note,n\n\x1b[2Jgone,1\n")
    assert "\\x1b[2Jgone" in ratefit("describe text.csv").out
