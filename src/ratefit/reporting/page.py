"""From a subject to one HTML file."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import polars as pl

from ratefit.actuarial.pricing import RatingPlan
from ratefit.actuarial.reserving.reserves import Reserve
from ratefit.data.columns import as_names
from ratefit.data.frames import Data, as_table
from ratefit.data.partitioned import outline
from ratefit.data.sources import Source, as_source
from ratefit.data.table import Table
from ratefit.data.writing import as_path, check_output, replacing
from ratefit.errors import RatefitError, check_count, listed
from ratefit.formula.columns import named_node
from ratefit.model.model import Model, check_model
from ratefit.reporting import origins
from ratefit.reporting.document import Document, Remark
from ratefit.reporting.drawing import house_style
from ratefit.reporting.experience import write_experience
from ratefit.reporting.factors import response_name
from ratefit.reporting.models import write_models
from ratefit.reporting.reserve import write_reserve
from ratefit.reporting.subjects import Experience, Provenance, Subject, Tariff
from ratefit.reporting.tariff import write_tariff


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
    _check_options({"title": title, "purpose": purpose, "limitations": limitations, "consistency": consistency})
    check_count("seed", seed, 0)
    if not isinstance(show_rows, bool):
        raise RatefitError(f"show_rows={show_rows!r} must be True or False.")
    if not isinstance(provenance := provenance or Provenance(), Provenance):
        raise RatefitError("provenance= takes an rf.Provenance.")
    subject, held_out = _opened(subject), None if test is None else as_source(test)
    models = _models(subject)
    _check_columns(models, held_out, consistency)
    target, inputs = as_path(path), _inputs(subject, models, held_out, provenance)
    check_output(target, inputs)
    if target.suffix.lower() not in (".html", ".htm"):
        raise RatefitError(f"The report is a web page, and {target} would not open as one. End its name in .html.")

    with replacing(target, inputs) as draft, house_style():
        page = Document(seed, show_rows)
        _write_authors_words(page, purpose, limitations)
        origins.write_data(page, provenance, models, held_out, predictive=not isinstance(subject, Experience))
        if isinstance(subject, Tariff):
            write_tariff(page, subject, held_out, consistency)
        elif isinstance(subject, Experience):
            write_experience(page, subject, held_out, consistency)
        elif isinstance(subject, Reserve):
            write_reserve(page, subject)
        else:
            write_models(page, models, held_out, consistency)
        origins.write_reproduction(page, provenance, {} if provenance.files else _data(subject, models, held_out))
        if missing := [name for name, text in (("purpose", purpose), ("limitations", limitations)) if not text]:
            page.concerns.append(Remark("", f"The author has not stated the study's {' or '.join(missing)}."))
        text = _rendered(page, title or _title(subject, models))
        draft.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")
    return target


def _check_options(texts: Mapping[str, object]) -> None:
    for name, text in texts.items():
        if not isinstance(text, str | None):
            raise RatefitError(f"{name}= takes text, not a {type(text).__name__}.")


def _opened(subject: Subject) -> Subject:
    """With its data read, once, and its columns checked."""
    if isinstance(subject, Experience):
        data, by = as_table(subject.data, "report() of an Experience"), as_names("by", subject.by or None)
        study = replace(subject, data=data, by=by)
        data.require(_study_columns(study))
        return study
    if isinstance(subject, Tariff):
        if not isinstance(subject.plan, RatingPlan):
            raise RatefitError("A Tariff takes the plan first and then its models: Tariff(plan, frequency, severity).")
        policies = None if subject.policies is None else as_table(subject.policies, "report() of a Tariff's policies")
        return replace(subject, policies=policies, segments=as_names("segments", subject.segments or None))
    return subject


def _study_columns(study: Experience) -> list[str]:
    texts = filter(None, [study.actual, study.expected, *study.by, study.age, study.amount, study.cluster])
    return [name for text in texts for name in named_node(study.data, text).columns]


def _models(subject: object) -> dict[str, Model]:
    models: dict[str, Model]
    if isinstance(subject, Tariff):
        pair = {"frequency": subject.frequency, "severity": subject.severity} if subject.severity else None
        models = pair or {"The model": subject.frequency}
    elif isinstance(subject, Experience):
        models = {"Regression": subject.model} if subject.model else {}
    elif isinstance(subject, Reserve):
        models = {}
    elif isinstance(subject, Model):
        models = {"The model": subject}
    elif isinstance(subject, Mapping) and subject:
        models = {str(name): model for name, model in subject.items()}
    elif isinstance(subject, list | tuple) and subject:
        models = {f"Model {place}": model for place, model in enumerate(subject, 1)}
    else:
        raise RatefitError(
            "report() takes a model, a list or dict of one or more, rf.Tariff(plan, frequency, severity), "
            f"rf.Experience(data) or a reserve; not this {type(subject).__name__}."
        )
    for model in models.values():
        check_model(model, "report()")
    return models


def _check_columns(models: Mapping[str, Model], test: Source | None, periods: str | None) -> None:
    if not models and (test is not None or periods is not None):
        raise RatefitError("test= and consistency= check a model, and this study has none. Leave them out.")
    # One model of several may be of other rows, as a severity model may be of claims. Its section then says so.
    lacking = [set(origins.model_columns(model)) - {*test.names, "pi"} for model in models.values()] if test else []
    if lacking and all(lacking):
        raise RatefitError(f"The rows of test= lack {listed(map(repr, sorted(lacking[0])))}, which the model uses.")
    for model in models.values():
        if periods is not None and model.any_fit is not None:
            table = outline(model.any_fit.sample.source)
            table.require(named_node(table, periods).columns)


def _inputs(
    subject: Subject, models: Mapping[str, Model], test: Source | None, provenance: Provenance
) -> list[Path | None]:
    tables = [test, *(model.any_fit.sample.source for model in models.values() if model.any_fit)]
    paths: list[Path | None] = [as_path(file.path) for file in provenance.files]
    if isinstance(subject, Tariff):
        tables.append(subject.policies)
        paths += subject.plan.sources
    elif isinstance(subject, Experience):
        tables.append(subject.data)
        paths += subject.table.sources if subject.table else ()
    for table in filter(None, tables):
        paths += [table.path] if isinstance(table, Table) else table.files
    return paths


def _data(subject: Subject, models: Mapping[str, Model], test: Source | None) -> dict[str, pl.DataFrame | None]:
    """The columns that were used, of each table."""
    if isinstance(subject, Reserve):
        return {"The triangle": subject.cells["origin", "development", "actual"]}
    used = [name for model in models.values() for name in origins.model_columns(model)]
    tables = {
        name if len(models) > 1 else "Rows given": m.any_fit.sample.source for name, m in models.items() if m.any_fit
    }
    if isinstance(subject, Experience):
        used += _study_columns(subject)
        tables = {"Rows given": subject.data}
    tables |= {"Held-out rows": test} if test else {}
    return {
        label: table.frame(name for name in table.names if name in used) if isinstance(table, Table) else None
        for label, table in tables.items()
    }


def _write_authors_words(page: Document, purpose: str | None, limitations: str | None) -> None:
    given = {name: text for name, text in (("Purpose", purpose), ("Limitations", limitations)) if text}
    if given:
        page.chapter(" and ".join(given).capitalize())
        page.say("In the author's words.", "small")
    for name, text in given.items():
        if len(given) > 1:
            page.heading(name)
        for paragraph in re.split(r"\n\s*\n", text):
            page.say(paragraph.strip(), "author")


def _title(subject: Subject, models: Mapping[str, Model]) -> str:
    kinds = {Tariff: "Rating plan", Experience: "Experience study", Reserve: "Claims reserve"}
    responses = listed(dict.fromkeys(map(response_name, models.values())), 3)
    return kinds.get(type(subject), f"Model{'s' * (len(models) > 1)} of {responses}")


def _rendered(page: Document, title: str) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ratefit.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template("page.html").render(page=page, title=title)
