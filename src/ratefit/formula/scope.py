"""Evaluating expressions on a table. Nothing is ever passed to `eval`."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ratefit.arrays import Floats, Mask
from ratefit.data.columns import is_text
from ratefit.data.table import Table
from ratefit.errors import RatefitError, counted, suggestion
from ratefit.formula import arithmetic, functions
from ratefit.formula.call import Call
from ratefit.formula.levels import MAX_LEVELS, check_level_count, level_label
from ratefit.formula.staging import StagedTable
from ratefit.formula.syntax import Node
from ratefit.formula.values import Column, Curve, Factor, Numbers, Value, constant, from_series, series_factor
from ratefit.threads import thread_map

# Of all the lists in a formula together, since 1:9999 is short to write and each step on it makes another.
MAX_LISTED = 1_000_000
_CONSTANTS = {
    "TRUE": constant(1, "condition"),
    "FALSE": constant(0, "condition"),
    "NA": constant(np.nan, "condition"),
    "Inf": constant(np.inf),
}
# A column of one of these names comes first.
_UNLESS_COLUMNS = {"T": _CONSTANTS["TRUE"], "F": _CONSTANTS["FALSE"], "pi": constant(np.pi)}
# Those whose argument x is taken as a factor, whatever it holds.
LEVEL_FUNCTIONS = ("factor", "as.factor", "addNA", "relevel", "group_levels", "cred")


class Scope:
    """The columns of a table, and what calls such as ns() learn from it or, if `frozen`, learnt before."""

    def __init__(self, table: Table, learnt: dict[str, Any] | None = None, *, frozen: bool = False) -> None:
        self.table = table
        self.learnt = dict(learnt or {})
        self.frozen = frozen
        self._listed = 0
        self.repeats: Floats | None = None
        self._columns: dict[str, Numbers | Factor] = dict(table.factors) if isinstance(table, StagedTable) else {}

    def names(self, nodes: Iterable[Node]) -> list[str]:
        """The columns that the expressions read, all of which must exist."""
        known, found = set(self.table.names), []
        for whole in nodes:
            for node in whole.walk():
                if node.kind != "name" or (node is not whole and self._is_constant(node.value)):
                    continue
                if node.value not in known:
                    hint = suggestion(node.value, self.table.names)
                    raise node.error(f"The data has no column {node.value!r}. {hint}")
                found.append(node.value)
        return list(dict.fromkeys(found))

    def _is_constant(self, name: str) -> bool:
        """Whether T, F or pi is R's constant. New rows follow the fit, whatever columns they have."""
        if name not in _UNLESS_COLUMNS:
            return False
        absent = float(name not in self.table.names)
        return bool(self.learnt.get(name, absent) if self.frozen else self.learnt.setdefault(name, absent))

    def load(self, nodes: Iterable[Node]) -> None:
        """Read the columns of all these expressions at once."""
        self.table.columns(name for name in self.names(nodes) if name not in self._columns)

    def counts(self, repeats: Node) -> Floats:
        """How many times each row counts in what is learnt. Bad values are refused later."""
        return np.nan_to_num(self._call_of(repeats).numbers(self.column(repeats)).values, posinf=0).clip(0)

    def columns(self, nodes: Sequence[Node]) -> dict[Node, Column]:
        """A value for each row from each expression, worked out on every core."""
        self.load(nodes)
        nodes = list(dict.fromkeys(nodes))
        return dict(zip(nodes, thread_map(self._column, nodes, self.table.height * len(nodes) // 8)))

    def column(self, node: Node) -> Column:
        return self.columns([node])[node]

    def refuse_identifiers(self, nodes: Iterable[Node]) -> None:
        """Look at a sample of each would-be factor, before time goes into encoding millions of levels."""
        if self.table.height < 10 * MAX_LEVELS:
            return
        for node in nodes:
            wrapped = node.calls("factor", "as.factor") and len(node.args) == 1
            inner = node.args[0] if wrapped else node
            if inner.kind == "name" and inner.value in self.table.names:
                series = self.table[inner.value]
                is_factor = wrapped or is_text(series.dtype)
                if is_factor and len(set(series.slice(len(series) // 2, 200).to_list())) > 50:
                    sample = series.gather_every(len(series) // (3 * MAX_LEVELS))
                    check_level_count(node.text, sample.n_unique() - 1, self.table.height)

    def _column(self, node: Node) -> Column:
        with np.errstate(all="ignore"):
            value = self._value(node)
        if isinstance(value, str | list):
            raise node.error(f"{node.text} does not give a value for each row. Use a column.")
        if isinstance(value, Numbers) and not value.values.ndim:
            value = Numbers(np.full(self.table.height, value.values), value.kind)
        value.gaps()  # while the values are in this core's cache
        return value

    def _read(self, name: str) -> Numbers | Factor:
        if name not in self._columns:
            self._columns[name] = from_series(self.table[name])
        return self._columns[name]

    def _value(self, node: Node) -> Value:
        match node.kind:
            case "number":
                return constant(float(node.value))
            case "string":
                return node.value
            case "constant":
                return _CONSTANTS[node.value]
            case "name":
                return _UNLESS_COLUMNS[node.value] if self._is_constant(node.value) else self._read(node.value)
            case "brackets":
                return self._value(node.args[0])
        call = self._call_of(node)
        if node.kind == "call":
            functions.check_known(node)
            return self._counted(call, functions.apply(call, [self._argument(node, arg) for arg in node.args]))
        result = self._value(node.args[0])
        if len(node.args) == 1:
            return self._counted(call, arithmetic.unary(call, node.value, result))
        for operator, arg in zip(node.tags[1:] or (node.value,), node.args[1:]):
            result = self._counted(call, arithmetic.binary(call, operator, result, self._value(arg)))
        return result

    def _counted(self, call: Call, value: Value) -> Value:
        if isinstance(value, list):
            self._listed += len(value)
            if self._listed > MAX_LISTED:
                raise call.error(f"the formula's lists pass the limit of {MAX_LISTED:,} values. Compare with < and >.")
        return value

    def _call_of(self, node: Node) -> Call:
        return Call(node, self.learnt, self.frozen, self.repeats)

    def _argument(self, function: Node, arg: Node) -> Value:
        # Straight from the column, since long integer codes would lose digits as floats.
        is_column = arg.kind == "name" and not self._is_constant(arg.value)
        if function.calls(*LEVEL_FUNCTIONS) and is_column and not isinstance(self._columns.get(arg.value), Factor):
            series = self.table[arg.value]
            if series.dtype.is_integer():
                return series_factor(series)
        return self._value(arg)

    def gaps(self, values: dict[Node, Column]) -> tuple[Mask | None, dict[str, int]]:
        """The rows where a value is missing because the data has a gap, and their count by column."""
        by_column: dict[str, Mask] = {}
        for node, value in values.items():
            if (missing := value.gaps()) is not None:
                for name in self.names([node]):
                    own = self._read(name).gaps()
                    if own is not None and (own := own & missing).any():
                        by_column[name] = own | by_column.get(name, False)
        if not by_column:
            return None, {}
        return np.logical_or.reduce(list(by_column.values())), {n: int(m.sum()) for n, m in by_column.items()}

    def check_defined(self, node: Node, value: Column, skipped: Mask | None, *, may_vanish: bool = False) -> None:
        """Refuse gaps that the expression made, and infinite values. If it `may_vanish`, log(0) is allowed."""
        numbers = value.x if isinstance(value, Curve) else value
        if (made := value.gaps()) is not None:
            banded = any(part.calls("cut") for part in node.walk())
            way_out = "Widen the breaks, use band(), whose ends are open, or leave" if banded else "Leave"
            self.refuse(node, made, skipped, "has no value", f"{way_out} those rows out with where=.")
        if isinstance(numbers, Numbers) and not np.isfinite(numbers.range).all():
            infinite = numbers.values == np.inf if may_vanish else np.isinf(numbers.values)
            self.refuse(node, infinite, skipped, "is infinite", "Leave those rows out with where=.")

    def refuse(self, node: Node, bad: Mask, skipped: Mask | None, fault: str, way_out: str) -> None:
        """If any row is `bad`, raise an error that shows the first one's values."""
        rows = np.flatnonzero(bad if skipped is None else bad & ~skipped)
        if len(rows):
            shown = " and ".join(f"{name} is {self._shown(name, int(rows[0]))}" for name in self.names([node]))
            example = f"{', such as' if len(rows) > 1 else ','} where {shown}" if shown else ""
            is_new = self.frozen and not isinstance(self.table, StagedTable)
            way_out = "Correct those rows or filter them out." if is_new else way_out
            raise RatefitError(f"{node.text} {fault} in {counted(len(rows))}{example}. {way_out}")

    def _shown(self, name: str, row: int) -> str:
        value = self.table[name][row]
        return repr(value) if isinstance(value, str) else level_label(value)
