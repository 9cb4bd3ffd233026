"""Pricing: from policies and claims to a rating plan, its exports, and the checks on it."""

from ratefit.actuarial.pricing.building import rating_plan
from ratefit.actuarial.pricing.claims import AttachedClaims, attach_claims
from ratefit.actuarial.pricing.moves import Dislocation, dislocation
from ratefit.actuarial.pricing.plan import RatingPlan
from ratefit.actuarial.pricing.stability import Consistency, consistency

__all__ = [
    "AttachedClaims",
    "Consistency",
    "Dislocation",
    "RatingPlan",
    "attach_claims",
    "consistency",
    "dislocation",
    "rating_plan",
]
