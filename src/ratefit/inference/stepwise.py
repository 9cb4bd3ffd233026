"""Stepwise selection."""

import time
from dataclasses import dataclass, replace

import numpy as np

from ratefit.errors import RatefitError, check_choice, check_share, warn
from ratefit.formula.terms import Term, label
from ratefit.inference.diagnostics import any_fit_of
from ratefit.inference.refits import Key, Trial, key
from ratefit.inference.refitting import selected_model
from ratefit.inference.scope import Scope, addable, beyond, common_sample, droppable, scope_terms
from ratefit.inference.single_terms import Standard, standard_for, table, toggled
from ratefit.model.model import Model
from ratefit.progress import with_progress

_COLUMNS = ("step", "action", "term", "df", "deviance", "criterion", "p_value", "chosen", "reason")
# A criterion must fall by more than rounding.
_LEAST_GAIN = 1e-7


@dataclass(frozen=True)
class _Candidate:
    """A move. `trial` is None, with the `obstacle`, if it could not be fitted."""

    action: str
    term: Term
    trial: Trial | None
    df: int | None = None
    criterion: float = np.nan
    p_value: float = np.nan
    obstacle: str | None = None


@dataclass(frozen=True)
class _Rule:
    name: str
    penalty: float
    enter: float
    remove: float

    def choose(self, candidates: list[_Candidate], own: float) -> tuple[_Candidate | None, str]:
        open_ = [c for c in candidates if c.obstacle is None]
        if idle := [c for c in open_ if c.action == "drop" and not c.df]:
            return idle[-1], "the other terms already cover it"
        if self.name != "p_value":
            best = min((c for c in open_ if c.criterion < own - _LEAST_GAIN), key=lambda c: c.criterion, default=None)
            return best, f"lowers {self.name.upper()} most" + (f", by {own - best.criterion:.4g}" if best else "")
        if weak := [c for c in open_ if c.action == "drop" and c.p_value > self.remove]:
            return max(weak, key=lambda c: c.p_value), f"has the largest p-value above {self.remove:g}"
        strong = [c for c in open_ if c.action == "add" and c.p_value < self.enter]
        # P-values that round to zero are told apart by AIC.
        best = min(strong, key=lambda c: (c.p_value, c.criterion), default=None)
        return best, f"has the smallest p-value below {self.enter:g}"

    def why_not(self, candidate: _Candidate, own: float, winner: _Candidate | None) -> str:
        if candidate.obstacle:
            return candidate.obstacle
        rival = f"{winner.action} {label(winner.term)} comes first" if winner else "it cannot be compared"
        if self.name != "p_value":
            change = candidate.criterion - own
            if change < -_LEAST_GAIN:
                return f"lowers {self.name.upper()} by {-change:.4g}, but {rival}"
            return f"raises {self.name.upper()} by {max(change, 0):.4g}"
        if candidate.action == "add":
            return f"p-value is not below {self.enter:g}" if candidate.p_value >= self.enter else rival
        return f"p-value is not above {self.remove:g}" if candidate.p_value <= self.remove else rival


