"""One call of a formula's function: checking its arguments, and remembering what it learns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ratefit.arrays import Floats
from ratefit.errors import RatefitError, listed, suggestion, warn
from ratefit.formula.levels import level_label
from ratefit.formula.observed import Observed
from ratefit.formula.syntax import Node
from ratefit.formula.values import Curve, Factor, Numbers, Value, as_factor
from ratefit.partitions.parts import Whole


@dataclass(frozen=True)
class Call:
    """`learnt` holds knots, means and the like by the text of the call. Once `frozen`, nothing is learnt."""

    node: Node
    learnt: dict[str, Any]
    frozen: bool
    repeats: Floats | None
    # Where the rows are in partitions, what gives the values of a call's argument x.
    elsewhere: Callable[[Node], Observed] | None = None

    def error(self, message: str) -> RatefitError:
        shown = self.node.text if len(self.node.text) <= 200 else f"{self.node.text[:200]}..."
        return self.node.error(f"In {shown}: {message}")

    def learn(self, work_out: Callable[[], Any], subject: str = "") -> Any:
        """A call that learns two things names the `subject` of the second."""
        key = f"{subject} of {self.node.text}" if subject else self.node.text
        if key not in self.learnt:
            if self.frozen:
                raise self.error("this is learnt from data, and the model holds no such value. State it as a number.")
            self.learnt[key] = work_out()
        return self.learnt[key]

    def observed(self, x: Numbers, counts: Floats | None = None) -> Observed:
        """The finite values of its argument x, to learn from. `counts` stand in for the rows' repeats."""
        if self.elsewhere is not None:
            observed = self.elsewhere(self.node)
        else:
            observed = Observed.of(Whole((x.values, self.repeats if counts is None else counts)))
        if not observed.count:
            raise self.error("no row has a finite value.")
        return observed

    def numbers(self, value: Value) -> Numbers:
        if isinstance(value, Numbers):
            return value
        if isinstance(value, Factor):
            if not value.levels:  # a column of nothing but gaps has no real type
                return Numbers(np.full(len(value.codes), np.nan))
            raise self.error(
                f"numbers are needed, but this is text or a factor ({listed(map(repr, value.levels), 4)})."
            )
        if isinstance(value, Curve):
            raise self.error("a spline or polynomial must be a term of its own.")
        raise self.error(f"numbers are needed, not {'the text ' + repr(value) if isinstance(value, str) else 'c()'}.")

    def rows(self, value: Value) -> Numbers:
        numbers = self.numbers(value)
        if not numbers.values.ndim:
            raise self.error("the first argument must come from a column.")
        return numbers

    def factor(self, value: Value) -> Factor:
        return value if isinstance(value, Factor) else as_factor(self.rows(value))

    def constants(self, name: str, value: Value) -> list[float | str]:
        if isinstance(value, list):
            return value
        if isinstance(value, str):
            return [value]
        if isinstance(value, Numbers) and not value.values.ndim:
            number = float(value.values)
            return [bool(number) if value.kind == "condition" and not np.isnan(number) else number]
        raise self.error(f"{name} must be stated in the formula, as in c(1, 2, 3), and not taken from a column.")

    def labels(self, name: str, value: Value) -> list[str]:
        return [level_label(item) for item in self.constants(name, value)]

    def floats(self, name: str, value: Value, like: Numbers | None = None) -> list[float]:
        """Stated numbers; or dates, where they go with the dates `like`."""
        items = self.constants(name, value)
        if like is not None and like.kind == "date":
            items = [self.day(item) if isinstance(item, str) else item for item in items]
        if any(isinstance(item, str) or np.isnan(item) for item in items):
            raise self.error(f"{name} must be numbers.")
        return [float(item) for item in items]

    def number(self, name: str, value: Value) -> float:
        items = self.floats(name, value)
        if len(items) != 1 or np.isinf(items[0]):
            raise self.error(f"{name} must be one finite number.")
        return items[0]

    def whole(self, name: str, value: Value, least: int, most: int) -> int:
        number = self.number(name, value)
        if not number.is_integer() or not least <= number <= most:
            raise self.error(f"{name} must be a whole number from {least} to {most:,}.")
        return int(number)

    def flag(self, name: str, value: Value | None, default: bool) -> bool:
        if value is None:
            return default
        if not isinstance(value, Numbers) or value.values.ndim or float(value.values) not in (0, 1):
            raise self.error(f"{name} must be TRUE or FALSE.")
        return bool(value.values)

    def day(self, text: str) -> float:
        import datetime

        try:
            return (datetime.datetime.fromisoformat(text) - datetime.datetime(1970, 1, 1)) / datetime.timedelta(1)
        except (ValueError, TypeError):
            raise self.error(f'{text!r} is not a date. Write dates as "2024-12-31".') from None

    def notice_absent(self, labels: list[str], factor: Factor) -> None:
        """Warn of a stated level that the fitted data lacks, since it may be misspelt."""
        known = set(factor.levels)
        absent = [label for label in labels if label not in known and label != "nan"]
        if absent and known and not self.frozen:
            hint = suggestion(absent[0], factor.levels)
            warn(f"In {self.node.text}: no row has the level {listed(map(repr, absent))}. {hint}")
