"""Regression for actuaries: R's formulas and R's numbers, fast."""

import lazy_loader

# A small job should not wait for the modules that it does not use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
