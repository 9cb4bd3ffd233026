"""Numbers as people write them: 1,234.50, 1.234,50 €, (80), 12.5%."""

import polars as pl

CURRENCY = (
    r"(?:(?:US|AU?|CA?|NZ|HK|S|R)?\$|[€£¥₹₩₪₺₽₦]|EUR|USD|GBP|CHF|JPY|CAD|AUD|NZD|SEK|NOK|DKK|PLN|ZAR|INR|kr\.?|zł|Kč)"
)
LEADING_ZERO = r"^0[0-9]"
MAYBE_THOUSANDS = r"-?(?:[0-9]+|[1-9][0-9]{0,2}\.[0-9]{3})"
NEGATIVE_IN_BRACKETS = r"^[^0-9]*\(.*\)"
# A currency's code run into digits, such as EUR01, is more often a label than an amount.
_UNIT = rf"^(?:[A-Z]{{3}}[0-9].*)|{CURRENCY} *"


def plain_numbers(text: pl.Series) -> pl.Series:
    """Integers if all the numbers are written as such, else floats. Null where a cell is no plain number."""
    integers = text.cast(pl.Int64, strict=False)
    if integers.null_count() == text.null_count():
        return integers
    floats = text.cast(pl.Float64, strict=False).fill_nan(None)
    return integers if integers.null_count() == floats.null_count() else floats


def parse_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """Null where a cell is no number with this decimal mark. Thousands must be grouped properly."""
    other = "," if decimal == "." else "."
    in_lakhs = rf"[1-9][0-9]?(?:[{other}][0-9]{{2}})+[{other}][0-9]{{3}}"
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{other} '’][0-9]{{3}})+|{in_lakhs})"
    digits = rf"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    cell = (
        pl.first()
        .str.normalize("NFKC")  # full-width digits and no-break spaces
        .str.replace_many(["−", "–"], ["-", "-"])
        .str.replace(rf"^{CURRENCY} *-$|^- *{CURRENCY}$", "0")  # the accounting format's zero
        .str.replace(_UNIT, "")
        .str.strip_chars()
        .str.replace(r"^\( *([^-+]*?) *\)$", "-$1")
        .str.replace(r"^\( *([^-+]*?) *\)%$", "-$1%")
        .str.replace(r"^([^-+]+?) *-$", "-$1")
    )
    cells = text.to_frame().select(cell).to_series()
    is_number = cells.str.contains(rf"^[-+]? *(?:{digits}(?:[eE][-+]?[0-9]+| *%)?|(?i:inf|infinity))$")
    # Moving the point is exact, where dividing by 100 is not.
    bare = cells.str.replace_many([other, " ", "'", "’", decimal, "%"], ["", "", "", "", ".", "e-2"])
    return plain_numbers(bare.set(~is_number.fill_null(False), None))
