"""The first seeds of each target. run.py makes long runs."""

import random

import pytest
from fuzzing.run import TARGETS, outcome

# tests/study/test_file.py runs changed studies. Damaged Parquet may make polars end the process.
SEEDS = dict.fromkeys(TARGETS.keys() - {"study", "parquet"}, 25)
SEEDS |= {"parse": 200, "fit": 50, "model": 60, "plan": 8, "workbook": 8}


@pytest.mark.filterwarnings("ignore::ratefit.RatefitWarning")
@pytest.mark.parametrize("name", sorted(SEEDS))
def test_every_input_gives_a_result_or_a_ratefit_error(name, tmp_path):
    outcomes = set()
    for seed in range(SEEDS[name]):
        trial = TARGETS[name](random.Random(seed), tmp_path)
        print(seed, ascii(next(trial)))  # pytest shows it if the input fails
        outcomes.add(outcome(trial))
    assert outcomes == {"accepted", "refused"}
