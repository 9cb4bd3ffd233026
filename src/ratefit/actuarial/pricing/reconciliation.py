"""Modelled against actual losses, and the claims that each model saw."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ratefit.actuarial.pricing.components import Component


@dataclass(frozen=True)
class Reconciliation:
    """A plan's modelled totals beside the actual ones.

    They are over the policies fitted, as they were: before any hold, selection, loading or trend.
    None where not known.
    """

    exposure: float | None = None
    actual: float | None = None
    modelled: float | None = None
    frequency_claims: float | None = None
    severity_claims: float | None = None

    @property
    def ratio(self) -> float | None:
        """Modelled over actual."""
        return self.modelled / self.actual if self.modelled is not None and self.actual else None

    def cautions(self) -> Iterator[str]:
        counted, costed = self.frequency_claims, self.severity_claims
        if counted is not None and costed is not None and abs(counted - costed) > 1e-6 * counted:
            effect = "" if self.ratio is None else f" Modelled losses are {self.ratio - 1:+z.1%} from the actual."
            yield (
                f"The frequency model saw {counted:,.0f} claims, but the severity model saw {costed:,.0f}.{effect} If "
                "both are meant to cover the same claims, count only those with an amount, as attach_claims() does, "
                "and give the severity model each row's count as exposure=."
            )


def reconcile(parts: Sequence[Component], modelled: float | None) -> Reconciliation:
    """A severity model's exposure is its number of claims."""
    exposures, actuals = zip(*((None, None) if part.portfolio is None else part.portfolio.totals for part in parts))
    claims = (actuals[0], exposures[1]) if len(parts) > 1 else ()
    return Reconciliation(exposures[0], actuals[-1], modelled, *claims)
