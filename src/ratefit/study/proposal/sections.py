"""The proposed study, section by section."""

from typing import Any

from ratefit.study.proposal.choices import Choices
from ratefit.study.proposal.columns import Column
from ratefit.study.proposal.document import Document
from ratefit.study.proposal.outcome import Outcome
from ratefit.study.schema import VERSION

# In events, or else rows. With fewer, a test on a quarter of them tells little and costs the fit much.
_LEAST_TO_SPLIT = 200
_MOST_EXHIBITS = 12


def kind_of(outcome: Outcome) -> str:
    return "tariff" if outcome.amount else "experience" if outcome.expected else "regression"


def write_heading(document: Document, kind: str, title: str) -> None:
    document.comment("Proposed by ratefit init, from the columns' names and values. Every choice is a guess: check it.")
    document.set("version", VERSION)
    document.set("kind", kind, "regression, tariff, experience or reserve")
    document.set("title", title)
    document.comment('purpose = "What the results are for."')
    document.comment('limitations = "What a reader must not take from them."')
    document.set("seed", 1, "the same seed gives the same numbers")


def write_source(document: Document, name: str, keys: dict[str, Any], reading: dict[str, Any]) -> None:
    document.section(name, "Paths start from this file's folder." if name == "data" else "")
    for key, value in keys.items():
        document.set(key, value)
    if reading:
        document.section(f"{name}.read")
        for key, value in reading.items():
            document.set(key, value)


def write_triangle(document: Document, keys: dict[str, Any]) -> None:
    document.section("reserve")
    for key, value in keys.items():
        document.set(key, value, "CHECK: true for totals to date, false for each period's own" * (key == "cumulative"))
    document.set("tail", 1.0, "the factor from the last period to ultimate")


def write_analysis(document: Document, outcome: Outcome, choices: Choices, *, streamed: bool = False) -> None:
    if choices.left_out:
        document.section("", "Left out of the candidates:")
        for name, reason in choices.left_out.items():
            document.comment(f"{name} {reason}.", "  ")
    terms = [each.term for each in choices.offers.values()]
    if outcome.expected is not None:
        _write_comparison(document, outcome, outcome.expected, choices)
    elif streamed:
        document.section("", "Rows in partitions are held out by time, not at random. To do so, fill this in:")
        for line in ("[split]", 'time = "year"', "test_from = 2024"):
            document.comment(line, "  ")
    elif outcome.size >= _LEAST_TO_SPLIT and len(outcome.response.values) >= _LEAST_TO_SPLIT:
        document.section("split", "The models are fitted to this share, and tested on the rest.")
        document.set("train", 0.75)
        document.set("stratify", outcome.response.name)
        document.set("group", choices.group, "its rows stay together")
    name = "frequency" if outcome.amount else "adjustment" if outcome.expected else "model"
    roles = {"exposure": outcome.expected or outcome.exposure, "weights": outcome.weights, "repeats": outcome.repeats}
    _write_model(document, name, outcome.response, outcome.family, roles, terms)
    if outcome.amount is not None:
        plain = [each.plain for each in choices.offers.values()]
        _write_model(document, "severity", outcome.amount, "gamma", {"exposure": outcome.response}, plain)
        document.section("plan")
        document.comment("trend = 0.04  # yearly growth in costs, over trend_years")
        document.comment("trend_years = 2")
        document.comment('current = "premium"  # today\'s, for each unit of exposure, to show who pays more or less')


def _write_comparison(document: Document, outcome: Outcome, expected: Column, choices: Choices) -> None:
    document.section("experience", "To work out the expected claims from a standard table, add a [table].")
    document.set("actual", outcome.response.name)
    document.set("expected", expected.name)
    document.set("by", choices.exhibits[:_MOST_EXHIBITS])
    document.set("age", choices.age, "the graduation tests run along it")
    document.set("cluster", choices.group)


def _write_model(
    document: Document,
    name: str,
    response: Column,
    family: str | None,
    roles: dict[str, Column | None],
    candidates: list[str],
) -> None:
    document.section(f"models.{name}", "" if family else "With no family, a model is fitted by least squares.")
    document.set("formula", f"{response.text} ~ 1", "terms written here always stay")
    document.set("family", family)
    document.set("power", 1.5 if family == "tweedie" else None, "leave this out to estimate it")
    for role, column in roles.items():
        document.set(role, column and column.name)
    document.set("base", "largest", "each factor's base level")
    if candidates:
        document.comment("Each of these enters if it lowers the criterion: aic, bic or p_value.")
        document.set("candidates", candidates)
        document.set("selection", {"criterion": "aic"})
