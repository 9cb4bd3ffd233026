"""What is timed: each case is one job, done by ratefit and by its alternatives."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass

import ratefit as rf

FRAMES, FILES = ("polars", "pandas"), ("parquet", "csv")
NO_PEER = "no library does this job"


def unchanged(result):
    return result


@dataclass(frozen=True)
class Peer:
    """An alternative. `work` is timed; `answer` turns its result into the numbers that must agree with ours.

    | `takes`        | `work` is given                    | Added for another interface        |
    | polars, pandas | that frame, of the case's columns  | the time to convert or read them   |
    | R              | R code, with the table as `d`      | for a file, polars' time to read it |
    | model          | the Source, for a model of its own | nothing                            |
    | same           | the Source of each interface       | nothing                            |
    """

    name: str
    takes: str
    work: Callable | str
    answer: Callable | str = unchanged
    setup: str = ""
    sourced: bool = False  # whether `work` is given the Source after the frame, for a model to apply
    held_out: bool = False  # whether `answer` scores other rows: `new` in R, and in Python by a Source given second
    via: tuple[str, ...] = FRAMES + FILES
    most_rows: float = float("inf")  # for one whose memory or time explodes inside a call that cannot be stopped


def pandas(work, name="pandas", **options):
    return Peer(name, "pandas", work, **options)


def polars(work, name="polars", **options):
    return Peer(name, "polars", work, **options)


def fitted(work, name="statsmodels", **options):
    return Peer(name, "model", work, **options)


def same(name, work, **options):
    return Peer(name, "same", work, **options)


def r(code, setup="", answer="result", name="R", **options):
    return Peer(name, "R", code, answer, setup, **options)


@dataclass(frozen=True)
class Limit:
    """A figure other than a ratio of times, from our answer and the list of the alternatives'."""

    name: str
    value: Callable
    most: float
    unit: str


@dataclass(frozen=True)
class Case:
    """The name up to its first comma is the public name that the case covers."""

    topic: str
    name: str
    ours: Callable
    peers: tuple[Peer, ...]
    table: str = "book"
    columns: str = ""
    via: tuple[str, ...] = FRAMES + FILES
    answer: Callable = unchanged
    tolerance: float | None = 1e-6  # None for a picture or a text, which has no numbers to compare
    alone: str = ""  # why there is no alternative
    also: str = ""  # other public names that it times
    sized: bool = True  # False if the job does not depend on the rows, and so is timed once
    every_interface: bool = False  # even at a large size
    target: float = 2
    limit: Limit | None = None

    def __post_init__(self):
        if bool(self.peers) == bool(self.alone):
            raise ValueError(f"{self.name} needs either alternatives or the reason that it has none")

    @property
    def function(self):
        return self.name.partition(",")[0]


CASES: list[Case] = []
MEASURES: dict[str, Callable] = {}  # each takes a folder, and yields (name, value, most, unit)
UNTIMED: dict[str, str] = {}


def topic(title, **shared):
    """A function that registers cases under this title, with these options unless a case has its own."""

    def case(name, ours, *peers, **options):
        CASES.append(Case(title, name, ours, peers, **shared | options))

    return case


def untimed(reason, names, prefix=""):
    UNTIMED.update({prefix + name: reason for name in names.split()})


def public_names():
    from ratefit.cli.app import application

    names = {f"ratefit {command}" for command in application().commands}
    for name in rf.__all__:
        thing = getattr(rf, name)
        if inspect.ismodule(thing):
            names |= {f"{name}.{inner}" for inner in thing.__all__ if inspect.isfunction(getattr(thing, inner))}
            continue
        names.add(name)
        if inspect.isclass(thing):
            own = (kind for kind in thing.__mro__ if kind.__module__.startswith("ratefit"))
            members = {key for kind in own for key, member in vars(kind).items() if hasattr(member, "__get__")}
            names |= {f"{name}.{key}" for key in members if not key.startswith(("_", "set_"))}
    return names


def uncovered():
    covered = {name for case in CASES for name in (case.function, *case.also.split())}
    return sorted(public_names() - covered - set(UNTIMED))
