"""The small language as a workbook's formulas. Each working has a column of its own, so formulas stay short.

Text is matched with EXACT, because VLOOKUP and MATCH ignore case and read * and ? as wildcards.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from xlsxwriter.utility import xl_col_to_name  # type: ignore[import-untyped, unused-ignore]

from ratefit.actuarial.pricing.exports.form import GAP, Form, Outcome, steps
from ratefit.actuarial.pricing.inputs import Input
from ratefit.errors import RatefitError

# Stands for the row in a reference to the policy's own cells.
ROW = "§"
# The serial number of 1 January 1970.
EPOCH = 25_569
LOOKUPS = "Lookups"
_LONGEST_INLINE = 60

_TEMPLATES = {
    **{operator: f"({{0}}{operator}{{1}})" for operator in ("+", "-", "*", "/", "<", "<=", "=")},
    **{name: f"{name.upper()}({{0}})" for name in ("ln", "exp", "sqrt", "abs", "sin", "cos", "not")},
    "floor": "INT({0})",
    "power": "POWER({0},{1})",
    "missing": "ISERROR({0})",
    "coalesce": "IFERROR({0},{1})",
    "if": "IF({0},{1},{2})",
    "and": "IF(AND(IFERROR({0},TRUE),IFERROR({1},TRUE)),AND({0},{1}),FALSE)",
    "or": "IF(OR(IFERROR({0},FALSE),IFERROR({1},FALSE)),TRUE,OR({0},{1}))",
    "same_text": "EXACT({0},{1})",
    "parse_number": "VALUE({0})",
    "parse_date": f"(DATEVALUE(LEFT({{0}},10))-{EPOCH})",
}
_READ = {
    "text": "IF(ISBLANK({0}),NA(),{0})",
    "number": "IF(ISNUMBER({0}),{0},NA())",
    "date": f"IF(ISNUMBER({{0}}),{{0}}-{EPOCH},NA())",
    "condition": "IF(ISBLANK({0}),NA(),IF({0},1,0))",
}
_VALID = {
    "text": "ISTEXT({0})",
    "number": "ISNUMBER({0})",
    "date": "ISNUMBER({0})",
    "condition": "ISLOGICAL({0}),IF(ISNUMBER({0}),OR({0}=0,{0}=1),FALSE)",
}


@dataclass
class Formulas:
    """The inputs are the calculator's first columns, and `workings` follow from `first_working`.

    `entries` gives the range of each factor table's relativities. `lookups` are the rows of that sheet.
    """

    inputs: Mapping[str, Input]
    entries: Mapping[str, str]
    first_working: int
    workings: dict[str, str] = field(default_factory=dict)
    lookups: list[tuple[Any, Outcome]] = field(default_factory=list)
    _done: dict[Form, str] = field(default_factory=dict)

    def __call__(self, x: Form) -> str:
        if x not in self._done:
            text = self._text(x)
            self._done[x] = self.working(text) if len(text) > _LONGEST_INLINE or x.operator == "column" else text
        return self._done[x]

    def working(self, text: str) -> str:
        return self.workings.setdefault(text, f"${xl_col_to_name(self.first_working + len(self.workings))}{ROW}")

    def _input(self, name: str) -> str:
        return f"${xl_col_to_name(list(self.inputs).index(name))}{ROW}"

    def is_valid(self, name: str) -> str:
        """Text in a number's cell must not pass for a gap, which addNA() would price."""
        return self.working(f"OR(ISBLANK({{0}}),{_VALID[self.inputs[name].kind]})".format(self._input(name)))

    def _text(self, x: Form) -> str:
        match x.operator:
            case "number":
                return "NA()" if x is GAP else _number(x.value)
            case "column":
                return _READ[self.inputs[x.value].kind].format(self._input(x.value))
            case "entry":
                return f"INDEX({self.entries[x.value]},{self(x.args[0])}+1)"
            case "steps":
                subject, (keys, outcomes) = self(x.args[0]), self._listed(x)
                return f"INDEX({outcomes},SUMPRODUCT(--({keys}{'<' if x.value else '<='}{subject}))+1)"
            case "branches":
                place = self(steps(x.args[0], x.keys, range(1, len(x.args))))
                return f"CHOOSE({place},{','.join(map(self, x.args[1:]))})"
            case "match":
                return self._match(x)
        return _TEMPLATES[x.operator].format(*map(self, x.args))

    def _match(self, x: Form) -> str:
        if any(isinstance(key, int) and abs(key) >= 10**15 for key in x.keys):
            raise RatefitError("A workbook keeps 15 digits of a number, and a level has more. Make that column text.")
        subject, first, (keys, outcomes) = self(x.args[0]), len(self.lookups) + 1, self._listed(x)
        same = f"EXACT({keys},{subject})" if isinstance(x.keys[0], str) else f"({keys}={subject})"
        place = self.working(f"IF(ISERROR({subject}),NA(),SUMPRODUCT({same}*(ROW({keys})-{first})))")
        return f"INDEX({outcomes},IF({place}=0,{len(x.outcomes)},{place}))"

    def _listed(self, x: Form) -> tuple[str, str]:
        """The ranges of the keys and of the outcomes, which are one longer."""
        first = len(self.lookups) + 2
        self.lookups += zip([*x.keys, None], x.outcomes)
        last = len(self.lookups) + 1
        return f"{LOOKUPS}!$A${first}:$A${last - 1}", f"{LOOKUPS}!$B${first}:$B${last}"


def _number(value: float) -> str:
    text = repr(value).removesuffix(".0").upper()
    return f"({text})" if value < 0 else text
