"""`ratefit example`."""

import filecmp
from pathlib import Path

from click import argument, command, option

from ratefit.cli.console import show_note
from ratefit.cli.output import reserved, table_form, write_table
from ratefit.cli.reading import WholeNumber
from ratefit.datasets.named import example_data
from ratefit.errors import RatefitError, counted, suggestion

_NAMES = ("motor", "disability", "galton")
MOST_ROWS = 10_000_000


@command()
@argument("name", metavar="|".join(_NAMES), help="Two simulated portfolios, and Galton's heights.")
@option(
    "--output",
    "-o",
    type=Path,
    metavar="FILE",
    help="A .csv, .tsv or .parquet file. Without it, CSV on standard output.",
)
@option("--rows", type=WholeNumber(1, MOST_ROWS), metavar="N", help="How many rows to simulate.")
@option("--seed", type=WholeNumber(0), metavar="N", help="Of the simulation. Without it, 1.")
@option("--force", is_flag=True, help="Replace a file that holds something else.")
def example(*, name: str, output: Path | None, rows: int | None, seed: int | None, force: bool) -> None:
    """Write example data.

    \b
      ratefit example disability -o income.parquet --rows 10000
    """
    if name not in _NAMES:
        raise RatefitError(f"There is no example {name!r}. {suggestion(name, _NAMES)}")
    if name == "galton" and (rows is not None or seed is not None):
        raise RatefitError("Galton's table is not simulated. Leave out --rows and --seed.")
    form = table_form(output)
    with reserved(output) as draft:
        frame = example_data(name, rows, 1 if seed is None else seed)
        write_table(frame, draft, form)
        # A command copied from the manual must not replace the user's own motor.csv.
        if output and draft and not force and _holds_other(output.expanduser(), draft):
            raise RatefitError(f"{output} exists and holds something else. Choose another name, or add --force.")
    if output is not None:
        show_note(f"Wrote {counted(frame.height)} to {output}.")


def _holds_other(path: Path, draft: Path) -> bool:
    return path.exists() and path.stat().st_size > 0 and not filecmp.cmp(path, draft, shallow=False)
