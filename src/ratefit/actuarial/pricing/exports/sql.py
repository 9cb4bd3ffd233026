"""The small language as SQL, through SQLGlot. Every number is a double, so no division is of integers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import sqlglot
from sqlglot import exp

from ratefit.actuarial.pricing.exports.form import GAP, Form, Outcome, balanced, choice, form, lookup, number
from ratefit.actuarial.pricing.exports.premium import Premium
from ratefit.errors import RatefitError, check_choice

if TYPE_CHECKING:
    from ratefit.actuarial.pricing.plan import RatingPlan

MAX_PARTS = 1_000_000
_ALIAS = "policy"


@dataclass(frozen=True)
class _Dialect:
    """In the dialect's own words, x as text that compares byte for byte, and x as days since 1970."""

    exact: str
    days: str
    has_nan: bool = True
    # Whether it reads 1.5e0 as a double, and not as a decimal.
    reads_doubles: bool = True


_DIALECTS = {
    "duckdb": _Dialect('CAST(x AS TEXT) COLLATE "binary"', "EPOCH(CAST(x AS TIMESTAMP)) / 86400"),
    "postgres": _Dialect(
        'CAST(x AS TEXT) COLLATE "C"',
        "CAST(EXTRACT(EPOCH FROM CAST(x AS TIMESTAMP)) AS DOUBLE PRECISION) / 86400",
        reads_doubles=False,
    ),
    # SQL Server ignores trailing spaces under every collation, so both sides get a last character.
    "tsql": _Dialect(
        "(CAST(x AS NVARCHAR(MAX)) + N'|') COLLATE Latin1_General_100_BIN2",
        "CAST(DATEDIFF_BIG(MICROSECOND, '19700101', CAST(x AS DATETIME2)) AS FLOAT) / 864e8",
        has_nan=False,
    ),
    "snowflake": _Dialect(
        "COLLATE(CAST(x AS VARCHAR), 'utf8')",
        "CAST(DATE_PART(EPOCH_MICROSECOND, CAST(x AS TIMESTAMP_NTZ)) AS DOUBLE) / 86400000000",
        reads_doubles=False,
    ),
    "spark": _Dialect(
        "CAST(CAST(x AS STRING) AS BINARY)",
        "TIMESTAMPDIFF(MICROSECOND, CAST('1970-01-01' AS TIMESTAMP_NTZ), CAST(x AS TIMESTAMP_NTZ)) / 864e8",
    ),
}
_OTHER_NAMES = {"postgresql": "postgres", "sqlserver": "tsql", "sql server": "tsql", "mssql": "tsql"}
_INFIX: dict[str, Any] = {"+": exp.Add, "-": exp.Sub, "*": exp.Mul, "<": exp.LT, "<=": exp.LTE, "=": exp.EQ}
_INFIX |= {"and": exp.And, "or": exp.Or}
_FUNCTIONS = ("ln", "exp", "sqrt", "abs", "sin", "cos", "power", "coalesce")


def to_sql(plan: "RatingPlan", table: str | Sequence[str], dialect: str, name: str) -> str:
    dialect = _OTHER_NAMES.get(str(dialect).lower(), str(dialect).lower())
    check_choice("dialect", dialect, _DIALECTS)
    parts = table.split(".") if isinstance(table, str) else table
    if (
        not isinstance(parts, list | tuple)
        or not 0 < len(parts) <= 3
        or not all(isinstance(p, str) and p for p in parts)
    ):
        raise RatefitError(f'table={table!r} must be a name, such as "policies" or "pricing.policies".')
    if not isinstance(name, str) or not name or name.casefold() in map(str.casefold, plan.inputs):
        raise RatefitError(f"name={name!r} must be a new column's name, and not that of a rating variable.")
    if len(set(map(str.casefold, plan.inputs))) < len(plan.inputs):
        raise RatefitError(
            "Two of the plan's columns differ only in case, which SQL may confuse. Rename one and refit."
        )
    premium = Premium(plan)
    total = balanced(Form.__mul__, [number(plan.base_rate), *premium.relativities.values()], GAP)
    if tests := [*premium.bounded, *filter(None, [premium.estimable])]:
        total = choice(balanced(lambda a, b: form("and", a, b), tests, GAP), total)
    source = exp.Table(**dict(zip(("this", "db", "catalog"), map(_quoted, reversed(parts)))))
    columns = exp.Column(this=exp.Star(), table=exp.to_identifier(_ALIAS))
    query = exp.Select(
        expressions=[columns, exp.Alias(this=Renderer(plan, dialect)(checked(total)), alias=_quoted(name))]
    )
    return query.from_(source.as_(_ALIAS), copy=False).sql(dialect, pretty=True, copy=False, max_text_width=120)


