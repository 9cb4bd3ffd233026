"""Where the data came from, what became of its rows, and what reproduces the page."""

import hashlib
import math
import platform
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path

import polars as pl

from ratefit.data.columns import total_of
from ratefit.data.partitioned import outline
from ratefit.data.sources import Source
from ratefit.data.table import Table
from ratefit.errors import counted
from ratefit.evaluate.by_factor import exposure_name
from ratefit.formula.columns import named_node
from ratefit.model.model import Model
from ratefit.model.partitioned_sample import PartitionedSample
from ratefit.model.sample import Sample
from ratefit.partitions.parts import Parts, Whole
from ratefit.reporting import cells
from ratefit.reporting.document import FEWEST_ROWS, Document
from ratefit.reporting.subjects import DataStep, Provenance

_MANY_GAPS = 0.01


def write_data(
    page: Document, provenance: Provenance, models: Mapping[str, Model], test: Source | None, *, predictive: bool
) -> None:
    """A `predictive` study should have held rows out."""
    fitted = {name: model for name, model in models.items() if model.account.given}
    if not (fitted or provenance.files or provenance.steps or provenance.cautions):
        return
    page.chapter("The data")
    for caution in provenance.cautions:
        page.flag(caution)
    files = provenance.files
    columns = [cells.words("File", (Path(file.path).name for file in files))]
    columns += [
        cells.words("Holds", (file.role for file in files)),
        cells.amounts("Rows", (file.rows for file in files)),
    ]
    page.table("Files read", columns)
    if provenance.steps:
        only = provenance.steps[0]
        if len(provenance.steps) > 1 or only.totals or [file.rows for file in files] != [only.rows]:
            _steps(page, provenance.steps)
        last = provenance.steps[-1].rows
        if fitted and all(model.account.given != last for model in fitted.values()):
            page.flag(
                f"The data does not reconcile: its steps end at {counted(last)}, and no model was given that many."
            )
    alike: dict[object, list[str]] = {}
    for name, model in fitted.items():
        alike.setdefault(repr(_account(model)), []).append(name)
    for names in alike.values():
        model = fitted[names[0]]
        page.table(
            f"Rows fitted: {cells.joined(names)}" if len(models) > 1 else "Rows fitted", _account(model), total=True
        )
        if (share := model.account.with_gaps / model.account.given) > _MANY_GAPS:
            page.flag(
                f"{cells.percent(share)} of the rows were left out for gaps ({model.account.gaps_text()}). If they "
                "differ from the rest, the results are biased."
            )
    if test is not None:
        height = test.height if isinstance(test, Table) else test.partitions([]).total(lambda table: table.height)
        if height not in (a.rows - b.rows for a, b in pairwise(provenance.steps[-2:])):
            page.say(f"Held out for testing: {counted(height)}.")
    if test is None and fitted and predictive:
        page.flag("No rows were held out, so nothing here shows how well the model predicts new data.")


def _steps(page: Document, steps: Sequence[DataStep]) -> None:
    """Each step's change, between the totals at the start and at the end."""
    names = list(dict.fromkeys(name for step in steps for name in step.totals))
    figures = [("Rows", [float(step.rows) for step in steps])]
    figures += [(name, [step.totals.get(name, float("nan")) for step in steps]) for name in names]
    columns = [cells.words("Step", [step.reason for step in steps] + ["Remaining"] * (len(steps) > 1))]
    for name, values in figures:
        changes = [after if math.isnan(before) else after - before for before, after in pairwise(values)]
        columns.append(cells.amounts(name, [values[0], *changes, *values[-1:] * (len(steps) > 1)]))
    page.table(
        "From the file to the study's data",
        columns,
        "Each step shows what it added or took away." * (len(steps) > 1),
        total=True,
    )


def _account(model: Model) -> list[cells.Column]:
    account = model.account
    reasons = {
        f"Outside the condition {model.options.where}": account.outside_where,
        f"With a gap ({account.gaps_text()})": account.with_gaps,
        f"With {exposure_name(model) or 'exposure'} of zero, and nothing observed": account.no_exposure,
        "With a weight of zero": account.no_weight,
    }
    reasons = {reason: -count for reason, count in reasons.items() if count}
    rows = {"Given to the model": account.given, **reasons, "Fitted": account.given + sum(reasons.values())}
    rows = rows if reasons else {"Given to the model, and all fitted": account.given}
    columns = [cells.words("", rows), cells.amounts("Rows", rows.values())]
    if model.any_fit is not None:
        sample, response = model.any_fit.sample, model.predictor.coding.terms.response
        empty = outline(sample.source)
        tables: Parts[Table] = sample.staged if isinstance(sample, PartitionedSample) else Whole(empty)
        for name in filter(None, dict.fromkeys([exposure_name(model), *(response.columns if response else [])])):
            if name in empty.names and empty[name].dtype.is_numeric():
                given = tables.total(partial(_total, name=name))
                kept = sample.parts.total(partial(_fitted_total, name=name))
                # Sums in another order can round to either side of a half.
                kept = given if math.isclose(kept, given, rel_tol=1e-13) else kept
                between = [kept - given] if len(reasons) == 1 else [None] * len(reasons)
                columns.append(cells.amounts(f"Total {name}", [given, *between, kept] if reasons else [given]))
    return columns


def _total(table: Table, name: str) -> float:
    return total_of(table[name])


def _fitted_total(sample: Sample, name: str) -> float:
    return total_of(sample.column(name))


def model_columns(model: Model) -> list[str]:
    terms = model.predictor.coding.terms
    nodes = [node for node in (terms.response, *terms.variables, *terms.offsets) if node]
    options, table = model.options, model.any_fit and outline(model.any_fit.sample.source)
    texts = filter(None, (options.exposure, options.weights, options.repeats, options.where))
    nodes += [named_node(table, text) for text in texts] if table else []
    return list(dict.fromkeys(name for node in nodes for name in node.columns))


def write_reproduction(page: Document, provenance: Provenance, data: Mapping[str, pl.DataFrame | None]) -> None:
    """`data` is hashed where no file is named."""
    page.chapter("Reproducing this report")
    page.say("The same data, study, seed and versions give the same page.")
    versions = [(name, version(name)) for name in ("ratefit", "numpy", "scipy", "polars", "matplotlib")]
    page.facts([*versions, ("Python", platform.python_version()), ("Seed", str(page.seed))])
    hashes = [(Path(file.path).name, file.sha256) for file in provenance.files]
    alike: dict[str, list[str]] = {}
    for name, frame in data.items():
        if frame is None:
            page.needs_memory(f"the fingerprint of “{name}”")
            continue
        alike.setdefault(hashlib.sha256(frame.write_csv().encode()).hexdigest(), []).append(name)
    hashes += [(cells.joined(names), digest) for digest, names in alike.items()]
    page.table(
        "Fingerprints of the data",
        [cells.words("Data", (name for name, _ in hashes)), cells.words("SHA-256", (digest for _, digest in hashes))],
        "Each is of the columns used, written as CSV." * bool(alike),
    )
    if provenance.study_file:
        page.heading("The study file")
        page.say(provenance.study_file.strip("\n"), "code")
    privacy = (
        "At the author's request, this page shows single rows of the data. Share it as you would the data."
        if page.show_rows
        else f"This page shows no policyholder's row. Exhibits of one factor omit levels of under {FEWEST_ROWS} rows."
    )
    page.say(privacy, "small")
