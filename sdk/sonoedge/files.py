"""Files that users write and name, and writing a file whole or not at all."""

import codecs
import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from sonoedge.errors import Error

MAX_BYTES = 50 * 1024**2
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# Accents come one or two at a time, inside Latin words. A Chinese character is two such bytes, and stands apart.
CHINESE = re.compile(rb"[\x81-\xfe]{4}|(?<![A-Za-z\x80-\xff])[\xb0-\xfe][\xa1-\xfe](?![A-Za-z])")


def read_text(path: Path, problem: type[Error]) -> str:
    """As Excel and Notepad save it. Line ends and accents come out in one form."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise problem(f"{path} is over {MAX_BYTES // 1024**2} MB, which is the limit. Split it.")
        data = path.read_bytes()
        if data.startswith(WORKBOOKS):
            raise problem(f"{path} is a workbook or an archive, not text. Save it as UTF-8 text, such as CSV.")
        text = _decode(data).replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
        return unicodedata.normalize("NFC", text)
    except OSError as error:
        raise problem(f"Cannot open {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise problem(f"{path} is not UTF-8, UTF-16, Windows-1252 or GBK text. Save it as UTF-8.") from error


def located(name: str, folder: Path) -> Path:
    """Find what a file in `folder` names. A link keeps its own name, whose suffix may matter."""
    spelt = name.replace("\\", "/")
    # macOS stores an accent apart from its letter, and other systems take that for another name.
    twins = {unicodedata.normalize(form, spelt) for form in ("NFC", "NFD")} - {spelt}
    path = folder / (max([spelt, *twins], key=lambda twin: os.access(folder / twin, os.F_OK)) if twins else spelt)
    return path.parent.resolve() / path.name


def relative(path: Path, folder: Path) -> str:
    """Spell `path` as a file in `folder` should name it."""
    return Path(os.path.relpath(path.parent.resolve() / path.name, folder.resolve())).as_posix()


def normalise_name(word: str) -> str:
    """Equal for words that differ only in letter case, width or how their accents are stored."""
    return unicodedata.normalize("NFKC", word).casefold().strip()


def _decode(data: bytes) -> str:
    """charset-normalizer and chardet both misread a table with a few Chinese words, so these four are told by rule."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("gb18030" if CHINESE.search(data) else "cp1252")


@contextmanager
def write_whole(path: Path) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` only once it is complete and on disk.

    >>> with sonoedge.write_whole(Path("result.json")) as file:
    ...     _ = file.write(b"{}")
    >>> Path("result.json").read_text()
    '{}'
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    # A fixed name, so that the next run replaces a file left by a power cut.
    unfinished = path.with_name(f".{path.name}.draft")
    try:
        with unfinished.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with write_whole(path) as file:
        file.write(text.encode(errors="backslashreplace"))
