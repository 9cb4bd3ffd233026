"""How much memory the rows may take."""

import os
import re

from ratefit.errors import RatefitError

DEFAULT_BYTES = 10**9
_UNITS = {"kb": 10**3, "mb": 10**6, "gb": 10**9, "tb": 10**12}


def memory_budget() -> int:
    """In bytes: RATEFIT_MEMORY, or else 1 GB."""
    setting = os.environ.get("RATEFIT_MEMORY")
    if not setting:
        return DEFAULT_BYTES
    size = re.fullmatch(r"\s*(\d{1,9}(?:\.\d+)?) *([kmgt]b)\s*", setting.lower())
    if size is None:
        raise RatefitError(f"RATEFIT_MEMORY is {setting!r}. Set it to a size such as 500MB or 8GB, or unset it.")
    return int(float(size[1]) * _UNITS[size[2]])


def size_text(count: float) -> str:
    unit = max((unit for unit, size in _UNITS.items() if size <= count), key=_UNITS.__getitem__, default="kb")
    return f"{count / _UNITS[unit]:.3g} {unit.upper()}"
