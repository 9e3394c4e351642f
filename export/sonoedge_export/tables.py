"""One table of text, for the terminal, the model card and the report."""

import re
from dataclasses import dataclass

from rich import box, table

from sonoedge_export.console import results


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]

    def print(self) -> None:
        shown = table.Table(title=self.title, title_justify="left", title_style="bold", box=box.SIMPLE_HEAD)
        for index, name in enumerate(self.header):
            shown.add_column(name, justify="right" if index else "left", overflow="fold")
        for row in self.rows:
            shown.add_row(*row)
        results.print(shown)

    def markdown(self) -> str:
        header, *rows = ([as_markdown_text(cell) for cell in row] for row in [self.header, *self.rows])
        rule = ["---", *["---:"] * (len(header) - 1)]
        return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])


def as_markdown_text(text: object) -> str:
    return re.sub(r"([\\`*\[\]<>|&]|\b_|_\b)", r"\\\1", " ".join(str(text).split()))
