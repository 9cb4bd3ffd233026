from datetime import date

import pytest

from ratefit import RatefitError


@pytest.mark.parametrize(
    "values",
    [["Smith, John", "Doe, Jane"], ["Smith", "Doe", "Lee, Al"], ["1 High St, Leeds", "2 Low Rd, York, UK"]],
)
def test_one_column_of_phrases_keeps_its_commas(columns, values):
    assert columns("\n".join(["name", *values]), says="one column") == {"name": values}


def test_one_column_of_values_keeps_its_commas(columns):
    assert columns("x\n1,234,567\n12,000\n800\n") == {"x": [1234567, 12000, 800]}
    assert columns("x\n$1,234.50\nNA\n$12,000.00\n") == {"x": [1234.5, None, 12000]}
    assert columns("x\n1,5\nNA\n2,25\n", says="decimal mark") == {"x": [1.5, None, 2.25]}
    assert columns("x\nJan 31, 2024\nFeb 3, 2024\n") == {"x": [date(2024, 1, 31), date(2024, 2, 3)]}


def test_a_title_is_not_taken_for_a_columns_name(columns):
    assert columns("Motor\nname,city\nAl,Rome\n", says="row 2") == {"name": ["Al"], "city": ["Rome"]}
    assert columns("Motor\nname, age\nAl, 30\nBo, 41\n", says="row 2") == {"name": ["Al", "Bo"], "age": [30, 41]}
    assert columns("Motor\nname, city\nAl, Rome\n", header_row=2) == {"name": ["Al"], "city": ["Rome"]}


def test_a_title_or_a_name_is_asked_about(columns):
    text = "cause\nfire,theft\nflood\nfire,theft\n"
    with pytest.raises(RatefitError, match="may be a title.*--separator ';'"):
        columns(text)
    assert columns(text, separator=";") == {"cause": ["fire,theft", "flood", "fire,theft"]}


def test_no_break_spaces_are_spaces(columns):
    assert columns("sales\xa0area,n\nSouth\xa0East,1\nSouth East,2\n") == {
        "sales area": ["South East"] * 2,
        "n": [1, 2],
    }
