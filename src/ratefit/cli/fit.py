"""`ratefit fit`."""

import re
from pathlib import Path
from typing import Any

from click import argument, command, option

from ratefit.cli.console import json_option, kept_cautions, show, show_json, show_note
from ratefit.cli.output import reserved
from ratefit.cli.reading import DATA_HELP, ReadingCommand, begin_job, data_paths, holds_parquet, scheduler_option
from ratefit.cli.wording import in_flags
from ratefit.data.opening import connected, open_source
from ratefit.data.reading import ReadOptions
from ratefit.display import Summary
from ratefit.errors import RatefitError
from ratefit.families.family import FAMILIES
from ratefit.families.links import LINKS
from ratefit.formula.variables import Base
from ratefit.model.fitting import fit_formula
from ratefit.model.model import Model
from ratefit.model.options import Options
from ratefit.short_jobs import only_job

# The name may hold = inside brackets or backquotes, as cut(x, breaks=3) does, and the level anywhere, as >=65 does.
_NAME_AND_LEVEL = re.compile(r"((?:`[^`]*`|\(.*?\)|[^=(`])+)=(.+)")


@command(cls=ReadingCommand)
# If it were required, click would give a lone file to FORMULA and say that DATA is missing.
@argument("data", type=Path, nargs=-1, metavar="DATA...", help=DATA_HELP)
@argument("formula", help="In R's grammar, in quotation marks.")
@option("--family", metavar="NAME", help=f"{', '.join(FAMILIES)}. Without it, least squares.")
@option("--link", metavar="NAME", help=f"{', '.join(LINKS)}.")
@option("--exposure", metavar="COLUMN", help="What the response is a total over.")
@option("--weights", metavar="COLUMN", help="Prior weights.")
@option("--repeats", metavar="COLUMN", help="How many rows each row stands for.")
@option("--where", metavar="CONDITION", help='The rows to fit, as in "claims > 0".')
@option(
    "--base",
    multiple=True,
    metavar="largest|NAME=LEVEL",
    help="Base levels: those with most exposure, or by factor. Repeatable.",
)
@option("--power", type=float, metavar="NUMBER", help="Tweedie's power. Without it, estimated.")
@option("--theta", type=float, metavar="NUMBER", help="The negative binomial's shape. Without it, estimated.")
@option("--save", type=Path, metavar="FILE", help="Save the model, for ratefit predict.")
@scheduler_option
@json_option
def fit(
    *,
    data: tuple[Path, ...],
    formula: str,
    family: str | None,
    link: str | None,
    exposure: str | None,
    weights: str | None,
    repeats: str | None,
    where: str | None,
    base: tuple[str, ...],
    power: float | None,
    theta: float | None,
    save: Path | None,
    scheduler: str | None,
    as_json: bool,
    reading: ReadOptions,
) -> None:
    """Fit a linear model or a GLM, and print its summary.

    \b
      ratefit fit motor.csv "claims ~ region + ns(driver_age, 4)" --family poisson --exposure exposure
      ratefit fit galton.csv "child ~ parent" --repeats count --json
    """
    for flag, value in {"--link": link, "--exposure": exposure, "--power": power, "--theta": theta}.items():
        if family is None and value is not None:
            raise RatefitError(f"{flag} needs a family. Add --family with one of {', '.join(FAMILIES)}.")
    options = Options(
        "lm" if family is None else "glm",
        "gaussian" if family is None else family,
        link=link,
        power=power,
        theta=theta,
        exposure=exposure,
        weights=weights,
        repeats=repeats,
        where=where,
        base=_bases(base),
    )
    options.make_family()  # a wrong option is named before any file is read
    if "~" not in formula and (not data or holds_parquet(Path(formula))):
        raise RatefitError(f'The formula is missing after {formula}. End with one such as "claims ~ area".')
    if not data:
        raise RatefitError('DATA is missing. Name a file before the formula, as in motor.csv "claims ~ area".')
    paths = data_paths(data)
    with reserved(save, paths) as draft, kept_cautions() as cautions, connected(scheduler) as client:
        with only_job(cells=0):  # its size is known only once it is open
            source = open_source(paths, reading, client, lazily=True)
        begin_job(source)
        model = fit_formula(formula, source, options)
        result = _document(model) if as_json else _summary(model)
        if draft is not None:
            model.save(draft)
    if isinstance(result, dict):
        show_json(result | {"cautions": cautions})
    else:
        show(result)
    if save is not None:
        show_note(f"Saved the model as {save}.")


def _bases(texts: tuple[str, ...]) -> Base:
    if texts == ("largest",):
        return "largest"
    bases: dict[str, str] = {}
    for text in texts:
        if (pair := _NAME_AND_LEVEL.fullmatch(text)) is None:
            raise RatefitError(f"--base takes largest, alone, or a factor and its level, as in area=C; not {text!r}.")
        name, level = pair[1].strip(), pair[2].strip()
        if bases.setdefault(name, level) != level:
            raise RatefitError(f"--base gives {name!r} two levels, {bases[name]!r} and {level!r}. Keep one.")
    return bases or None


def _document(model: Model) -> dict[str, Any]:
    terms = model.tidy()
    keys = {"estimate": "coef", "std_error": "se", "statistic": "statistics", "p_value": "p_values"}
    by_term = {key: dict(zip(terms["term"], terms[column])) for column, key in keys.items()}
    heading = {"formula": model.formula, "family": model.family, "link": model.link}
    return heading | by_term | {"deviance": model.deviance} | model.glance().row(0, named=True)


def _summary(model: Model) -> str:
    """Only sentences are respelt: the heading and the tables hold the user's own formula and levels."""
    heading, *sections = model.summary().sections
    return Summary.of([heading, *(in_flags(part) if isinstance(part, str) else part for part in sections)])
