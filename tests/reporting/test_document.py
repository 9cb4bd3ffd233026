import pickle

import pytest

import ratefit as rf
from ratefit.errors import cautions_held, warn
from ratefit.reporting.document import Document


@pytest.mark.parametrize("travel", [lambda caution: caution, lambda caution: pickle.loads(pickle.dumps(caution))])
def test_extrapolation_is_flagged_once_even_from_a_worker(travel):
    model, page = rf.lm("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]}), Document(seed=1, show_rows=False)
    with cautions_held() as cautions:
        model.predict({"x": [90]})
    for what in ("The lift", "The calibration"):
        with page.attempt(what):
            warn(travel(cautions[0]))
    assert [concern.text for concern in page.concerns] == [
        "The lift goes beyond the data: x is outside its fitted range of 1 to 4 in 1 row, as far as 90."
    ]
