"""Shows the first rows of a result as text or HTML. A name or value can neither drive a terminal nor become markup."""

import unicodedata
from html import escape

from nilas._errors import Error
from nilas._native import Cursor

ROWS = 20
CELL_CHARACTERS = 60
MORE = f"first {ROWS} rows; there are more"

Rows = list[list[str | None]]


def text(cursor: Cursor) -> str:
    """A grid for a terminal."""
    rows = _preview(cursor)
    if isinstance(rows, str):
        return rows
    grid = [list(map(_cell, cursor.columns)), *(list(map(_cell, row)) for row in rows[:ROWS])]
    widths = [max(map(_width, column)) for column in zip(*grid, strict=True)]
    lines = [" | ".join(map(_pad, row, widths, cursor.numeric)).rstrip() for row in grid]
    return "\n".join([lines[0], "-+-".join("-" * width for width in widths), *lines[1:], f"({_footer(rows)})"])


def html(cursor: Cursor) -> str:
    """A table for a notebook."""
    rows = _preview(cursor)
    if isinstance(rows, str):
        return f'<pre class="tex2jax_ignore mathjax_ignore">{escape(rows)}</pre>'
    sides = ["right" if numeric else "left" for numeric in cursor.numeric]

    def line(tag: str, row: list[str | None]) -> str:
        cells = ("<i>NULL</i>" if value is None else escape(_cell(value)) for value in row)
        tagged = (f'<{tag} style="text-align: {side}">{cell}</{tag}>' for cell, side in zip(cells, sides, strict=True))
        return f"<tr>{''.join(tagged)}</tr>"

    head, body = line("th", list(cursor.columns)), "\n".join(line("td", row) for row in rows[:ROWS])
    # The classes keep a notebook from reading the text between two dollar signs as a formula.
    table = f'<table class="tex2jax_ignore mathjax_ignore">\n<thead>{head}</thead>\n<tbody>{body}</tbody>\n</table>'
    return f"{table}\n<small>{_footer(rows)}</small>"


def _preview(cursor: Cursor) -> Rows | str:
    """One row more than is shown, or the text that stands in for a table."""
    if cursor.is_command:
        return "<nilas.Result: done>"
    try:
        rows = cursor.preview(ROWS + 1)
    except Error as error:
        # Debuggers and tracebacks call repr too, so it does not raise.
        return _printable_lines(f"<nilas.Result: {type(error).__name__}: {error}>")
    if cursor.is_plan:
        parts = [(value or "").rstrip() for row in rows[:ROWS] for value in row]
        return _printable_lines("\n".join([*parts, f"({MORE})"] if len(rows) > ROWS else parts))
    return rows


def _footer(rows: Rows) -> str:
    return MORE if len(rows) > ROWS else "1 row" if len(rows) == 1 else f"{len(rows)} rows"


def _printable(value: str) -> str:
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in value)


def _printable_lines(value: str) -> str:
    return "\n".join(map(_printable, value.split("\n")))


def _cell(value: str | None) -> str:
    if value is None:
        return "NULL"
    return _printable(value if len(value) <= CELL_CHARACTERS else value[: CELL_CHARACTERS - 1] + "…")


def _width(cell: str) -> int:
    """The columns that a terminal gives the text."""
    return sum(1 + (unicodedata.east_asian_width(one) in "WF") for one in cell if not unicodedata.combining(one))


def _pad(cell: str, width: int, to_the_right: bool) -> str:
    padding = " " * (width - _width(cell))
    return padding + cell if to_the_right else cell + padding
