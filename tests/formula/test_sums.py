import numpy as np
import pytest

from ratefit.formula.sums import extremes_by, sorter, sums_by


@pytest.fixture(params=[0, 300, 50_000], ids=["no rows", "NumPy", "compiled"])
def rows(request):
    rng = np.random.default_rng(request.param)
    return rng.choice([0, 1, 3, 6], request.param).astype(np.int8), rng.normal(size=request.param)


def test_totals_are_those_of_each_codes_rows(rows):
    codes, values = rows
    whole = (values * 1000).astype(np.int64) + 2**45 + 1
    counts, sums, exact = sums_by(np.where(codes == 6, -1, codes), 7, [None, values, whole])
    assert counts.tolist() == [np.sum(codes == code) for code in range(7)]
    assert sums == pytest.approx([values[codes == code].sum() for code in range(7)])
    assert exact.tolist() == [sum(whole[codes == code].tolist()) for code in range(7)]


def test_extremes_are_infinite_where_a_code_has_no_rows(rows):
    codes, values = rows
    least, most = extremes_by(codes, 7, values)
    assert least.tolist() == [values[codes == code].min(initial=np.inf) for code in range(7)]
    assert most.tolist() == [values[codes == code].max(initial=-np.inf) for code in range(7)]


def test_sorting_by_code_is_stable(rows):
    codes, values = rows
    assert np.array_equal(sorter(codes, 7)(values), values[codes.argsort(kind="stable")])
