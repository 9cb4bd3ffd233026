"""Separators, headers, and the rows that are not data."""

import pytest

from ratefit import RatefitError

CLEAN = "zone,age,cost\nnorth,30,1.5\nsouth,41,20.25\neast,52,300.0\n"
TABLE = {"zone": ["north", "south", "east"], "age": [30, 41, 52], "cost": [1.5, 20.25, 300.0]}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        *(CLEAN.replace(",", separator) for separator in (";", "\t", "|", ", ", " , ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\r\r\n", ",,\n", "\n\n", "\n , ,\n")),
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.replace("5\n", "5,\n"),
        "\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "".join(f",{line}\n" for line in CLEAN.splitlines()),
        *(
            "".join(separator.join(f'"{cell}"' for cell in line.split(",")) + "\n" for line in CLEAN.splitlines())
            for separator in (",", ", ", " ,")
        ),
    ],
)
def test_ways_of_saving_change_nothing(columns, text):
    assert columns(text) == TABLE


@pytest.mark.parametrize(
    ("above", "row"),
    [
        ("Motor claims\n\n", 3),
        ("Motor claims,,\n,,\n", 3),
        ("Report,Claims\nExported,2024-01-31\nRows,3\n", 4),
        ('Rims of 17" and more\n', 2),
        ('"Motor\nclaims"\n', 2),
        ("Risk,Risk,Money\n", 2),
        ("Risk,,Money\n", 2),
    ],
)
def test_title_rows_are_skipped(columns, above, row):
    assert columns(above + CLEAN, f"names from row {row}") == TABLE


@pytest.mark.parametrize("above", ["\n", "\r\n\r\n", "\nClaims\n\n", "\ufeff\n"])
def test_no_row_is_lost_below_empty_lines(columns, above):
    assert columns(above + "k,n\n" + "a,1\n" * 300, "row 4" if "Claims" in above else None)["n"] == [1] * 300


def test_title_with_another_separator(columns):
    assert columns("Claims, 2024\n" + CLEAN.replace(",", ";"), "row 2") == TABLE
    assert columns("Claims, 2024\na;b\n1;2\n3;4\n", "row 2") == {"a": [1, 3], "b": [2, 4]}


def test_details_above_a_narrow_table(columns):
    assert columns("Report,Claims\nRows,2\n\nzone,n\na,1\nb,2\n", "row 4") == {"zone": ["a", "b"], "n": [1, 2]}


def test_a_semicolon_in_every_value_is_no_separator(columns):
    text = "cover,n\n" + "fire;theft,1\n" * 50
    assert columns(text) == {"cover": ["fire;theft"] * 50, "n": [1] * 50}


def test_units_row(columns):
    assert columns(CLEAN.replace("cost\n", "cost\n,years,(EUR)\n"), "row 2, which gives units") == TABLE


def test_short_rows_and_unnamed_columns(columns):
    assert columns("a;b;c\n1\n2;3\n4;5;6\n") == {"a": [1, 2, 4], "b": [None, 3, 5], "c": [None, None, 6]}
    assert columns('"","zone"\n"1","a"\n"2","b"\n', "'column_1'") == {"column_1": [1, 2], "zone": ["a", "b"]}
    assert columns("a,b,\n1,5,x\n7,2,y\n", "'column_3'") == {"a": [1, 7], "b": [5, 2], "column_3": ["x", "y"]}


@pytest.mark.parametrize("periods", [("1", "2", "3"), ("12", "24", "36"), ("1", "2", "5")])
def test_a_triangle_has_numbers_for_names(columns, periods):
    found = columns(f"year,{','.join(periods)}\n2020,10,15,17\n2021,11,16\n2022,14\n")
    assert list(found) == ["year", *periods]
    assert found[periods[1]] == [15, 16, None]


def test_one_column(columns):
    assert columns("cost\n1,5\n20,25\n", "comma is the decimal") == {"cost": [1.5, 20.25]}
    assert columns("cost\n1\n\n3\n\n") == {"cost": [1, None, 3]}


def test_spaces_as_separator(columns):
    text = CLEAN.replace(",", "   ")
    with pytest.raises(RatefitError, match="--separator ' '"):
        columns(text)
    assert columns(text, separator=" ") == TABLE
    assert columns("sum insured\n1 200\n34 000\n") == {"sum insured": [1200, 34000]}


