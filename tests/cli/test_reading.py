from dataclasses import fields
from pathlib import Path

import pytest

from ratefit.data.reading import ReadOptions


@pytest.mark.parametrize("command", ["fit", "predict", "describe"])
def test_every_option_of_the_reader_is_a_flag(ratefit, command):
    shown = ratefit(f"{command} --help").out
    assert [field.name for field in fields(ReadOptions) if f"--{field.name.replace('_', '-')} " not in shown] == []


def test_the_flags_reach_the_reader(ratefit):
    text = "x\ntown~cost~day~zip\nskip~~~\nОмск~1,500~03/04/45~12\nОМСК~nil~04/05/45~13\nОмск~-999~~14\nall~9~~\n"
    Path("odd.txt").write_bytes(text.encode("cp1251"))
    found = ratefit(
        "describe odd.txt --json --encoding cp1251 --separator '~' --decimal , --header-row 2 --skip-rows 3 --totals "
        "--names 2=paid --types zip=text --gaps -999 --zeros nil --date-order mdy --earliest-year 1900 --case merge"
    ).json
    assert found["types"] == {"town": "text", "paid": "number", "day": "date", "zip": "text"}
    assert (found["numbers"][0]["mean"], found["dates"][0]["first"]) == (0.75, "1945-03-04")
    assert found["text"][0]["commonest"] == [{"level": "Омск", "n": 3}]


def test_a_doubt_names_flags_that_settle_it(ratefit, refusal):
    Path("odd.csv").write_text("level,n\n1,1\n2,2\n3,3\ntbc,4\n")
    message = refusal("describe odd.csv")
    assert "rf.read" not in message
    for way_out in ("--gaps tbc", "--types level=text"):
        assert way_out in message
        ratefit(f"describe odd.csv {way_out}")


@pytest.mark.parametrize("flag", ["--names age", "--types zip", "--types age=txt", "--date-order x", "--sheet 2"])
def test_a_wrong_flag_is_named(refusal, flag):
    assert flag.split()[0] in refusal(f"describe book.csv {flag}")
