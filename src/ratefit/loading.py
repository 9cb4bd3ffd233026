"""Opening whatever was saved."""

import os
from typing import Any

from ratefit.errors import RatefitError
from ratefit.model import saving as models
from ratefit.model.documents import built, read_document


def load(path: str | os.PathLike[str]) -> Any:
    """A saved `Model` or `RatingPlan`, which predicts exactly as the original did."""
    document = read_document(path)
    if document.get("format") == models.FORMAT:
        return built(document, models.VERSION, models.model_from, path)
    from ratefit.actuarial.pricing import saving as plans  # which a model need not wait for

    if document.get("format") == plans.FORMAT:
        return built(document, plans.VERSION, plans.plan_from, path)
    raise RatefitError(
        f"{path} is not a saved ratefit model or plan, or is cut short. Write one with save() or --save."
    )
