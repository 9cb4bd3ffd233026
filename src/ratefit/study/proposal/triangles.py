"""Recognising a run-off triangle."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import permutations
from typing import Any

import numpy as np

from ratefit.actuarial.reserving.layouts import read_cells
from ratefit.actuarial.reserving.triangle import make_triangle
from ratefit.data.table import Table
from ratefit.errors import RatefitError
from ratefit.study.proposal.columns import Column
from ratefit.study.wording import recorded

_MOST_PERIOD_COLUMNS = 6
_MOST_CELLS = 100_000


def find_triangle(table: Table, columns: list[Column]) -> dict[str, Any] | None:
    """The keys of [reserve], if the rows or the gaps have a triangle's shape."""
    for layout in _layouts(columns, table.height):
        with suppress(RatefitError), recorded():
            cells = read_cells(table, layout["origin"], layout["development"], layout.get("value"))
            triangle = make_triangle(cells, cumulative=False)
            past = triangle.past
            if min(past.shape) >= 3 and not past.all():
                rises = (np.diff(triangle.payments) >= 0)[past[:, 1:]]
                return layout | {"cumulative": bool(rises.mean() > 0.8)}
    return None


def _layouts(columns: list[Column], rows: int) -> Iterator[dict[str, Any]]:
    if rows > _MOST_CELLS or len(columns) < 3:
        return
    periods = [c for c in columns if 3 <= c.distinct <= rows - 3 and not c.values.has_nulls()]
    # A triangle has the same shape either way round, so names and values must tell the origin.
    periods = sorted(periods[:_MOST_PERIOD_COLUMNS], key=lambda c: (c.suggests("development"), not c.is_year))
    for origin, development in permutations(periods, 2):
        amounts = [c for c in columns if c.is_number and c not in (origin, development)]
        if amounts and origin.distinct * development.distinct >= rows:
            value = next((c for c in amounts if c.suggests("amount", "claim")), amounts[-1])
            yield {"origin": origin.name, "development": development.name, "value": value.name}
    first, *others = columns
    if first.distinct == rows:
        amounts = [c for c in others if c.is_number]
        # A full column before the first period, such as premium, would look like a period too.
        if names := [c.name for c in amounts if not c.suggests("price", "exposure")]:
            yield {"origin": first.name, "development": names}
