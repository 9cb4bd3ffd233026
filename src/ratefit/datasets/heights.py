"""Galton's table of the heights of parents and their adult children."""

import polars as pl

_PARENT_HEIGHTS = (64.0, 64.5, 65.5, 66.5, 67.5, 68.5, 69.5, 70.5, 71.5, 72.5, 73.0)
_COUNTS_BY_CHILD_HEIGHT = {
    61.7: (1, 1, 1, 0, 0, 1, 0, 1, 0, 0, 0),
    62.2: (0, 1, 0, 3, 3, 0, 0, 0, 0, 0, 0),
    63.2: (2, 4, 9, 3, 5, 7, 1, 1, 0, 0, 0),
    64.2: (4, 4, 5, 5, 14, 11, 16, 0, 0, 0, 0),
    65.2: (1, 1, 7, 2, 15, 16, 4, 1, 1, 0, 0),
    66.2: (2, 5, 11, 17, 36, 25, 17, 1, 3, 0, 0),
    67.2: (2, 5, 11, 17, 38, 31, 27, 3, 4, 0, 0),
    68.2: (1, 0, 7, 14, 28, 34, 20, 12, 3, 1, 0),
    69.2: (1, 2, 7, 13, 38, 48, 33, 18, 5, 2, 0),
    70.2: (0, 0, 5, 4, 19, 21, 25, 14, 10, 1, 0),
    71.2: (0, 0, 2, 0, 11, 18, 20, 7, 4, 2, 0),
    72.2: (0, 0, 1, 0, 4, 4, 11, 4, 9, 7, 1),
    73.2: (0, 0, 0, 0, 0, 3, 4, 3, 2, 2, 3),
    73.7: (0, 0, 0, 0, 0, 0, 5, 3, 2, 4, 0),
}


def galton() -> pl.DataFrame:
    """The heights in inches of 928 adult children and their parents: `parent`, `child`, `count`.

    A row is one occupied cell of the table, so fit with `repeats="count"`. Women's heights are
    multiplied by 1.08, and `parent` is the mean of the two parents. A class one inch wide has its
    midpoint. The four open-ended classes have the edge of the class beside them: 64.0 and 73.0 for
    parents, 61.7 and 73.7 for children.

    The counts are Francis Galton's (1885), as given by Stigler (1986) and in Table 1.1 of Frees,
    Regression Modeling with Actuarial and Financial Applications (2010).
    """
    cells = [
        (parent, child, count)
        for child, counts in _COUNTS_BY_CHILD_HEIGHT.items()
        for parent, count in zip(_PARENT_HEIGHTS, counts)
        if count
    ]
    return pl.DataFrame(sorted(cells), schema=["parent", "child", "count"], orient="row")
