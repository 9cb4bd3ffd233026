import json

import numpy as np
import pytest
from model.differential import RECORD, verdict
from model.differential_cases import ANY_FAMILY, USUAL_LINKS, make_case

from ratefit.design import build
from ratefit.families.family import FAMILIES

ANSWERS = {int(seed): answers for seed, answers in json.loads(RECORD.read_text(encoding="utf-8")).items()}
COMPARED = [seed for seed, answers in ANSWERS.items() if "coef" in answers]
# Data this small would otherwise always be stored whole.
LAYOUTS = {"whole": {}, "coded": {"_SMALL_MATRIX": 0}, "wide": {"_SMALL_MATRIX": 0, "_WIDE_LEVELS": 3}}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("seed", ANSWERS)
def test_a_random_model_has_the_numbers_of_r(seed, layout, monkeypatch):
    for name, value in LAYOUTS[layout].items():
        monkeypatch.setattr(build, name, value)
    assert verdict(make_case(seed), ANSWERS[seed])[1] == []


def test_the_sample_has_every_family_with_every_link():
    found = {(options["family"], options["link"]) for options in (make_case(seed).options for seed in COMPARED)}
    assert found >= {(family, link) for family in FAMILIES for link in ANY_FAMILY + USUAL_LINKS[family]}


@pytest.mark.parametrize("name", ["deviance", "coef", "se", "predicted"])
def test_the_comparison_notices_a_small_error(name):
    expected = ANSWERS[COMPARED[0]]
    wrong = np.array(expected[name], float) * 1.0001
    assert verdict(make_case(COMPARED[0]), expected | {name: wrong})[1] == [name]