def step(
    model: Model,
    scope: Scope = None,
    *,
    direction: str = "both",
    criterion: str = "aic",
    keep: Scope = None,
    enter: float | None = None,
    remove: float | None = None,
) -> Model:
    """Add or drop one whole term at a time, while that improves the criterion. The result's `steps` tells how.

    Args:
        model: Where to start. Its offsets and intercept stay.
        scope: The terms that may be added: a formula such as "~ (. + area)^2", a list of terms, or a model.
        direction: "both", "forward" or "backward".
        criterion: "aic", "bic" or "p_value".
        keep: Terms that are forced in, given as `scope` is.
        enter: For "p_value": a term enters below this, 0.05 unless given.
        remove: For "p_value": a term leaves above this, 0.1 unless given.
    """
    fit = any_fit_of(model, "step")
    check_choice("direction", direction, ("both", "forward", "backward"))
    own = fit.sample.coding.terms
    forced, offered = scope_terms(keep, own, "keep"), scope_terms(scope, own, "scope")
    if direction == "forward" and not beyond(offered + forced, own.terms):
        raise RatefitError('Forward selection needs terms to add. Name them, as in scope="~ . + area + age".')
    upper = [*beyond(offered, ()), *beyond([*own.terms, *forced], offered)]
    sample, same = common_sample(model, fit, upper if direction != "backward" else forced)
    rule = _rule(criterion, sample.nobs, enter, remove)
    missing = beyond(forced, own.terms)
    standard = standard_for(sample, model.options, own.with_terms([*own.terms, *missing]), None if missing else same)
    if not 0 < standard.dispersion < np.inf:
        raise RatefitError("The model fits exactly, so no criterion can compare it. Start from a smaller one.")

    rows: list[tuple[object, ...]] = []
    visited, began = set(), time.monotonic()
    likelihood = sample.likelihood(standard.refits.family)
    while True:
        terms = standard.trial.terms
        visited.add(key(terms))
        moves = [("drop", term) for term in beyond(droppable(terms.terms), forced)] if direction != "forward" else []
        moves += [("add", term) for term in addable(upper, terms.terms)] if direction != "backward" else []
        shown = with_progress(moves, f"Step {len(visited)}", elapsed=time.monotonic() - began)
        candidates = [_try(standard, action, term, rule, visited) for action, term in shown]
        winner = _record(rows, len(visited), standard, candidates, rule)
        if winner is None or winner.trial is None:
            break
        if model.options.estimates_shape:
            standard = standard_for(sample, model.options, winner.trial.terms, None)
        else:
            standard = Standard.of(standard.refits, model.options, winner.trial, likelihood)
    steps = table(rows, *_COLUMNS)
    if failed := steps.filter(steps["deviance"].is_null())["term"].unique(maintain_order=True).to_list():
        warn(f"No model with a change of {', '.join(failed)} could be fitted at some step; `steps` says why.")
    last = standard.trial
    return replace(selected_model(model, sample, last.terms, None if last.inverse is None else last.beta), steps=steps)


def _rule(criterion: str, rows: int, enter: float | None, remove: float | None) -> _Rule:
    check_choice("criterion", criterion, ("aic", "bic", "p_value"))
    if criterion != "p_value" and (enter is not None or remove is not None):
        raise RatefitError('enter= and remove= belong to criterion="p_value".')
    enter = min(0.05, remove or 1) if enter is None else enter
    remove = max(0.1, enter) if remove is None else remove
    check_share("enter", enter)
    check_share("remove", remove)
    if enter > remove:
        raise RatefitError(f"enter={enter} is above remove={remove}, so a term could enter and leave for ever.")
    return _Rule(criterion, float(np.log(rows)) if criterion == "bic" else 2, enter, remove)


def _try(standard: Standard, action: str, term: Term, rule: _Rule, visited: set[Key]) -> _Candidate:
    own = standard.trial
    terms = toggled(own.terms, term)
    try:
        trial = standard.refits.fit(terms, own)
    except RatefitError as error:
        return _Candidate(action, term, None, obstacle=str(error))
    df = abs(trial.rank - own.rank)
    candidate = _Candidate(
        action, term, trial, df, standard.criterion(trial, rule.penalty), standard.test(trial).p_value
    )
    if action == "add" and not df:
        return replace(candidate, obstacle="adds no degree of freedom")
    if standard.refits.family.estimates_dispersion and trial.rank >= standard.refits.sample.nobs:
        return replace(candidate, obstacle="leaves no residual degree of freedom")
    return replace(candidate, obstacle="leads back to an earlier model") if key(terms) in visited else candidate


def _record(
    rows: list[tuple[object, ...]], number: int, standard: Standard, candidates: list[_Candidate], rule: _Rule
) -> _Candidate | None:
    own = standard.criterion(standard.trial, rule.penalty)
    winner, reason = rule.choose(candidates, own)
    outcome = "the model so far" if winner else "no change improves it"
    rows.append((number, "stay", "<none>", None, standard.trial.deviance, own, None, winner is None, outcome))
    for c in sorted(candidates, key=lambda c: (c is not winner, np.nan_to_num(c.criterion, nan=np.inf))):
        numbers = (c.df, c.trial.deviance, c.criterion, c.p_value if c.df else None) if c.trial else (None,) * 4
        rows.append(
            (
                number,
                c.action,
                label(c.term),
                *numbers,
                c is winner,
                reason if c is winner else rule.why_not(c, own, winner),
            )
        )
    return winner
