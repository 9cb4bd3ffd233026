import json

import pytest
from model.differential import RECORD, differences, make_case

from ratefit.design import build

ANSWERS = json.loads(RECORD.read_text(encoding="utf-8"))
# Data this small would otherwise always be stored whole.
LAYOUTS = {"whole": {}, "coded": {"_SMALL_MATRIX": 0}, "wide": {"_SMALL_MATRIX": 0, "_WIDE_LEVELS": 3}}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("seed", ANSWERS)
def test_a_random_model_has_the_numbers_of_r(seed, layout, monkeypatch):
    for name, value in LAYOUTS[layout].items():
        monkeypatch.setattr(build, name, value)
    assert differences(make_case(int(seed)), ANSWERS[seed]) == []


def test_the_comparison_notices_a_small_error():
    seed, expected = next(iter(ANSWERS.items()))
    assert differences(make_case(int(seed)), expected | {"deviance": expected["deviance"] * 1.0001}) == ["deviance"]
