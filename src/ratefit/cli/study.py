"""`ratefit init` and `ratefit run`. The other commands must not wait for what these import."""

import os
import shlex
import warnings
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ratefit.cli.console import BAD_INPUT, show, show_note
from ratefit.cli.reading import ManyFiles, Scheduler
from ratefit.errors import RatefitError


def init(
    context: typer.Context,
    data: ManyFiles,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The study file.")] = Path("study.toml"),
    response: Annotated[str | None, Option(metavar="COLUMN", help="What to model, in place of a guess.")] = None,
    exposure: Annotated[str | None, Option(metavar="COLUMN", help="What the response is a total over.")] = None,
    claims: Annotated[Path | None, Option(metavar="FILE", help="A row for each claim on DATA's policies.")] = None,
) -> None:
    """Look at a file, and write a study of it to edit and run.

    \b
      ratefit init motor.csv
      ratefit init policies.csv --claims claims.csv -o tariff.toml
    """
    from ratefit.study.proposal import start_study

    if len(data) > 1:
        raise RatefitError('A study names one file, folder or glob. Put a glob in quotation marks, as in "book/*.pq".')
    notes = start_study(data[0], output, context.obj, response=response, exposure=exposure, claims=claims)
    show("\n".join(notes))
    typed = f'"{output}"' if os.name == "nt" else shlex.quote(str(output))
    show_note(f"Wrote {output}. Check it, and then: ratefit run {typed}")


def run(
    study: Annotated[Path, Argument(metavar="STUDY", help="A TOML file, such as ratefit init writes.")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FOLDER", help="For the results, in place of the study's own.")
    ] = None,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Show no progress.")] = False,
    scheduler: Scheduler = None,
) -> None:
    """Run a study, and write its report, models and tariff.

    \b
      ratefit run study.toml
    """
    from ratefit.study.running import run_study

    # Its messages name keys of the study file, which must not be respelt as flags.
    warnings.showwarning = lambda message, *_: show_note(f"Caution: {message}")
    try:
        result = run_study(study, output=output, progress=not quiet, scheduler=scheduler)
    except RatefitError as error:
        show_note(f"Error: {error}")
        raise typer.Exit(BAD_INPUT) from error
    show("\n".join(map(str, [result.report, *(file for file in result.files if file != result.report)])))
