"""Regression for actuaries: R's formulas and R's numbers, fast."""

import lazy_loader

from ratefit import forks as _forks  # noqa: F401  (it must be there before any fork)

# A small job should not wait for the modules that it does not use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
