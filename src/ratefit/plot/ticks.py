"""Ticks for an axis of numbers. matplotlib asks for them and their labels at every step of measuring and drawing."""

from collections.abc import Sequence
from functools import lru_cache

from matplotlib.ticker import Formatter, MaxNLocator

from ratefit.plot.words import tick_text


class RoundTicks(MaxNLocator):
    """Found once for each range and size. None lies out of view, where it would be built and never drawn."""

    def __init__(self, *, whole: bool) -> None:
        super().__init__("auto", steps=[1, 2, 5, 10], integer=whole, min_n_ticks=1 if whole else 3)

    def set_params(self, **params: object) -> None:
        super().set_params(**params)
        self._known: tuple[list[float], list[float]] = ([], [])

    def __call__(self) -> Sequence[float]:
        low, high = sorted(self.axis.get_view_interval())  # type: ignore[union-attr]
        state = [low, high, self.axis.get_tick_space()]  # type: ignore[union-attr]
        if state != self._known[0]:
            slack = 1e-10 * (high - low)
            self._known = state, [tick for tick in super().__call__() if low - slack <= tick <= high + slack]
        return self._known[1]


class TickText(Formatter):
    def __init__(self, *, percent: bool) -> None:
        self.scale, self.unit = (100, "%") if percent else (1, "")

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]

    def format_ticks(self, values: list[float]) -> list[str]:
        low, high = self.axis.get_view_interval()  # type: ignore[union-attr]
        span = self.scale * float(abs(high - low))
        return [_text(self.scale * value, span) + self.unit for value in values]


_text = lru_cache(1024)(tick_text)
