"""Reading a hypothesis about coefficients, such as "age = 0.5", as linear restrictions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ratefit.arrays import Floats, Mask
from ratefit.errors import RatefitError, suggestion
from ratefit.model.model import Model

_NUMBER = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")


@dataclass(frozen=True)
class Restrictions:
    """matrix · β = values. `whole` marks the columns, aliased or not, of the terms that were named whole."""

    matrix: Floats
    values: Floats
    whole: Mask


def squeezed(text: str) -> str:
    return "".join(text.split())


def term_columns(model: Model, label: str) -> range | None:
    """The columns of the term with this label, however it is spaced and its variables are ordered."""
    wanted = sorted(squeezed(label).split(":"))
    blocks = model.predictor.coding.blocks
    return next((block.columns for block in blocks if sorted(squeezed(block.label).split(":")) == wanted), None)


def restrictions(model: Model, hypothesis: str | Sequence[str]) -> Restrictions:
    texts = [hypothesis] if isinstance(hypothesis, str) else hypothesis
    if not isinstance(texts, Sequence) or not texts or not all(isinstance(text, str) for text in texts):
        raise RatefitError('A hypothesis is a term, an equation such as "age = 0.5", or a list of them.')
    estimates, names = model.predictor.estimates, model.predictor.coding.names
    aliased = np.isnan(estimates) & (model.predictor.separation == 0)
    rows, whole = [], np.zeros(len(names), bool)
    for text in texts:
        if (columns := term_columns(model, text)) is not None:
            whole[columns] = True
            estimable = [column for column in columns if not aliased[column]] or columns
            rows += [np.eye(1, len(names) + 1, column)[0] for column in estimable]
        else:
            rows += _equations(text, model)
    both = np.array(rows)
    used = np.flatnonzero(both[:, :-1].any(axis=0))
    if (unknown := used[aliased[used]]).size:
        raise RatefitError(f"{names[unknown[0]]} is aliased, so nothing can be tested about it.")
    if not len(used) or np.linalg.matrix_rank(both[:, used]) < len(both):
        raise RatefitError(
            "The hypothesis repeats or contradicts itself, or names no coefficient. State each part once."
        )
    return Restrictions(both[:, :-1], -both[:, -1], whole)


def _equations(text: str, model: Model) -> list[Floats]:
    """Each as the multiples of the coefficients, and a constant, that add up to zero. Commas separate them."""
    names = model.predictor.coding.names
    # Names may hold any character, so they are matched whole, the longest first.
    known = sorted(((squeezed(name), k) for k, name in enumerate(names)), key=lambda pair: -len(pair[0]))
    rest, rows = squeezed(text).replace("==", "\0"), [np.zeros(len(names) + 1)]
    known = [(name.replace("==", "\0"), k) for name, k in known]
    side = 1
    while True:
        factor, column = side * (-1.0 if rest.startswith("-") else 1.0), len(names)
        rest = rest[1:] if rest.startswith(("+", "-")) else rest
        while True:
            ends = (k for name, k in known if rest.startswith(name) and rest[len(name) : len(name) + 1] in "+-*=,\0")
            if column == len(names) and (found := next(ends, None)) is not None:
                column, rest = found, rest[len(squeezed(names[found]).replace("==", "\0")) :]
            elif number := _NUMBER.match(rest):
                factor, rest = factor * float(number.group()), rest[number.end() :]
            else:
                raise _unreadable(text, rest, model)
            if not rest.startswith("*"):
                break
            rest = rest[1:]
        rows[-1][column] += factor
        if not rest:
            return rows
        if rest[0] == ",":
            rest, side = rest[1:], 1
            rows.append(np.zeros(len(names) + 1))
        elif rest[0] in "=\0" and side == 1:
            rest, side = rest[1:], -1
        elif rest[0] not in "+-":
            raise _unreadable(text, rest, model)


def _unreadable(text: str, rest: str, model: Model) -> RatefitError:
    word = re.split("[=\0]", rest)[0]
    hint = suggestion(word, [*model.predictor.coding.names, *model.terms]) if word else ""
    return RatefitError(
        f"Cannot read the hypothesis {text!r}{f' at {word!r}' if word else ''}. Give a term, or an equation in "
        f'coefficients such as "age = 0.5". {hint}'.strip()
    )
