"""Seeds and sizes for whatever is drawn at random."""

import numpy as np

from ratefit.errors import RatefitError


def check_count(option: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise RatefitError(f"{option}={value!r} must be a whole number, {least} or more.")


def generator(seed: int) -> np.random.Generator:
    """None is refused: NumPy would take it as a wish for different numbers on each run."""
    check_count("seed", seed, least=0)
    return np.random.default_rng(seed)
