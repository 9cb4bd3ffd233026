"""The tariff study: models, a rating plan, and its exports."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from ratefit.actuarial.pricing import RatingPlan, rating_plan
from ratefit.data.partitioned import check_unchanged
from ratefit.data.table import Table
from ratefit.errors import RatefitError, suggestion, warn
from ratefit.formula.levels import level_label
from ratefit.formula.parser import parse_expression
from ratefit.formula.syntax import Node
from ratefit.formula.terms import Terms
from ratefit.loading import load
from ratefit.reporting import InputFile, Tariff
from ratefit.study.job import Job, check_columns
from ratefit.study.regression import Setting, fit_and_hold_out, set_up
from ratefit.study.schema import TariffStudy
from ratefit.study.sections import Plan
from ratefit.study.wording import within

FILES = ("plan.json", "tariff.xlsx", "tariff.sql", "tariff.csv")
_NOT_FOR_THE_PLAN = ("base", "hold", "selected", "current", "current_plan", "segments", "sql_table", "sql_dialect")


def run(job: Job, study: TariffStudy) -> RatingPlan:
    setting, asked = set_up(job, study), study.plan
    with job.stage(""):
        _check(asked, setting)
        current = _current(job, asked, setting)
    test = fit_and_hold_out(job, study, setting)
    models = [job.models[name] for name in sorted(job.models)]  # frequency, then severity
    with job.stage("Building the rating plan"), within("plan"):
        # Selection may have left out a variable that was given a base or a value to be held at.
        used = [node for model in models for node in _variables(model.predictor.coding.terms)]
        base, hold = ({k: v for k, v in each.items() if _is_among(k, used)} for each in (asked.base, asked.hold))
        selected = {name: dict(_cells(cells)) for name, cells in asked.selected.items()}
        plan = rating_plan(*models, base=base, hold=hold, selected=selected, **asked.given(*_NOT_FOR_THE_PLAN))
        plan.save(job.drafts / "plan.json")
    with job.stage("Writing the workbook and SQL", reported=True):
        _export(job, plan, asked)
    policies = setting.table if isinstance(setting.table, Table) else None  # only the dislocation needs them
    subject = Tariff(plan, *models, current=current, policies=policies, segments=asked.segments)
    job.report(subject, setting.ledger, test, study.consistency)
    check_unchanged(setting.table)
    return plan


def _variables(terms: Terms) -> list[Node]:
    return [*terms.variables, *terms.offsets]


def _is_among(name: str, variables: Iterable[Node]) -> bool:
    squeezed = "".join(name.split())
    return any(name in node.columns or squeezed == "".join(node.text.split()) for node in variables)


def _check(asked: Plan, setting: Setting) -> None:
    offered = [node for each in setting.drafts for node in _variables(each.sample.coding.terms)]
    forced = [node for each in setting.drafts for node in _variables(each.terms)]
    columns = list(dict.fromkeys(name for node in offered for name in node.columns))
    for key in ("base", "hold", "selected"):
        with within("plan", key):
            for name in (part for table in getattr(asked, key) for part in _crossed(table, offered)):
                if not _is_among(name, offered):
                    raise RatefitError(f"The models have no variable {name!r}. {suggestion(name, columns)}")
                if key == "selected" and not _is_among(name, forced):
                    raise RatefitError(f"{name} is only a candidate. Put it in a formula, so that it is sure to stay.")
    excess = asked.excess if isinstance(asked.excess, str) else None
    check_columns(setting.table, "plan", {"excess": excess, "current": asked.current, "segments": asked.segments})


def _crossed(name: str, variables: list[Node]) -> list[str]:
    """The variables of an interaction's table, or else the name alone."""
    node = None if _is_among(name, variables) or ":" not in name else parse_expression(name)
    if node is None or (node.kind, node.value) != ("operator", ":"):
        return [name]
    return [part for side in node.args for part in _crossed(side.text, variables)]


def _cells(selections: Mapping[str, float | Mapping[str, float]]) -> Iterable[tuple[Any, float]]:
    """A table within a level holds cells of an interaction."""
    for level, chosen in selections.items():
        if isinstance(chosen, Mapping):
            yield from (((_level(level), _level(other)), value) for other, value in chosen.items())
        else:
            yield _level(level), chosen


def _level(key: str) -> str | float:
    """A key is always text, but "20" may be a point on a curve. As a level, the number has the same label."""
    is_number = re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]+)?", key) and level_label(float(key)) == key
    return (float(key) if "." in key else int(key)) if is_number else key


def _current(job: Job, asked: Plan, setting: Setting) -> RatingPlan | str | None:
    if asked.current_plan is None:
        return asked.current
    with within("plan", "current_plan"):
        path = job.source.locate(asked.current_plan)
        if not isinstance(plan := load(path), RatingPlan):
            raise RatefitError(f"{path} is a model, not a rating plan. Give a study's plan.json.")
        plan.predict(setting.table)  # a column or a level that it lacks is named now
        setting.ledger.files.append(InputFile.of(path, role="current plan"))
    return plan


def _export(job: Job, plan: RatingPlan, asked: Plan) -> None:
    """A plan that cannot be exported still gets its report, which is where the cause is to be seen."""
    writers: dict[str, Callable[[Path], object]] = {
        "tariff.xlsx": plan.to_excel,
        "tariff.csv": plan.to_csv,
        "tariff.sql": lambda path: path.write_bytes(plan.to_sql(asked.sql_table, dialect=asked.sql_dialect).encode()),
    }
    refused: dict[str, list[str]] = {}
    for name, write in writers.items():
        try:
            write(job.drafts / name)
        except RatefitError as error:
            refused.setdefault(str(error), []).append(name)
    for reason, names in refused.items():
        warn(f"Not written: {', '.join(names)}. {reason}")
