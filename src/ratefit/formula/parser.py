"""One precedence parser for R's formulas and the expressions inside them."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from ratefit.errors import RatefitError
from ratefit.formula.syntax import CONSTANTS, PLAIN_NAME, SURROGATE, Node, error_at, printed

MAX_LENGTH = 200_000
MAX_DEPTH = 100

_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)
        |(?P<name>(?:base|stats|splines)::{PLAIN_NAME}(?=\s*\()|{PLAIN_NAME})
        |(?P<backquoted>`(?:[^`\\]|\\.)*`)
        |(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
        |(?P<symbol>%in%|%%|%/%|\*\*|[<>=!]=|&&?|\|\|?|[-+*/^:~<>!=(),])
        |(?P<space>\s+)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|.)", re.DOTALL)
_SPELLINGS = {"**": "^", "&&": "&", "||": "|", "True": "TRUE", "False": "FALSE"}
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_INFIX = {"|": 1, "&": 2, **dict.fromkeys(_COMPARISONS, 4), "+": 5, "-": 5, "*": 6, "/": 6}
_INFIX |= {"%in%": 7, "%%": 7, "%/%": 7, ":": 8, "^": 10}
_PREFIX = {"!": 3, "-": 9, "+": 9}
_HINTS = {
    "=": " To compare, write ==.",
    "and": " For 'and', write &.",
    "or": " For 'or', write |.",
    "in": " For 'in', write x %in% c(...).",
    "~": " A formula has one ~, between the response and the terms.",
}


class _Token(NamedTuple):
    kind: str
    value: str
    position: int


def parse_formula(text: str) -> tuple[Node | None, Node]:
    """The two sides of `response ~ terms`. The response may be absent."""
    _check_text(text, 'A formula is text, such as "claims ~ age + area"')
    return _formula(text)


def parse_expression(text: str) -> Node:
    _check_text(text, 'A column or an expression is given as text, such as "claims > 0"')
    return _expression(text)


@lru_cache(maxsize=64)
def _expression(text: str) -> Node:
    parser = _Parser(text)
    node = parser.expression()
    parser.finish()
    return node


@lru_cache(maxsize=64)
def _formula(text: str) -> tuple[Node | None, Node]:
    parser = _Parser(text)
    response = None if parser.at("~") else parser.expression()
    if parser.next.kind == "end" or parser.at("="):
        raise error_at(text, parser.next.position, "A formula needs a ~, as in claims ~ age + area.")
    parser.expect("~")
    terms = parser.expression()
    parser.finish()
    return response, terms


def _check_text(text: object, rule: str) -> None:
    if not isinstance(text, str):
        raise RatefitError(f"{rule}; this is a {type(text).__name__}.")
    if len(text) > MAX_LENGTH:
        raise RatefitError(f"The formula has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
    if broken := SURROGATE.search(text):
        raise RatefitError(f"The formula holds {broken[0]!r}, which is no character. Check its encoding.")


def _unescaped(match: re.Match[str]) -> str:
    code = match.group(1)
    return chr(int(code[1:], 16)) if len(code) > 1 else {"n": "\n", "t": "\t", "r": "\r"}.get(code, code)


def _tokens(text: str) -> list[_Token]:
    tokens, position = [], 0
    while position < len(text):
        match = _TOKEN.match(text, position)
        if match is None:
            found = text[position]
            hint = "It is never closed." if found in "\"'`" else "Put a name that holds it in `backquotes`."
            raise error_at(text, position, f"Cannot read the {found} here. {hint}")
        kind, value = str(match.lastgroup), match.group()
        if kind in ("backquoted", "string"):
            kind, value = "name" if kind == "backquoted" else kind, _ESCAPE.sub(_unescaped, value[1:-1])
        elif kind == "number":
            value = value.removesuffix("L")
        else:
            value = _SPELLINGS.get(value, value)
            kind = "constant" if value in CONSTANTS else kind
        if kind != "space":
            tokens.append(_Token(kind, value, position))
        position = match.end()
    return [*tokens, _Token("end", "", len(text))]


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = _tokens(text)[::-1]
        self.nesting = 0

    @property
    def next(self) -> _Token:
        return self.tokens[-1]

    def at(self, *symbols: str) -> bool:
        return self.next.kind == "symbol" and self.next.value in symbols

    def expect(self, symbol: str) -> None:
        if not self.at(symbol):
            raise self.unexpected(f"Expected {symbol}")
        self.tokens.pop()

    def finish(self) -> None:
        if self.next.kind != "end":
            raise self.unexpected("Expected an operator, such as +,")

    def unexpected(self, wanted: str) -> RatefitError:
        kind, value, position = self.next
        hint = _HINTS.get(value, " Put a name with spaces in `backquotes`." if kind == "name" else "")
        return error_at(self.text, position, f"{wanted} but found {'the end' if kind == 'end' else repr(value)}.{hint}")

    def node(self, kind: Any, token: _Token, args: tuple[Node, ...] = (), tags: tuple[str, ...] = ()) -> Node:
        depth = 1 + max((arg.depth for arg in args), default=0)
        self.check_depth(depth)
        text = printed(kind, token.value, args, tags)
        value = token.value.rpartition("::")[2] if kind == "call" else token.value
        return Node(text, kind, value, args, tags, self.text, token.position, depth)

    def check_depth(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise error_at(self.text, self.next.position, f"The formula nests deeper than the limit of {MAX_DEPTH}.")

    def expression(self, weakest: int = 0) -> Node:
        """Read on while the operators bind more tightly than `weakest`."""
        self.nesting += 1
        self.check_depth(self.nesting)
        left = self.operand()
        while self.next.kind == "symbol" and (power := _INFIX.get(self.next.value, 0)) > weakest:
            if self.at("+", "-"):
                left = self.sum(left)
                continue
            operator = self.tokens.pop()
            right = self.expression(power - 1 if operator.value == "^" else power)
            if operator.value in _COMPARISONS and self.at(*_COMPARISONS):
                raise error_at(self.text, self.next.position, "Comparisons do not chain. Write a < x & x < b.")
            left = self.node("operator", operator, (left, right))
        self.nesting -= 1
        return left

    def sum(self, first: Node) -> Node:
        start, args, signs = self.next, [first], ["+"]
        while self.at("+", "-"):
            signs.append(self.tokens.pop().value)
            args.append(self.expression(_INFIX["+"]))
        return self.node("sum", start, tuple(args), tuple(signs))

    def operand(self) -> Node:
        token = self.next
        if token.kind == "end" or (token.kind == "symbol" and not self.at("(", *_PREFIX)):
            raise self.unexpected("Expected a column, a number or a function")
        self.tokens.pop()
        if token.kind == "name" and self.at("("):
            return self.call(token)
        if token.kind != "symbol":
            return self.node(token.kind, token)
        if token.value in _PREFIX:
            return self.node("operator", token, (self.expression(_PREFIX[token.value]),))
        inner = self.expression()
        self.expect(")")
        return self.node("brackets", token, (inner,))

    def call(self, function: _Token) -> Node:
        if self.text[function.position] == "`":
            raise error_at(self.text, self.next.position, "Expected an operator, such as +, after the column's name.")
        self.expect("(")
        args: list[Node] = []
        keywords = []
        while not self.at(")"):
            if args:
                if not self.at(","):
                    raise self.unexpected("Expected a comma or )")
                self.tokens.pop()
            named = self.next.kind in ("name", "string") and self.tokens[-2][:2] == ("symbol", "=")
            keywords.append(self.next.value if named else "")
            if named:
                del self.tokens[-2:]
            args.append(self.expression())
        self.tokens.pop()
        return self.node("call", function, tuple(args), tuple(keywords))
