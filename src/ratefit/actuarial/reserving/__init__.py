"""Claims reserves from a run-off triangle."""

from ratefit.actuarial.reserving.reserves import reserve

__all__ = ["reserve"]
