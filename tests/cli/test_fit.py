from math import log
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

POISSON = "--family poisson --exposure years --json"


def test_a_poisson_fit_has_the_closed_form(ratefit):
    result = ratefit(f"fit book.csv claims~area {POISSON}")
    assert result.json["coef"] == approx({"(Intercept)": 0, "areaB": log(2), "areaC": log(4)}, abs=1e-7)
    assert result.json["se"]["areaB"] == approx((1 / 2 + 1 / 10) ** 0.5, rel=1e-4)
    assert result.json["deviance"] == approx(2 * (3 * log(3 / 4) + 5 * log(5 / 4)))
    assert (result.json["nobs"], result.err) == (6, "")


def test_without_a_family_it_is_least_squares(ratefit):
    found = ratefit("fit book.csv claims~age --weights years --where 'age > 20' --json").json
    slope, intercept = np.polyfit([30, 40, 50, 60, 70], [1, 3, 5, 2, 2], 1, w=np.sqrt([1, 2, 2, 1, 0.5]))
    assert found["coef"] == approx({"(Intercept)": intercept, "age": slope})
    assert "1 by --where" in ratefit("fit book.csv claims~age --where 'age > 20'").out
    assert ratefit("fit book.csv age~1 --repeats claims --json").json["nobs"] == 14


def test_the_link_and_the_shape_are_passed_on(ratefit):
    assert ratefit("fit book.csv claims~age --family tweedie --power 1.25 --json").json["power"] == 1.25
    found = ratefit("fit book.csv claims~age --family negative_binomial --theta 3 --link sqrt --json").json
    assert (found["theta"], found["link"]) == (3, "sqrt")


def test_base_levels(ratefit):
    assert "areaB" not in ratefit(f"fit book.csv claims~area --base largest {POISSON}").json["coef"]
    Path("two.csv").write_text("y,f,k\n1,<65,1\n2,>=65,1\n4,<65,2\n7,>=65,2\n")
    found = ratefit("fit two.csv 'y ~ f + factor(k)' --base 'f=>=65' --base 'factor(k)=2' --json").json
    assert found["coef"] == approx({"(Intercept)": 6.5, "f<65": -2, "factor(k)1": -4})


def test_json_is_strict_and_keeps_the_cautions(ratefit):
    Path("none.csv").write_text("Claims\narea,n\nA,1\nA,2\nB,0\nB,0\n")
    result = ratefit("fit none.csv n~area --family poisson --json")
    assert result.json["coef"]["areaB"] is None
    assert result.json["cautions"] == result.err.splitlines()
    assert "row 2" in result.err and "--where" in result.err and "where=" not in result.err


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("book.csv claims~aera", "Did you mean 'area'"),
        ("absent.csv y~x", "Cannot read absent.csv"),
        ("absent.csv y~x --family poison", "--family poison is not known"),
        ("absent.csv y~x --save nowhere/model.json", "Cannot write"),
        ("book.csv claims~area --save ./book.csv", "would be overwritten"),
        ("book.csv claims~aera --save model.json", "aera"),
        ("book.csv claims~area --exposure years", "Add --family"),
        ("book.csv claims~area --base largest --base area=B", "largest, alone"),
        ("book.csv claims~area --base area=A --base area=B", "two levels"),
        ("book.csv claims-1~area --family gamma", '--where "claims - 1 > 0"'),
        ("book.csv claims~area --power high", "--power"),
    ],
)
def test_refusals(refusal, line, says):
    assert says in refusal(f"fit {line}")


def test_a_lone_argument_is_told_what_it_lacks(refusal):
    assert "The formula is missing" in refusal("fit book.csv")
    assert "DATA is missing" in refusal("fit claims~area")
