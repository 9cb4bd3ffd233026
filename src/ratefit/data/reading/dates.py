"""Dates and times in their usual spellings."""

import re

import polars as pl

from ratefit.errors import RatefitError

_MONTHS = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
]
_MONTH_NUMBERS = {name[:n]: str(i) for i, name in enumerate(_MONTHS, 1) for n in (3, 4, None)}
_TIME = (
    r"(?:(?:t|,? +|:)(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2}(?:\.[0-9]+)?))?"
    r" *(?P<half>[ap]m)? *(?:z|utc|[-+][0-9]{2}(?::?[0-9]{2})?)?)?"
)
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<a>[0-9]{4}|[0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<mark>[-/. ]*)"
    r"(?P<b>[0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<again>[-/., ]*)"
    rf"(?P<c>[0-9]{{4}}|[0-9]{{1,2}}){_TIME}$"
)
_ISO_FORMATS = {
    r"\d{4}-\d\d-\d\d": "%Y-%m-%d",
    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?": "%Y-%m-%d %H:%M:%S%.f",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?": "%Y-%m-%dT%H:%M:%S%.f",
}
_MICROSECONDS_A_DAY = 86_400_000_000
_EXCEL_DAYS_TO_1970 = 25_569
# Excel's own rule, and the years in which it is too often wrong: a birth in 1945, or a maturity in 2045.
EXCEL_EARLIEST_YEAR = 1930
DOUBTFUL_YEARS = (30, 69)


def iso_dates(cells: pl.Series, first: str) -> pl.Series | None:
    """The column, if every cell is spelt in the same ISO form as its first."""
    for shape, form in _ISO_FORMATS.items():
        if re.fullmatch(shape, first):
            dates = (
                cells.str.to_date(form, strict=False, cache=False) if "%H" not in form else formatted_dates(cells, form)
            )
            if (
                dates.null_count() == cells.null_count()
                and dates.to_frame().select(pl.first().min().dt.year()).item() > 999
            ):
                return dates
    return None


def formatted_dates(text: pl.Series, form: str) -> pl.Series:
    try:
        dates = text.str.to_datetime(form, time_unit="us", strict=False)
    except pl.exceptions.PolarsError as error:
        raise RatefitError(f"date_format={form!r} is not a whole date's format, such as '%d/%m/%Y'.") from error
    return _without_midnights(dates.dt.replace_time_zone(None))


def numbered_dates(text: pl.Series) -> pl.Series:
    """20240131, or Excel's count of days."""
    if text.str.contains(r"^[0-9]{8}$").any():
        return formatted_dates(text, "%Y%m%d")
    days = text.cast(pl.Float64, strict=False)
    days = days.set(~days.is_between(61, 2_958_465).fill_null(False), None)  # 1 March 1900 to the end of 9999
    seconds = ((days - _EXCEL_DAYS_TO_1970) * 86_400).round().cast(pl.Int64)
    return _without_midnights((seconds * 1_000_000).cast(pl.Datetime("us")))


def date_parts(text: pl.Series) -> pl.DataFrame:
    """Each cell's three numbers `a`, `b` and `c`, its `time`, and their `order` where the spelling shows it."""
    a, b, c, mark, half = map(pl.col, ("a", "b", "c", "mark", "half"))
    names_a, names_b = a.is_in(list(_MONTH_NUMBERS)), b.is_in(list(_MONTH_NUMBERS))
    year_first, year_last = a.str.contains("^[0-9]{4}$"), c.str.len_bytes() == 4
    # 1.2.10 and 1-2-10 are as likely to be codes.
    in_full = year_first | year_last | (mark == "/") | (a.str.len_bytes() + b.str.len_bytes() == 4)
    in_figures = mark.is_in(["-", "/", ".", ". "]) & (mark == pl.col("again")) & in_full
    is_date = (in_figures | names_b | (names_a & (pl.col("again") != ""))) & (year_first | (c.str.len_bytes() > 1))
    hour = pl.col("hour").cast(pl.Int64)
    hour = pl.when(half.is_null() | (hour > 12)).then(hour).otherwise(hour % 12 + 12 * (half == "pm").cast(pl.Int64))
    order = pl.when(year_first).then(pl.lit("ymd")).when(names_a).then(pl.lit("mdy")).when(names_b).then(pl.lit("dmy"))
    parts = text.str.to_lowercase().str.extract_groups(_DATE).struct.unnest()
    return parts.select(
        *(pl.when(is_date).then(part.replace(_MONTH_NUMBERS).cast(pl.Int64, strict=False)) for part in (a, b, c)),
        order=order,
        is_short=is_date & ~year_first & ~year_last,
        time=pl.concat_str(hour, "minute", pl.col("second").fill_null("00"), separator=":").fill_null("0:00:00"),
    )


def assembled(parts: pl.DataFrame, order: str, earliest_year: int) -> pl.Series:
    """Dates from `date_parts`, taking `order` where the spelling shows none. Null where there is no such day."""
    a, b, c = map(pl.col, "abc")
    stated = pl.col("order").fill_null(order)
    year = pl.when(stated == "ymd").then(a).otherwise(c)
    year = pl.when("is_short").then(earliest_year + (year - earliest_year) % 100).otherwise(year)
    month = pl.when(stated == "mdy").then(a).otherwise(b)
    day = pl.when(stated == "ymd").then(c).when(stated == "mdy").then(b).otherwise(a)
    text = parts.select(pl.when(year > 999).then(pl.format("{}-{}-{} {}", year, month, day, "time"))).to_series()
    return formatted_dates(text, "%Y-%m-%d %H:%M:%S%.f")


def _without_midnights(times: pl.Series) -> pl.Series:
    return times.dt.date() if (times.to_physical() % _MICROSECONDS_A_DAY == 0).all() else times
