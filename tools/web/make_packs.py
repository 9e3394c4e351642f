"""Pack Python's side of the site into the folder given: library.bin for the SDK, app.bin and theme.json for the app.

Run it with a Python of Pyodide's version. Modules go in as bytecode, since compiling them would double each start.
"""

import argparse
import gzip
import importlib.util
import io
import json
import marshal
import re
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

from sonoedge import EMBEDDED, Bundle, Error, fingerprints
from sonoedge.files import read_text
from sonoedge_app import OWNERS_KEYS
from sonoedge_app.text import icons, language, palette

ROOT = Path(__file__).parents[2]
SITE = "/lib/python3.14/site-packages"
FORMAT = "tflite"

# What nothing in a browser imports.
UNUSED_STANDARD = re.compile(
    r"(_pyrepl|_pydatetime|_pyio|pydoc|doctest|pdb|unittest|multiprocessing|xmlrpc|wsgiref|mailbox|imaplib|smtplib|ftplib"
    r"|poplib|pickletools|optparse|tarfile|difflib|statistics|configparser|xml/(dom|etree)|logging/(config|handlers)"
    r"|cProfile|profile|pstats|bdb|trace\.|tomllib|modulefinder|pyclbr|socketserver|webbrowser|wave|plistlib|tabnanny"
    r"|asyncio/(windows_|proactor_)|http/(server|cookiejar|cookies)|encodings/(cp(?!437|1252)|iso|mac|koi|euc|shift))"
)
UNUSED = re.compile(
    r".*(/tests/|/__pycache__/|_tests\.|\.(pyi|pxd|h|a|m|c|pc|ini|typed|po|onnx|mlpackage\.zip)$)"
    r"|bin/|.*-info/(?!licenses/)|numpy/(f2py|testing|distutils|_pyinstaller|random|polynomial|linalg/lapack|ma/(testutils|mrecords))"
    r"|PIL/(?!(Jpeg|Png|Tiff|Bmp|Gif|Ppm|Mpo|WebP)Image)\w+ImagePlugin|PIL/(PdfParser|Image(Cms|Qt|Tk|Win|Show|Grab))"
    r"|reportlab/(fonts/|graphics/|platypus/(para|figures)\.|lib/(codecharts|testutils|corp|randomtext))"
    r"|numpy/lib/recfunctions"
    r"|sonoedge_app/assets/fonts/icons|sonoedge/(cli|batch|hospital)/|sonoedge_app/ui/"
)

Files = dict[str, bytes]


def compiled(name: str, data: bytes) -> tuple[str, bytes]:
    """Without docstrings or asserts, as `python -OO` runs. A .pyc with no source beside it is never checked."""
    if not name.endswith(".py"):
        return name, data
    code = compile(data, name, "exec", dont_inherit=True, optimize=2)
    return f"{name}c", importlib.util.MAGIC_NUMBER + bytes(12) + marshal.dumps(code)


def standard_library() -> bytes:
    with zipfile.ZipFile(ROOT / "node_modules/pyodide/python_stdlib.zip") as source:
        names = [name for name in source.namelist() if not UNUSED_STANDARD.match(name)]
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for name, data in (compiled(name, source.read(name)) for name in names):
                archive.writestr(zipfile.ZipInfo(name), data)
    return packed.getvalue()


def installed(folder: Path, pattern: str = "**/*") -> Iterator[tuple[str, bytes]]:
    for path in sorted(filter(Path.is_file, folder.glob(pattern))):
        if not UNUSED.match(name := path.relative_to(folder).as_posix()):
            yield compiled(f"{SITE}/{name}", path.read_bytes())


def for_browsers(path: Path) -> bytes:
    """The bundle without the graphs that a browser never runs."""
    bundle = Bundle.read(path)
    if FORMAT not in bundle.graphs:
        raise Error(f"{path} has no {FORMAT} graph, which a browser needs. Export it in that format.")
    return path.read_bytes() if len(bundle.graphs) == 1 else bundle.trimmed(FORMAT).to_bytes()


def theme() -> dict[str, object]:
    """What the shell shows before Python has started. A null in words.json takes the app's own translation."""
    colours = {name: value for name, value in vars(palette).items() if name.isupper() and isinstance(value, str)}
    for tone, look in palette.TONES.items():
        colours |= {f"{tone}-{part}": value for part, value in look._asdict().items() if part != "icon"}
    messages, words = json.loads((ROOT / "mobile_app/web/words.json").read_bytes()), {}
    for index, code in enumerate(("fr", "es", "zh")):
        with language.speaking(code):
            words[code] = {text: own[index] if own else language._(text) for text, own in messages.items()}
    return {
        "colours": {name.lower().replace("_", "-"): value for name, value in colours.items()},
        "tones": {tone: look.icon for tone, look in palette.TONES.items()},
        "icons": icons.ICONS,
        "words": words,
    }


def write_pack(path: Path, files: Files) -> None:
    index = json.dumps([[name, len(data)] for name, data in files.items()]).encode()
    path.write_bytes(gzip.compress(b"".join([index, b"\n", *files.values()]), mtime=0))


def make_packs(target: Path, model: Path, keys: list[Path]) -> None:
    if keys:
        print("The app will import only models signed with:", *fingerprints(keys), sep="\n  ")
    library = {"/lib/python314.zip": standard_library()}
    for folder, pattern in (
        (".web/numpy", "**/*"),
        (".web/pillow", "**/*"),
        ("sdk", "sonoedge/**/*"),
        ("sdk/js", "*.py"),
    ):
        library |= installed(ROOT / folder, pattern)
    library[f"{SITE}/sonoedge/assets/{EMBEDDED.name}"] = for_browsers(model)
    target.mkdir(parents=True, exist_ok=True)
    write_pack(target / "library.bin", library)
    app = [*installed(ROOT / ".web/reportlab"), *installed(ROOT / "mobile_app", "sonoedge_app/**/*")]
    if keys:
        trusted = "\n".join(read_text(key, Error) for key in keys)
        app.append((f"{SITE}/sonoedge_app/assets/{OWNERS_KEYS.name}", trusted.encode()))
    write_pack(target / "app.bin", dict(app))
    (target / "theme.json").write_text(json.dumps(theme()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("target", type=Path)
    parser.add_argument("model", type=Path, nargs="?", default=EMBEDDED)
    parser.add_argument("--keys", type=Path, nargs="*", default=[])
    try:
        make_packs(**vars(parser.parse_args()))
    except Error as error:
        sys.exit(str(error))
