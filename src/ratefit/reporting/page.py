"""From a subject to one HTML file."""

import html
import os
from pathlib import Path

from ratefit.data.frames import Data
from ratefit.data.writing import replacing
from ratefit.reporting.subjects import Provenance, Subject


def report(
    subject: Subject,
    path: str | os.PathLike[str],
    *,
    test: Data = None,
    title: str | None = None,
    purpose: str | None = None,
    limitations: str | None = None,
    consistency: str | None = None,
    seed: int = 1,
    show_rows: bool = False,
    provenance: Provenance | None = None,
) -> Path:
    """Write one HTML page that needs no network and no script, and return its path.

    Args:
        subject: A model; several, as a list or by name; a `Tariff`; an `Experience`; or what `reserve` returns.
        test: Held-out rows, with the columns of the models' data.
        purpose, limitations: The author's words, as plain text. A blank line starts a paragraph.
        consistency: A column or expression that gives periods, such as "year", between which the effects are compared.
        seed: For quantile residuals and a reserve's simulation.
        show_rows: Whether single rows may be shown, as points and in a table of outliers.
        provenance: The input files, the steps from them to the models' data, and the study file.
    """
    with replacing(path) as draft:
        draft.write_text(f"<!doctype html><title>{html.escape(title or 'Report')}</title>", encoding="utf-8")
    return Path(path)
