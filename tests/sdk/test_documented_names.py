import builtins
import pkgutil
import re
from pathlib import Path

from sonoedge.errors import MissingExtraError

ROOT = Path(__file__).parents[2]
MODULES = {".".join(path.relative_to(ROOT / "sdk").with_suffix("").parts) for path in ROOT.glob("sdk/sonoedge/**/*.py")}
NAME = re.compile(r"(?<![\w/.-])sonoedge(?:\.[A-Za-z_]\w*)+")
FILE_SUFFIXES = (".js", ".po", ".xcodeproj", ".commands")  # the last is a group of entry points


def exists(name):
    if name in MODULES:  # one of them can be imported only on a phone
        return True
    try:
        pkgutil.resolve_name(name)
    except AttributeError:
        return False
    except MissingExtraError:
        pass
    return True


def test_every_name_in_the_docs_exists():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("calibration_data/*/*.md")]
    text = "\n".join(page.read_text("utf-8") for page in pages)
    names = {name for name in NAME.findall(text) if not name.endswith(FILE_SUFFIXES)}
    names |= {f"sonoedge.{name}" for name in re.findall(r"`([A-Z][a-z]+Error)`", text) if name not in dir(builtins)}
    assert {"sonoedge.load", "sonoedge.CasesError"} <= names
    assert [name for name in sorted(names) if not exists(name)] == []
    assert not exists("sonoedge.NoSuchError")
