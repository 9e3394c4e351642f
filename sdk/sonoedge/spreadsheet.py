"""CSV files as spreadsheets save and open them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from sonoedge.errors import CasesError
from sonoedge.files import read_text, write_text

MAX_ROWS, MAX_CELLS, MAX_TITLE_ROWS = 200_000, 10_000_000, 20
SEPARATORS = ",;\t|"
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
LINE = re.compile(r".*\n|.+")
FILLED_LINE = re.compile(rf'[^\s"{SEPARATORS}].*')

Row = dict[str, str]


def read_rows(path: Path, required: Sequence[str]) -> Iterator[tuple[int, Row]]:
    """Yield each row under the header, with its number. Column names are lower-cased."""
    try:
        yield from _rows(path, read_text(path, CasesError), required)
    except csv.Error as error:
        raise CasesError(f"{path} is not valid CSV ({error}). Look for an unclosed quote.") from error


def write_rows(path: Path, rows: Iterable[Row]) -> None:
    """Write cells so that a spreadsheet shows them as text and `read_rows` gets them back.

    >>> sonoedge.write_rows(Path("cases.csv"), [{"patient": "007", "image": "a.png", "label": "ba"}])
    """
    text = to_csv(rows)
    write_text(path, text if text.isascii() else f"\ufeff{text}")  # without the mark, Excel garbles UTF-8


def to_csv(rows: Iterable[Row], header: bool = True) -> str:
    guarded = [{name: f"'{cell}" if _is_formula(cell) else cell for name, cell in row.items()} for row in rows]
    text = io.StringIO()
    writer = csv.DictWriter(text, dict.fromkeys(name for row in guarded for name in row), lineterminator="\n")
    if header:
        writer.writeheader()
    writer.writerows(guarded)
    return text.getvalue()


def _rows(path: Path, text: str, required: Sequence[str]) -> Iterator[tuple[int, Row]]:
    header, records = _find_header(path, text, required)
    columns = [(place, name) for place, name in enumerate(header) if name]
    if twice := [name for name, count in Counter(header).items() if name and count > 1]:
        raise CasesError(f"{path} has two columns named {twice[0]!r}. Keep one.")
    most = min(MAX_ROWS, MAX_CELLS // len(columns))
    if any(islice(FILLED_LINE.finditer(text), most + 1, None)):
        raise CasesError(f"{path} has over {most:,} rows, which is the limit with {len(columns)} columns. Split it.")
    for number, record in records:
        cells = [cell.strip() for cell in record]
        if any(cells[len(header) :]):
            raise CasesError(f"{path}, row {number} has more cells than the header. Put a box in quotes.")
        if any(cells) and not _is_header(cells, header):
            yield number, {name: _unguarded(cells[place]) if place < len(cells) else "" for place, name in columns}


def _find_header(path: Path, text: str, required: Sequence[str]) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    closest: list[str] = []
    for separator in SEPARATORS:
        read = partial(csv.reader, delimiter=separator, skipinitialspace=True)
        lines = (line[0] for line in LINE.finditer(text))
        for number, line in enumerate(islice(lines, MAX_TITLE_ROWS), 1):
            header = [cell.strip().lower() for cell in next(read([line]))]
            if any(header) and set(required) <= set(header):
                # Strict, so that an unclosed quote cannot swallow the rows after it.
                return header, enumerate(read(lines, strict=True), number + 1)
            closest = max(closest, [name for name in required if name in header], key=len)
    if closest:
        lacking = ", ".join(name for name in required if name not in closest)
        raise CasesError(f"{path} has no column named {lacking}. It needs a header row with {', '.join(required)}.")
    first = text[:1000].strip().partition("\n")[0]
    raise CasesError(f"{path} needs a header row with {', '.join(required)}; it starts with {first[:80]!r}.")


def _is_header(cells: Sequence[str], header: Sequence[str]) -> bool:
    """Tables that were pasted together repeat the header."""
    return len(cells) == len(header) and all(cell.lower() == name for cell, name in zip(cells, header, strict=True))


def _is_formula(cell: str) -> bool:
    return cell.startswith(FORMULA_STARTS)


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _is_formula(cell[1:]) else cell
