"""Paragraphs and tables as text or as HTML for a notebook, with users' text kept as text."""

import html
import math
from collections.abc import Iterable

# A paragraph, or a table whose first row is its header. A column with no heading holds labels.
Section = str | list[list[str]]


class Summary(str):
    """Text that shows without quotes at a prompt, and as HTML in a notebook."""

    sections: list[Section]

    @classmethod
    def of(cls, sections: list[Section]) -> "Summary":
        summary = cls("\n\n".join(s if isinstance(s, str) else _text_table(s) for s in sections))
        summary.sections = sections
        return summary

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return as_html(self.sections)


def as_html(sections: Iterable[Section]) -> str:
    parts = (f"<p>{_escaped(s)}</p>".replace("\n", "<br>") if isinstance(s, str) else _html_table(s) for s in sections)
    # Notebooks would read text between dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def number(value: float, digits: int = 6) -> str:
    if math.isnan(value):
        return "NA"
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e13 else f"{value:,.{digits}g}"


def p_value_text(value: float) -> str:
    return "<2e-16" if value < 2e-16 else number(value, 3)


def _escaped(text: str) -> str:
    return html.escape(text).replace("$", "<span>$</span>")


def _text_table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows)]
    sides = [str.rjust if heading else str.ljust for heading in rows[0]]
    return "\n".join(
        "  ".join(side(cell, width) for side, cell, width in zip(sides, row, widths)).rstrip() for row in rows
    )


def _html_table(rows: list[list[str]]) -> str:
    sides = ["right" if heading else "left" for heading in rows[0]]

    def line(row: list[str], tag: str) -> str:
        return "".join(f'<{tag} style="text-align:{side}">{_escaped(cell)}</{tag}>' for side, cell in zip(sides, row))

    body = "".join(f"<tr>{line(row, 'td')}</tr>" for row in rows[1:])
    return f"<table><thead><tr>{line(rows[0], 'th')}</tr></thead><tbody>{body}</tbody></table>"
