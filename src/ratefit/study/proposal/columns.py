"""What a column's name and values suggest that it is."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.caching import cached_property
from ratefit.data.columns import is_text
from ratefit.formula.syntax import name_text

# Each is sought in a name's words, which are in lower case with a space on both sides.
HINTS = {
    "identifier": r" (id|key|uuid|guid|index|ref|reference|serial) | id(pol|cl|cust)|(row|case|obs)(num|no|id) "
    r"|(policy|pol|claim|member|contract|customer|case|row|obs|account) ?(id|no) "
    r"|(policy|member|contract|customer|case|row|obs|account) ?(num|number|nr|nbr) ",
    "exposure": r"expos| exp (weights?|years?) | (earned|policy|person|life|vehicle|car) years |^ (insured|years) $",
    "time": r" (duration|time|years|months|days) ",
    "claim": r"claim|clm|accident| (events?|sinistres?|actual|defaults?|defaulted|frequency) $",
    "exit": r"death| dead | died |surrender|lapse|churn|cancel",
    "count": r"count(?!ry|y)| (nb|n|num|number|freq) |^ num",
    "amount": r"amount| amt |cost|cst|loss|paid|payment|incurred|severity|expen(d|se)|charge|chg ",
    "average": r"severity| (average|avg|mean) ",
    "target": r"^ (y|y 1|response|target|outcome) $| sales ",
    "prediction": r" (expected|predicted|prediction|fitted|standard) ",
    "price": r"premium| (price|tariff) ",
    "afterwards": r" (exit|termination|cause|settled|settlement|closed) |cause ",
    "history": r" (prior|previous|prev|past|last|history|free|no|ncd|since|rider|benefit|insured|assured) ",
    "repeats": r"^ (count|n|number|freq|frequency) $",
    "development": r"dev|delay|lag| age ",
    "rank": r"rank|order|position|place|ile ",
    "code": r"zip|post ?code| (code|region|zone|class|make|state|territory) ",
}


@dataclass(frozen=True, eq=False)
class Column:
    values: pl.Series

    @property
    def name(self) -> str:
        return self.values.name

    @property
    def text(self) -> str:
        """Its name in a formula."""
        return name_text(self.name)

    @cached_property
    def words(self) -> str:
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d)|(?<=\d)(?=[A-Za-z])", " ", self.name)
        return f" {' '.join(re.findall(r'[a-z0-9]+', spaced.lower()))} "

    def suggests(self, *hints: str) -> bool:
        return any(re.search(HINTS[hint], self.words) for hint in hints)

    @property
    def is_number(self) -> bool:
        return self.values.dtype.is_numeric() or self.values.dtype == pl.Boolean

    @property
    def is_text(self) -> bool:
        return is_text(self.values.dtype)

    @cached_property
    def numbers(self) -> Floats:
        """NaN in a gap."""
        return self.values.cast(pl.Float64).to_numpy()

    @cached_property
    def present(self) -> Floats:
        return self.numbers[~np.isnan(self.numbers)]

    @cached_property
    def distinct(self) -> int:
        return self.values.drop_nulls().n_unique()

    @cached_property
    def is_quantity(self) -> bool:
        return (
            self.is_number and self.distinct > 0 and bool(np.isfinite(self.present).all() and self.present.min() >= 0)
        )

    @cached_property
    def is_whole(self) -> bool:
        return self.is_number and bool((self.present == np.floor(self.present)).all())

    @property
    def is_count(self) -> bool:
        return self.is_quantity and self.is_whole

    @property
    def is_flag(self) -> bool:
        return self.is_count and self.distinct == 2 and bool(self.present.max() == 1)

    @property
    def is_year(self) -> bool:
        return self.is_count and bool(self.present.min() >= 1900 and self.present.max() <= 2200)

    @cached_property
    def is_axis(self) -> bool:
        """An age, or what rises by even steps down a table. It is set beforehand, and so is no outcome."""
        if not self.is_whole or self.suggests("rank"):
            return False
        steps = np.unique(np.diff(self.present))
        return " age " in self.words or (len(steps) == 1 and bool(steps[0] > 0))

    @property
    def is_skewed(self) -> bool:
        """With a long tail to the right."""
        deviations = self.present / np.abs(self.present).max()
        deviations = deviations - deviations.mean()
        return bool((deviations**3).mean() > 1.25 * (deviations**2).mean() ** 1.5)

    @cached_property
    def is_identifier(self) -> bool:
        """By its name; or text that hardly repeats; or whole numbers that count the rows off."""
        if not (self.is_text or self.is_whole):
            return False
        rows = len(self.values)
        if self.suggests("identifier") and self.distinct > min(50, rows / 2):
            return True
        if self.is_text:
            return rows >= 20 and self.distinct > 0.9 * rows
        if rows < 200 or self.distinct < rows or self.suggests("amount", "claim", "target"):
            return False
        return self.values.is_sorted() or bool(np.ptp(self.present) < 2 * rows)
