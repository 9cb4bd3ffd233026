"""Random tables: files with titles and totals, mortality tables, XTbML and triangles."""

import datetime
import gzip
import io

import polars as pl
from fuzzing.mangling import mangled

import ratefit as rf

COLUMNS = [
    ["1", "2", "30", "-4", "007"],
    ["1.5", "2.25", "1e3", "1.234"],
    ["1,5", "1.234,5", "1,234", "1 200"],
    ["$1,200.50", "(30)", "12%", "€5", "-"],
    ["2021-01-31", "2020-02-29", "2021-01-31T10:00:00Z", "2021-01-31 10:00"],
    ["01/02/2021", "31/01/21", "1-Jan-21", "Jan 31, 2024", "20210131"],
    ["yes", "no", "TRUE", "false"],
    ["north", "North", "São Paulo", "Smith, John", "Total"],
]
ODD = [
    "",
    "",
    " ",
    "NA",
    "nan",
    "inf",
    "1e999",
    "9" * 25,
    "-0",
    "٣",
    "²",
    "１",
    '"',
    "a\nb",
    "\0",
    "\ufeff",
    "\xa0",
    "\x1c",
]
ODD += [
    "Total",
    "Subtotal",
    "0000-00-00",
    "9999-12-31",
    "31/02/2021",
    "25:61",
    "." + "0" * 50 + "1",
    "^.*$",
    "*",
    "1_0",
]
NAMES = ["a", "b", "age", "amount", "date", "a", "", "2020", "2021", "2022", "^a.*$", "*", "(years)", "0", "literal"]
LINES = ["", "Report of 2021", "Source: the ledger", "sep=;", "(3 rows)", "# note", ";;;", "Total", "x^", "PAR1", '"']
BYTES = [bytes([byte]) for byte in b'",;\t|\r\n \0\xff\xc3-.0'] + [b"\r\n", b'""', b"\xef\xbb\xbf"]
OPTIONS = {
    "separator": [*",;| \\'a0\0", "tab"],
    "decimal": [".", ","],
    "header_row": [0, 1, 2, 3, 50, 10**30],
    "skip_rows": [[1], [2], [2, 3, 4], list(range(1, 20)), [10**30]],
    "totals": [True, False],
    "names": [{1: "b"}, {2: "^x$"}, {9: "z"}],
    "types": [{name: kind} for name in ("a", "b", "date") for kind in ("text", "number", "integer", "date", "boolean")],
    "gaps": [["-"], [""], ["1"], ["("]],
    "zeros": [["-"], [""], ["north"]],
    "date_order": ["dmy", "mdy", "ymd"],
    "date_format": ["%Y%m%d", "%d/%m/%y", "%Y", "%H", "%s", "%+", "%z", "%%"],
    "earliest_year": [1000, 1930, 9900],
    "case": ["merge", "keep"],
    "encoding": ["utf-8", "utf-16", "cp1251", "utf-7", "idna", "unicode_escape", "punycode"],
    "sheet": [1, 2, "x"],
}


def _some(rng, options, counts=(0, 0, 1, 1, 2)):
    return {name: rng.choice(options[name]) for name in rng.sample(list(options), rng.choice(counts))}


def _grid(rng):
    kinds = [rng.choice(COLUMNS)[: rng.randint(1, 5)] for _ in range(rng.randint(1, 4))]
    rows = [[rng.choice(ODD if rng.random() > 0.93 else kind) for kind in kinds] for _ in range(rng.randint(0, 7))]
    if rng.random() > 0.7:
        sums = [str(sum(int(row[i]) for row in rows if row[i] in COLUMNS[0])) for i in range(1, len(kinds))]
        rows.append([rng.choice(["Total", "", "Subtotal", "All"]), *sums])
    head, foot = ([[rng.choice(LINES)] for _ in range(rng.choice([0, 0, 0, 0, 1, 2]))] for _ in range(2))
    return [*head, rng.sample(NAMES, len(kinds)), *rows, *foot]


def delimited(rng, folder):
    separator, quoted = rng.choice(",,;\t| "), rng.random() < 0.7
    lines = [separator.join(f'"{c}"' if quoted and separator in c else c for c in row) for row in _grid(rng)]
    text = rng.choice(["\n", "\n", "\r\n", "\r"]).join(lines) + rng.choice(["\n", ""])
    content = text.encode(rng.choice(["utf-8"] * 6 + ["utf-16", "cp1252"]), "replace")
    content, options = mangled(rng, content, BYTES) if rng.random() > 0.6 else content, _some(rng, OPTIONS)
    yield content, options
    (folder / "table.csv").write_bytes(gzip.compress(content) if rng.random() > 0.95 else content)
    rf.read(folder / "table.csv", **options)


