import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ratefit.formula.bases import Orthogonal
from ratefit.formula.observed import Observed
from ratefit.partitions.local import THIS_MACHINE
from ratefit.partitions.parts import Partition, Partitions


def in_parts(parts):
    return Partitions(THIS_MACHINE, [Partition("", (THIS_MACHINE.handle(part),)) for part in parts], lambda part: part)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.lists(st.floats(-1e300, 1e300), max_size=20), min_size=1, max_size=5).filter(any))
def test_quantiles_are_numpys(parts):
    tallies = [np.unique(np.array(part), return_counts=True) for part in parts]
    shares, values = [0, 0.1, 0.5, 0.77, 1], np.concatenate(parts)
    found = Observed(in_parts(tallies)).quantiles(shares)
    np.testing.assert_allclose(found, np.quantile(values, shares), rtol=1e-12, atol=1e-15 * np.abs(values).max())


def test_many_distinct_values_stay_in_their_partitions():
    rng = np.random.default_rng(1)
    values, repeats = 1e6 + rng.lognormal(size=60_000), rng.integers(0, 4, 60_000)
    observed = Observed.of(in_parts(zip(np.array_split(values, 4), np.array_split(repeats * 1.0, 4))))
    assert isinstance(observed.parts, Partitions)
    rows = values.repeat(repeats)
    assert observed.ranked(np.array([0.0, 5, 40_000])).tolist() == np.sort(rows)[[0, 5, 40_000]].tolist()
    found, expected = Orthogonal.learn(*observed.condensed(6), 6), Orthogonal.learn(rows, None, 6)
    np.testing.assert_allclose(found.norms + found.centres, expected.norms + expected.centres, rtol=1e-9)
