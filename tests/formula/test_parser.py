import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ratefit as rf
from ratefit.data.frames import as_table
from ratefit.formula.columns import column
from ratefit.formula.functions import FUNCTIONS
from ratefit.formula.parser import MAX_LENGTH, parse_expression
from ratefit.formula.syntax import column_node
from ratefit.formula.terms import expand, updated

pytestmark = pytest.mark.filterwarnings("ignore::ratefit.RatefitWarning")
seeded = settings(max_examples=200, derandomize=True, deadline=None, database=None)

OPERATORS = [*"+-*/^:&|<>", "%in%", "%%", "%/%", "==", "!=", "<="]
ATOMS = ["x", "k", "a", "flag", "day", "holed", "patchy", "0", "1", "2", "3", "0.5", "1e308", "NA", "Inf", "TRUE", "T"]
ATOMS += ['"north"', '"2021-01-01"', "c()", "c(1, 5)", "c(0, 4, 9)", 'c("east", "u")', "."]
KEYWORDS = ["", "", "", "", "", "df = ", "knots = ", "labels = ", "levels = ", "Boundary.knots = ", "na.rm = "]


def compound(inner):
    arguments = st.lists(st.builds(str.__add__, st.sampled_from(KEYWORDS), inner), max_size=3).map(", ".join)
    return st.one_of(
        st.builds("{}({})".format, st.sampled_from([*FUNCTIONS, "offset", "cbind"]), arguments),
        st.builds("{} {} {}".format, inner, st.sampled_from(OPERATORS), inner),
        st.builds(str.format, st.sampled_from(["({})", "-{}", "!{}"]), inner),
    )


expressions = st.recursive(st.sampled_from(ATOMS), compound, max_leaves=6)
jumbles = st.lists(st.sampled_from([*ATOMS, *OPERATORS, *"()~,=`\"'\\ ", "ns(", "::"]), max_size=12).map("".join)


@seeded
@given(st.text(max_size=30) | jumbles, st.sampled_from(["", "y ~ "]))
def test_any_text_gives_terms_or_a_ratefit_error(text, start):
    with contextlib.suppress(rf.RatefitError):
        terms = expand(start + text, ["x", "a b"])
        assert expand(terms.text).intercept == terms.intercept
    with contextlib.suppress(rf.RatefitError):
        assert updated(expand("y ~ x + a"), start + text).response is not None


@seeded
@given(expressions)
def test_any_expression_gives_a_column_or_a_ratefit_error(frames, text):
    with contextlib.suppress(rf.RatefitError):
        assert len(column(as_table(frames[0]), text)) == len(frames[0])


@seeded
@given(expressions)
def test_printing_keeps_the_tree(text):
    with contextlib.suppress(rf.RatefitError):
        node = parse_expression(text)
        again = parse_expression(node.text)
        assert [(part.kind, part.text) for part in again.walk()] == [(part.kind, part.text) for part in node.walk()]


@seeded
@given(st.text(max_size=8) | st.sampled_from(["True", "NA", "1x", ".5", "a\\n", "a\n"]))
def test_any_column_name_can_be_written(name):
    node = parse_expression(column_node(name).text)
    assert (node.kind, node.value) == ("name", name)


def test_escapes_in_text():
    assert parse_expression(r'"caf\u00e9\t\"\\"').value == 'café\t"\\'


@pytest.mark.parametrize(
    ("formula", "place", "words"),
    [
        ("y ~ a + * b", "* b", "Expected a column"),
        ("y ~ sum insured", "insured", "backquotes"),
        ("y ~ log(x", "", "Expected a comma or )"),
        ("y ~ a + `b", "`b", "never closed"),
        ("y ~ a ~ b", "~ b", "one ~"),
        ("y ~ I(1 < x < 2)", "< 2)", "do not chain"),
        ("y ~ a + 1/x", "/x", "write I(1/x)"),
        ("y ~ x * 1", "* 1", "write I(x * 1)"),
        ("y ~ x^0.5", "0.5", "write I(x^0.5)"),
        ("y ~ a + x > 1", "> 1", "inside I()"),
        ("y ~ a:offset(x)", "offset(x)", "Add it with +"),
    ],
)
def test_an_error_points_at_its_place(formula, place, words):
    with pytest.raises(rf.RatefitError) as caught:
        expand(formula)
    message, shown, caret = str(caught.value).split("\n")
    assert words in message
    assert shown[caret.index("^") :] == place


MANY = [f"x{k}" for k in range(300)]
TOO_MUCH = {
    "length": "x + " * MAX_LENGTH,
    "brackets": "(" * 5_000 + "x" + ")" * 5_000,
    "chain": ":".join(MANY),
    "crossing": "*".join(MANY[:40]),
    "power": f"({'+'.join(MANY)})^300",
    "repeated crossings": "+".join([f"({'*'.join(MANY[:11])})"] * 200),
}


@pytest.mark.parametrize("case", TOO_MUCH)
def test_limits(case):
    with pytest.raises(rf.RatefitError, match="limit"):
        expand(f"y ~ {TOO_MUCH[case]}")