def workbook(rng, folder):
    from xlsxwriter import Workbook

    grid, options = _grid(rng), _some(rng, OPTIONS)
    yield grid, options
    with Workbook(stream := io.BytesIO(), {"strings_to_numbers": rng.random() < 0.7, "in_memory": True}) as book:
        sheet, top = book.add_worksheet(), rng.choice([0, 0, 2])
        for number, row in enumerate(grid):
            sheet.write_row(top + number, top, [cell.replace("1e999", "1e308") for cell in row])
    content = stream.getvalue()
    if rng.random() > 0.8:
        place = rng.randrange(len(content))
        content = content[:place] + rng.choice(BYTES)[:1] + content[place + 1 :]
    (folder / "table.xlsx").write_bytes(content)
    rf.read(folder / "table.xlsx", **options)


CELLS = [None, None, 0, 1, -1, 2, 0.5, 150, 1e308, -1e308, 1e-320, 1e99, 2**62, float("nan"), float("inf")]
LABELS = ["Total", "", "110+", "x", "9" * 400, "٣", "²"]
DTYPES = [pl.String, pl.Boolean, pl.Float32, pl.UInt8, pl.Int8, pl.UInt64, pl.Date, pl.Time, pl.Duration, pl.Binary]
DTYPES += [pl.Categorical, pl.Decimal(20, 2), pl.Null, pl.List(pl.Int64), pl.Int128, pl.Datetime("ns", "UTC")]
HEADINGS = [
    "qx",
    "lx",
    "age",
    "Age",
    "age_last",
    "policy_year",
    "row",
    "value",
    "year",
    "rate",
    "table_year",
    "origin",
    "development",
    "^.*$",
    "*",
    "Total",
    "1",
]


def _spoilt(rng, columns):
    """A frame with up to two faults: an odd cell, type or name, or a row repeated or lost."""
    frame = pl.DataFrame(columns, strict=False)
    for _ in range(rng.choice([0, 1, 1, 1, 2])):
        column, way = frame[rng.choice(frame.columns)], rng.random()
        try:
            if way < 0.5:
                cell = rng.choice(CELLS if way < 0.4 else LABELS)
                cells, place = column.to_list(), rng.randint(0, frame.height)
                cells = [cell if i == place or way < 0.04 else old for i, old in enumerate(cells)]
                frame = frame.with_columns(pl.Series(column.name, cells, strict=False))
            elif way < 0.7:
                frame = frame.with_columns(column.cast(rng.choice(DTYPES), strict=False))
            elif way < 0.85:
                frame = pl.DataFrame([c.alias(rng.choice(HEADINGS)) if c.name == column.name else c for c in frame])
            else:
                frame = frame[[rng.randrange(frame.height) for _ in range(rng.randint(0, frame.height))]]
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, ValueError, TypeError, OverflowError):
            pass  # polars cannot make this one
    return frame


def _shown(frame):
    return frame.schema, frame.select(pl.all().to_physical()).head(9).rows()


def _use_table(table, folder):
    assert table.rates["qx"].is_between(0, 1).all()
    repr(table)
    table.write(folder / "rates.csv")
    table.on_basis("nearest")


def mortality(rng, folder):
    ages, qx, lx = [60, 61, 62, 63], [0.01, 0.02, 0.03, 1.0], [1000, 900, 700, 0]
    columns, options = rng.choice(
        [
            ({"age": ages, "qx": qx}, {}),
            ({"age": ages, "lx": lx}, {}),
            ({"age": ages * 2, "sex": list("MMMMFFFF"), "lx": lx * 2}, {"keys": "sex"}),
            ({"age": ages, "m": qx, "f": qx}, {"keys": "sex", "qx": {"M": "m", "F": "f"}}),
            ({"x": ages, "a": qx, "b": qx, "u": qx}, {"issue_age": "x", "qx": ["a", "b"], "ultimate": "u"}),
            ({"x": ages, "a": lx, "u": lx}, {"issue_age": "x", "lx": ["a"], "ultimate": "u"}),
            ({"x": [60, 60, 61, 61], "policy_year": [1, 2, 1, 2], "qx": qx}, {"issue_age": "x"}),
            ({"policy_year": [0, 1, 2, 3], "qx": qx}, {}),
        ]
    )
    frame = _spoilt(rng, columns)
    roles = dict.fromkeys(["keys", "qx", "age", "issue_age", "policy_year", "ultimate"], frame.columns)
    roles |= {"per": [1000, 1e308], "lx": [[], {}, frame.columns, {1: "lx"}, {(): "lx"}], "where": ["age > 61"]}
    options = options | _some(rng, roles, (0, 0, 0, 1))
    yield _shown(frame), options
    _use_table(rf.read_table(frame, age_basis="last", **options), folder)


