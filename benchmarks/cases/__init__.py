"""Importing a topic registers its cases. Alternatives are imported where they are used, so that any may be missing."""

from . import (  # noqa: F401
    commands,
    evaluation,
    experience,
    explore,
    fitting,
    inference,
    methods,
    penalised,
    plots,
    pricing,
    reading,
    studies,
    targets,
    univariate,
)
