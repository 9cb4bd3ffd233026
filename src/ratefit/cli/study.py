"""`ratefit init` and `ratefit run`. The other commands must not wait for what these import."""

import os
import shlex
import sys
import warnings
from pathlib import Path

from click import argument, command, option

from ratefit.cli.console import BAD_INPUT, show, show_note
from ratefit.cli.reading import ReadingCommand, data_argument, scheduler_option
from ratefit.data.reading import ReadOptions
from ratefit.errors import RatefitError


@command(cls=ReadingCommand)
@data_argument
@option("--output", "-o", type=Path, default="study.toml", show_default=True, metavar="FILE", help="The study file.")
@option("--response", metavar="COLUMN", help="What to model, in place of a guess.")
@option("--exposure", metavar="COLUMN", help="What the response is a total over.")
@option("--claims", type=Path, metavar="FILE", help="A row for each claim on DATA's policies.")
def init(
    *,
    data: tuple[Path, ...],
    output: Path,
    response: str | None,
    exposure: str | None,
    claims: Path | None,
    reading: ReadOptions,
) -> None:
    """Look at a file, and write a study of it to edit and run.

    \b
      ratefit init motor.csv
      ratefit init policies.csv --claims claims.csv -o tariff.toml
    """
    from ratefit.study.proposal import start_study

    if len(data) > 1:
        raise RatefitError('A study names one file, folder or glob. Put a glob in quotation marks, as in "book/*.pq".')
    notes = start_study(data[0], output, reading, response=response, exposure=exposure, claims=claims)
    show("\n".join(notes))
    typed = f'"{output}"' if os.name == "nt" else shlex.quote(str(output))
    show_note(f"Wrote {output}. Check it, and then: ratefit run {typed}")


@command()
@argument("study", type=Path, help="A TOML file, such as ratefit init writes.")
@option("--output", "-o", type=Path, metavar="FOLDER", help="For the results, in place of the study's own.")
@option("--quiet", "-q", is_flag=True, help="Show no progress.")
@scheduler_option
def run(*, study: Path, output: Path | None, quiet: bool, scheduler: str | None) -> None:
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
        sys.exit(BAD_INPUT)
    show("\n".join(map(str, [result.report, *(file for file in result.files if file != result.report)])))