def checked(x: Form) -> Form:
    """SQL has no names for workings, so it repeats them, and nested expressions can multiply in length."""

    @cache
    def size(part: Form) -> int:
        sizes = list(map(size, part.args))
        repeats = len(part.keys) if part.operator in ("steps", "branches") else part.operator in ("if", "match")
        return 1 + len(part.outcomes) + sum(sizes) + repeats * sum(sizes[:1])

    if size(x) > MAX_PARTS:
        raise RatefitError(
            f"The SQL would pass the limit of {MAX_PARTS:,} parts. Merge levels, or work out deeply nested "
            "expressions as columns of the data."
        )
    return x


def _quoted(name: str) -> exp.Identifier:
    return exp.Identifier(this=name, quoted=True)


def _double(value: Any) -> Any:
    return exp.Cast(this=value, to=exp.DataType.build("double"))


def _case(branches: Sequence[tuple[Any, Any]], subject: Any = None, default: Any = None) -> Any:
    return exp.Case(this=subject, ifs=[exp.If(this=test, true=then) for test, then in branches], default=default)


@cache
def _template(text: str, dialect: str) -> Any:
    return sqlglot.parse_one(text, read=dialect)


class Renderer:
    def __init__(self, plan: "RatingPlan", dialect: str, alias: str | None = _ALIAS) -> None:
        self.inputs, self.dialect, self.rules, self.alias = plan.inputs, dialect, _DIALECTS[dialect], alias

    def __call__(self, x: Form) -> Any:
        if x.operator in _INFIX:
            return _INFIX[x.operator](this=self._operand(x.args[0], x), expression=self._operand(x.args[1]))
        if x.operator in _FUNCTIONS:
            return exp.func(x.operator, *map(self, x.args), copy=False)
        render: Callable[[Form], Any] = getattr(self, "_" + x.operator.replace("/", "divide"))
        return render(x)

    def _operand(self, x: Form, left_of: Form | None = None) -> Any:
        rendered = self(x)
        chained = left_of is not None and x.operator == left_of.operator
        needs_brackets = isinstance(rendered, exp.Binary | exp.Not) and not isinstance(rendered, exp.Func)
        return exp.Paren(this=rendered) if (needs_brackets or x.operator in ("and", "or")) and not chained else rendered

    def _literal(self, value: Outcome) -> Any:
        if value is None:
            return _double(exp.Null())
        text = repr(float(value))
        if not self.rules.reads_doubles:
            return _double(exp.Literal.string(text))
        return exp.Literal(this=text if "e" in text else text.removesuffix(".0") + "e0", is_string=False)

    def _number(self, x: Form) -> Any:
        return self._literal(x.value)

    def _raw(self, x: Form) -> Any:
        return exp.Column(this=_quoted(x.value), table=self.alias and exp.to_identifier(self.alias))

    def _filled(self, template: str, value: Any) -> Any:
        filled = _template(template, self.dialect).copy()
        next(column for column in filled.find_all(exp.Column) if column.name == "x").replace(value)
        return exp.Paren(this=filled)

    def _column(self, x: Form) -> Any:
        kind, raw = self.inputs[x.value].kind, self._raw(x)
        if kind == "text":
            return self._filled(self.rules.exact, raw)
        if kind == "date":
            return self._filled(self.rules.days, raw)
        if kind == "condition":
            return _double(exp.Cast(this=raw, to=exp.DataType.build("int")))
        return self._without_nan(_double(raw))

    def _without_nan(self, value: Any) -> Any:
        """NaN is a gap, but in SQL it compares above every number."""
        return exp.Nullif(this=value, expression=_double(exp.Literal.string("NaN"))) if self.rules.has_nan else value

    def _parsed(self, x: Form, kind: str) -> Any:
        cast = exp.Cast if self.dialect == "postgres" else exp.TryCast  # PostgreSQL has only the cast that fails
        return cast(this=self._raw(x.args[0]), to=exp.DataType.build(kind))

    def _parse_number(self, x: Form) -> Any:
        return self._without_nan(self._parsed(x, "double"))

    def _parse_date(self, x: Form) -> Any:
        return self._filled(self.rules.days, self._parsed(x, "date"))

    def _same_text(self, x: Form) -> Any:
        return exp.EQ(this=self(x.args[0]), expression=self(x.args[1]))

    def _divide(self, x: Form) -> Any:
        return exp.Div(this=self._operand(x.args[0]), expression=self._operand(x.args[1]), typed=self._typed)

    @property
    def _typed(self) -> bool:
        return bool(sqlglot.Dialect.get_or_raise(self.dialect).TYPED_DIVISION)

    def _floor(self, x: Form) -> Any:
        return _double(exp.Floor(this=self(x.args[0])))

    def _not(self, x: Form) -> Any:
        return exp.Not(this=exp.Paren(this=self(x.args[0])))

    def _missing(self, x: Form) -> Any:
        return exp.Is(this=self._operand(x.args[0]), expression=exp.Null())

    def _if(self, x: Form) -> Any:
        test, yes, no = x.args
        if test.operator == "missing":
            return _case([(self(test), self(yes))], default=self(no))
        return _case([(self(test), self(yes)), *([] if no is GAP else [(self(form("not", test)), self(no))])])

    def _entry(self, x: Form) -> Any:
        return self(lookup(x.args[0], x.outcomes))

    def _key(self, key: Any) -> Any:
        if not isinstance(key, str):
            return exp.Literal.number(key) if isinstance(key, int) else self._literal(key)
        if self.dialect == "tsql":
            return exp.National(this=key + "|")
        if self.dialect == "spark":  # it would read ${name} as a variable, even in a string
            text = exp.Cast(this=exp.Literal.string(key), to=exp.DataType.build("binary"))
            return exp.HexString(this=key.encode().hex()) if "${" in key else text
        return exp.Literal.string(key)

    def _match(self, x: Form) -> Any:
        (subject,), other = x.args, x.outcomes[-1]
        # As doubles, two long codes could be equal.
        long_codes = subject.operator == "column" and any(isinstance(k, int) and abs(k) >= 2**53 for k in x.keys)
        branches = [(self._key(key), self._literal(outcome)) for key, outcome in zip(x.keys, x.outcomes)]
        default = None if other is None else self(choice(form("not", form("missing", subject)), other))
        return _case(branches, self._raw(subject) if long_codes else self(subject), default)

    def _steps(self, x: Form) -> Any:
        return self._branches(Form("branches", (*x.args, *map(number, x.outcomes)), x.value, x.keys))

    def _branches(self, x: Form) -> Any:
        subject, *branches = x.args
        tests = [form("<=" if x.value else "<", subject, edge) for edge in x.keys]
        tests.append(form("<" if x.value else "<=", x.keys[-1], subject))
        return _case([(self(test), self(branch)) for test, branch in zip(tests, branches)])