def test_marks_left_by_exports(columns):
    assert columns('zip,n\n="007",1\n="012",2\n\x1a') == {"zip": ["007", "012"], "n": [1, 2]}


def test_a_small_count_beside_a_gap_is_no_total(columns):
    assert columns("age,n\n31,1\n42,1\n33,0\n,2\n")["n"] == [1, 1, 0, 2]


def test_no_header_is_not_guessed(columns):
    text = CLEAN.partition("\n")[2]
    with pytest.raises(RatefitError, match="Row 1 holds numbers.*--header-row 0"):
        columns(text)
    assert columns(text, header_row=0, names={1: "zone", 2: "age", 3: "cost"}) == TABLE


def test_layout_by_hand(columns):
    text = "x:y:z\n" + CLEAN.replace(",", ":").replace("south", "west:1:2\nsouth") + "last:0:0\n"
    assert columns(text, separator=":", header_row=2, skip_rows=[4], totals=True) == TABLE


@pytest.mark.parametrize("filler", [0, 500])
def test_a_long_row_is_named(columns, filler):
    with pytest.raises(RatefitError, match=f"Row {filler + 5} has 4 cells and the header has 3"):
        columns(CLEAN + "north,1,2\n" * filler + "west,60,1,200\n")


def test_quotation_marks(columns):
    assert columns('rim,n\n17" alloy,1\n"a, ""b""\nc",2\n')["rim"] == ['17" alloy', 'a, "b"\nc']
    with pytest.raises(RatefitError, match="Row 3 has a quotation mark that is not closed"):
        columns(CLEAN.replace("south", '"south'))


@pytest.mark.parametrize(
    "foot",
    [
        "Total,,321.75\n",
        "Grand total:,123,321.75\n",
        "\nTOTAL,41,322\n\nSource: our books\n",
        "Total motor,,321.75\n",
        ",,321.75\n",
        "Total,,\n",
    ],
)
def test_totals_are_left_out(columns, foot):
    assert columns(CLEAN + foot, "holds totals") == TABLE


def test_total_can_be_a_level(columns):
    assert columns("loss,n\nTotal,1\nPartial,2\nTotal,3\n")["n"] == [1, 2, 3]
    assert columns("loss,n\nTheft,1\nFire,2\nTotal loss,7\n")["n"] == [1, 2, 7]
    assert columns("loss,n\nTheft,1\nFire,2\nGlass,4\n,3\n")["n"] == [1, 2, 4, 3]
    assert columns("loss,n,cost\nTheft,1,5\nFire,1,8\nGlass,0,4\nTotal loss,2,90\n")["n"] == [1, 1, 0, 2]


def test_a_total_that_does_not_add_up_is_asked_about(columns):
    text = "loss,n\nPartial,1\nNone,2\nTotal,7\n"
    with pytest.raises(RatefitError, match="last row, 4, says 'Total'.*--totals.*--no-totals"):
        columns(text)
    assert columns(text, totals=False)["n"] == [1, 2, 7]
    assert columns(text, totals=True)["n"] == [1, 2]


@pytest.mark.parametrize("foot", ["Grand Total,10\n", ""])
def test_subtotals_are_refused(columns, foot):
    text = "zone,n\nN,1\nN,2\nN Total,3\nS,3\nS,4\nS Total,7\n" + foot
    with pytest.raises(RatefitError, match=r"subtotals.*skip_rows=\[4, 7\]"):
        columns(text)
    assert columns(text, "totals" if foot else None, skip_rows=[4, 7])["n"] == [1, 2, 3, 4]


def test_a_short_last_row_is_data(columns):
    assert columns(CLEAN + "far west coast\n")["zone"][-1] == "far west coast"


def test_a_repeated_header_is_named(columns):
    with pytest.raises(RatefitError, match="'age' in row 5"):
        columns(CLEAN + CLEAN)


def test_two_columns_of_one_name(columns):
    with pytest.raises(RatefitError, match="Columns 1 and 3 are both named 'a'.*--names 3=a_2"):
        columns("a,b,a\n1,2,3\n")
    assert columns("a,b,a\n1,2,3\n", names={3: "c"}) == {"a": [1], "b": [2], "c": [3]}
    assert columns("a,b,a\n1,2,1\n", "a copy of 'a'") == {"a": [1], "b": [2]}
