"""One table of text, for the terminal, the model card and the report."""

import html
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from rich import box, table

from sonoedge_export.console import results


@dataclass(frozen=True)
class TextTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""

    def print(self) -> None:
        results.print(self.title, style="bold")
        shown = table.Table(box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False)
        for index, name in enumerate(self.header):
            shown.add_column(name, justify="right" if index else "left", overflow="fold")
        widths = [max(map(len, column)) + 3 for column in zip(self.header, *self.rows, strict=True)]
        cramped = sum(widths) >= results.width and len(widths) > 3
        for name, *cells in self.rows:  # an interval then goes whole under its value
            shown.add_row(name, *(cell.replace(" (", "\n(") if cramped else cell for cell in cells))
        results.print(shown)
        if self.note:
            results.print(self.note, end="\n\n")

    def markdown(self) -> str:
        header, *rows = ([as_markdown_text(cell) for cell in row] for row in [self.header, *self.rows])
        rule = ["---", *["---:"] * (len(header) - 1)]
        grid = "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])
        return f"{grid}\n\n{as_markdown_text(self.note)}".rstrip()

    def html(self) -> str:
        def line(cells: list[str], tag: str) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        rows = "".join([line(self.header, "th"), *(line(row, "td") for row in self.rows)])
        return f"<table><caption>{html.escape(self.title)}</caption>{rows}</table><p>{html.escape(self.note)}</p>"


class Report:
    """What a workflow returns. It prints as text, and shows as tables in a notebook."""

    def parts(self) -> Sequence[TextTable | str]:
        raise NotImplementedError

    def __str__(self) -> str:
        return "\n\n".join(
            each if isinstance(each, str) else f"{each.title}\n\n{each.markdown()}" for each in self.parts()
        )

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """A notebook saves this beside the HTML. Without it, it would save the fields, which name patients."""
        printer.text(str(self))

    def _repr_html_(self) -> str:
        return "".join(f"<p>{html.escape(each)}</p>" if isinstance(each, str) else each.html() for each in self.parts())


def show(parts: Iterable[TextTable | str]) -> None:
    for part in parts:
        if isinstance(part, TextTable):
            part.print()
        else:
            results.print(part, soft_wrap=True)


def as_markdown_text(text: object) -> str:
    return re.sub(r"([\\`*\[\]<>|&]|\b_|_\b)", r"\\\1", " ".join(str(text).split()))