def xtbml(rng, folder):
    def usually(usual, odd):
        return rng.choice(odd) if rng.random() > 0.97 else usual

    def values(steps):
        odd = ["", "-1", "2", "nan", "1e999", "1e308", "0", "x", "٣", "²", "3999", "9" * 5_000, "9" * 30]
        return "".join(f'<Y t="{usually(t, odd)}">{usually(0.01, odd)}</Y>' for t in steps)

    def part(axes):
        last = {"Age": [60, 61, 62], "Duration": [1, 2], "Year": [2020, 2021]}[axes[-1]]
        end, names = rng.choice(["", "2", "3", "9" * 30, "9" * 5_000, "²"]), ["Age", "Year", "", "value", "*", "^.*$"]
        ends = f"<MinScaleValue>{end}</MinScaleValue><MaxScaleValue>{end}</MaxScaleValue>"
        definitions = "".join(f"<AxisDef><AxisName>{usually(a, names)}</AxisName>{ends}</AxisDef>" for a in axes)
        body = "".join(f'<Axis t="{age}"><Axis>{values(last)}</Axis></Axis>' for age in (60, 61))
        body = body if len(axes) == 2 and rng.random() < 0.8 else f"<Axis>{values(last)}</Axis>"
        return f"<Table><MetaData>{definitions}</MetaData><Values>{body}</Values></Table>"

    select = ["Age", "Duration"]
    parts = rng.choice([[["Age"]], [["Duration"]], [["Age", "Year"]], [select], [select, ["Age"]], [select, select]])
    content = rng.choice(["Insured Lives Mortality", "Life Table", "Projection Scale"])
    about = f"<ContentType>{content}</ContentType><TableName>{usually('ALB', ['age laſt', 'ANB', ''])}</TableName>"
    text = f'<?xml version="1.0" encoding="{usually("utf-8", ["utf-16", "x", "cp932", "hex", "idna"])}"?><XTbML>'
    text += f"<ContentClassification>{about}</ContentClassification>{''.join(map(part, parts))}</XTbML>"
    text = mangled(rng, text, [*'<>&"/', "&#0;", "<Y/>", "<Axis>"]) if rng.random() > 0.85 else text
    yield text.replace("9" * 5_000, "9{5000}")
    (path := folder / "table.xml").write_text(text, encoding="utf-8")
    if content == "Projection Scale":
        repr(rf.read_improvement(path))
    else:
        _use_table(rf.read_table(path, part=usually(None, [1, 2, 3])), folder)


def triangle(rng, folder):
    size, cumulative, scale = rng.randint(3, 5), rng.random() < 0.5, rng.choice([1] * 9 + [1e98, 1e-300, 1e-149])
    styles = [
        lambda i: 2020 + i,
        lambda i: f"Q{i + 1} 2020",
        lambda i: datetime.date(2020 + i, 1, 1),
        "abcde".__getitem__,
    ]
    origin, period = rng.choice(styles), rng.choice([str, lambda j: f"{12 * j + 12}m", "edcba".__getitem__])
    cells = {}
    for i in range(size):
        for j in range(size - i):
            paid = scale * rng.choice([100, 50, 80, 20, 7, 1, 0, -5])
            cells[i, j] = float(paid + cumulative * cells.get((i, j - 1), 0))
    if rng.random() < 0.5:
        columns = {"o": [origin(i) for i in range(size)]}
        frame, names = (
            _spoilt(rng, columns | {period(j): [cells.get((i, j)) for i in range(size)] for j in range(size)}),
            [],
        )
    else:
        period = rng.choice([period, int])
        columns = {"o": [origin(i) for i, _ in cells], "d": [period(j) for _, j in cells], "v": list(cells.values())}
        names = (frame := _spoilt(rng, columns)).columns
    yield _shown(frame), names, cumulative
    reserve = rf.reserve(frame, *names, cumulative=cumulative)
    assert abs(reserve.total) < float("inf"), "The reserve is not finite"
    repr(reserve)
