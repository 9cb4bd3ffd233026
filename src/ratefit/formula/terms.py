"""From a syntax tree to the model's terms, in R's order."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ratefit.caching import cached_property
from ratefit.errors import RatefitError, warn
from ratefit.formula.parser import parse_expression, parse_formula
from ratefit.formula.syntax import Node, column_node, printed

MAX_TERMS = 4_000
# Products of terms repeat, so the work of crossing them has a bound of its own.
MAX_PRODUCTS = 50 * MAX_TERMS
MAX_ORDER = 100

PENALISED = ("s", "cred", "fuse")

# The variables that a term multiplies together.
Term = tuple[Node, ...]
_Sets = list[frozenset[Node]]


def label(term: Term) -> str:
    return ":".join(variable.text for variable in term)


@dataclass(frozen=True)
class Terms:
    response: Node | None
    terms: tuple[Term, ...]
    offsets: tuple[Node, ...]
    intercept: bool
    # Variables that the formula names only to take them out; they must still exist.
    removed: tuple[Node, ...] = ()

    @cached_property
    def variables(self) -> list[Node]:
        return list(dict.fromkeys(variable for term in self.terms for variable in term))

    @property
    def logged_offset(self) -> Node | None:
        """The x of a lone offset(log(x)), which stands for exposure."""
        inner = self.offsets[0].args[0] if len(self.offsets) == 1 else None
        return inner.args[0] if inner and inner.calls("log") and len(inner.args) == 1 else None

    @property
    def labels(self) -> list[str]:
        return [label(term) for term in self.terms]

    @property
    def right_side(self) -> str:
        parts = [*self.labels, *(offset.text for offset in self.offsets)]
        return (" + ".join(parts) or "1") + ("" if self.intercept else " - 1")

    @property
    def text(self) -> str:
        return f"{self.response.text if self.response else ''} ~ {self.right_side}".strip()

    def with_terms(self, terms: Iterable[Term]) -> "Terms":
        """These terms in place of its own, ordered and labelled as a formula that listed them would be."""
        ordered = sorted(terms, key=len)
        variables = list(dict.fromkeys(variable for term in ordered for variable in term))
        return replace(self, terms=tuple(tuple(sorted(term, key=variables.index)) for term in ordered), removed=())


def expand(formula: str, columns: Sequence[str] = ()) -> Terms:
    """The terms of a formula, in which a dot stands for those of `columns` that the response does not use."""
    response, right = parse_formula(formula)
    taken = response.columns if response else []
    dot = [(column_node(name),) for name in columns if name not in taken] if "." in formula else []
    return _Expansion(dot).result(response, right)


def updated(old: Terms, formula: str) -> Terms:
    """R's `update.formula`: a dot stands for what that side was."""
    response, right = parse_formula(formula)
    if response is None or old.response is None or response.text == ".":
        response = response if old.response is None else old.response
    elif "." in response.columns:
        response = parse_expression(_with_dot_as(response, old.response))
    keeps = "." in right.columns
    dot = [*old.terms, *((offset,) for offset in old.offsets)]
    new = _Expansion(dot, intercept=old.intercept or not keeps).result(response, right)
    unknown = [node for node in new.removed if node not in old.variables and node not in old.offsets]
    if unknown:
        raise unknown[0].error(f"The model has no {unknown[0].text} to remove. Its terms are {old.right_side}.")
    return new.with_terms(new.terms)


def _with_dot_as(node: Node, old: Node) -> str:
    bare = old.kind in ("name", "call", "brackets") or node.kind in ("call", "brackets")
    dot = old.text if bare else f"({old.text})"
    args = tuple(replace(arg, text=dot if arg.text == "." else _with_dot_as(arg, old)) for arg in node.args)
    return printed(node.kind, node.value, args, node.tags)


def penalty_of(term: Term) -> str | None:
    return next((node.value for node in term if node.calls(*PENALISED)), None)


def check_unpenalised(terms: Iterable[Term], user: str) -> None:
    for term in filter(penalty_of, terms):
        raise RatefitError(f"{user} cannot take the penalised term {label(term)}. Use ns(), band() or a plain factor.")


