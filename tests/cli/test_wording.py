import pytest

from ratefit.cli.wording import in_flags


@pytest.mark.parametrize(
    ("python", "flags"),
    [
        ("Leave them out with where=.", "Leave them out with --where."),
        ('Use where="y > 0", or family="tweedie".', 'Use --where "y > 0", or --family tweedie.'),
        ("power=2.5 must lie", "--power 2.5 must lie"),
        ("use rf.read(..., header_row=0) or --header-row 0; or", "use --header-row 0; or"),
    ],
)
def test_options_become_flags(python, flags):
    assert in_flags(python) == flags


@pytest.mark.parametrize(
    "text",
    ["log(x, base=2) fails", "no level 'type=A'", "Bad:\n  y ~ power=1\n      ^", "in/family=a/x.csv", "level==1"],
)
def test_the_users_words_stay(text):
    assert in_flags(text) == text