class _Expansion:
    def __init__(self, dot: Sequence[Term], intercept: bool = True) -> None:
        self.dot = dot
        self.intercept = intercept
        self.order: dict[Node, int] = {}
        self.products = 0

    def result(self, response: Node | None, right: Node) -> Terms:
        sets = sorted(self.sets(right, True), key=len)
        terms = [tuple(sorted(members, key=self.order.__getitem__)) for members in sets]
        if response is not None and (response,) in terms:
            raise RatefitError(f"The response {response.text} is also among the terms. Take it out of the right side.")
        offsets = tuple(term[0] for term in terms if len(term) == 1 and term[0].calls("offset"))
        # R drops an offset's interactions, which arise from the likes of (a + b + offset(c))^2.
        terms = [term for term in terms if not any(variable.calls("offset") for variable in term)]
        used = {variable for term in terms for variable in term}.union(offsets)
        removed = tuple(variable for variable in self.order if variable not in used)
        crossed = [v for members in sets for v in members if v.calls("offset") and v not in used]
        if crossed:
            raise crossed[0].error("An offset cannot be part of an interaction. Add it with +.")
        _check_penalised(terms, [*filter(None, [response]), *offsets])
        return Terms(response, tuple(terms), offsets, self.intercept, removed)

    def sets(self, node: Node, adding: bool) -> _Sets:
        match node.kind, node.value, node.args:
            case "name", ".", _:
                self.count(len(self.dot))
                return [self.register(term) for term in self.dot]
            case "call", "s", _ if "by" in node.tags:
                return self.smooth_by(node)
            case (("name" | "call"), _, _):
                return [self.register((node,))]
            case "number", value, _ if float(value) in (0, 1):
                self.intercept = adding == bool(float(value))
                return []
            case "brackets", _, (inner,):
                return self.sets(inner, adding)
            case "sum", _, args:
                return self.sum(zip(node.tags, args), adding)
            case "operator", ("+" | "-") as sign, (inner,):
                return self.sum([(sign, inner)], adding)
            case "operator", "^", (base, power):
                return self.power(self.sets(base, adding), power)
            case "operator", (":" | "*" | "/" | "%in%") as operator, (left, right):
                if "number" in (left.kind, right.kind):
                    raise node.error(f"{node.text} is not a term. For arithmetic, write I({node.text}).")
                return self.combine(operator, self.sets(left, adding), self.sets(right, adding))
            case "string", value, _:
                raise node.error(f"Text cannot be a term. For a column, write `{value}` in backquotes.")
            case "operator", "|", _:
                raise node.error("A term cannot hold |. For 'or', write I(a | b).")
        example = f"I({node.text})" if node.args else "I(x / 100)"
        raise node.error(f"{node.text} is not a term. Arithmetic and comparisons go inside I(), as in {example}.")

    def smooth_by(self, node: Node) -> _Sets:
        """s(x, by = f) is f + f:s(x), since each level's curve is centred."""
        if node.tags.count("by") > 1:
            raise node.error("by is given twice. Give it once.")
        place = node.tags.index("by")
        args, tags = (items[:place] + items[place + 1 :] for items in (node.args, node.tags))
        by, curve = node.args[place], replace(node, text=printed("call", "s", args, tags), args=args, tags=tags)  # type: ignore[arg-type]
        if by.kind not in ("name", "call"):
            raise by.error(f"by takes a column or a call, such as sex or I({by.text}).")
        return [self.register((by,)), self.register((by, curve))]

    def register(self, term: Term) -> frozenset[Node]:
        for variable in term:
            self.order.setdefault(variable, len(self.order))
        return frozenset(term)

    def sum(self, parts: Iterable[tuple[str, Node]], adding: bool) -> _Sets:
        total: dict[frozenset[Node], None] = {}
        for sign, node in parts:
            for members in self.sets(node, adding == (sign == "+")):
                if sign == "+":
                    total.setdefault(members)
                else:
                    total.pop(members, None)
            _check_size(len(total))
        return list(total)

    def power(self, base: _Sets, power: Node) -> _Sets:
        if power.kind != "number" or not float(power.value).is_integer() or float(power.value) < 1:
            raise power.error("Outside I(), ^ crosses terms and takes a whole number. For a power, write I(x^0.5).")
        if len(base) == 1 and len(base[0]) == 1 and float(power.value) > 1:
            (variable,) = base[0]
            raised = f"{variable.text}^{power.text}"
            warn(f"Outside I(), ^ crosses terms, so {raised} is just {variable.text}. For a power, write I({raised}).")
        result = base
        for _ in range(min(int(float(power.value)), len(base)) - 1):
            result = self.combine(":", base, result)
        return result

    def count(self, products: int) -> None:
        self.products += products
        if self.products > MAX_PRODUCTS:
            raise RatefitError(
                f"The formula passes the limit of {MAX_PRODUCTS:,} terms, counting repeats. Cross fewer variables."
            )

    def combine(self, operator: str, left: _Sets, right: _Sets) -> _Sets:
        self.count(len(left) * len(right))
        if operator in ("%in%", "/"):
            _check_order(frozenset().union(*(left if operator == "/" else right)))
        if operator == "%in%":
            result = [members.union(*right) for members in left]
        elif operator == "/":
            result = left + [members.union(*left) for members in right]
        else:
            result = (left + right if operator == "*" else []) + [a | b for a in left for b in right]
        result = list(dict.fromkeys(result))
        _check_size(len(result))
        _check_order(max(result, key=len, default=frozenset()))
        return result


def _check_order(term: frozenset[Node]) -> None:
    if len(term) > MAX_ORDER:
        raise RatefitError(f"A term multiplies {len(term):,} variables, and the limit is {MAX_ORDER}. Cross fewer.")


def _check_size(count: int) -> None:
    if count > MAX_TERMS:
        raise RatefitError(f"The formula expands to more than the limit of {MAX_TERMS:,} terms. Cross fewer variables.")


def _check_penalised(terms: list[Term], others: list[Node]) -> None:
    """Refuse the places where a penalty would have no meaning, and so be lost."""
    inner = [arg for term in terms for node in term for arg in node.args]
    for node in (part for whole in (*inner, *others) for part in whole.walk() if part.calls(*PENALISED)):
        raise node.error(f"{node.text} must be a term of its own, and not part of another call or of the response.")
    for term in terms:
        kinds = [node.value for node in term if node.calls(*PENALISED)]
        if len(term) > 1 and ("fuse" in kinds or ("s" in kinds and len(kinds) > 1)):
            raise term[0].error(
                f"{label(term)} cannot be fitted. s() may be crossed with unpenalised terms, cred() with anything but "
                "s(), and fuse() with nothing."
            )
