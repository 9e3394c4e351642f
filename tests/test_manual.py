"""The manual's code runs, its links resolve, and its reference leaves nothing out."""

import re
import shlex
import subprocess
import sys
from importlib.metadata import entry_points
from pathlib import Path
from urllib.parse import unquote

import pytest
from pydantic import TypeAdapter

import sonoedge
from sonoedge.cli import OWN_COMMANDS
from sonoedge.manifest.protocol import Protocol
from sonoedge.result import ADVICE
from sonoedge_export.recipe import Recipe

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("calibration_data/*/*.md")])
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
INSTALLS = ("pip install ", "python3 -m venv ", "source .venv/", "make ")
# What the snippets on clips leave to the host program
HOSTS_NAMES = """import sonoedge
model, box, buffer, width, height, stride, jpeg_bytes = sonoedge.load(), (0, 0, 9, 9), bytearray(), 9, 9, 36, b""
result: sonoedge.Result | None
def show_result(result: sonoedge.Result) -> None: ...
def show_status(status: sonoedge.Status) -> None: ...
"""
COMMANDS = [*OWN_COMMANDS, *(entry.load() for entry in entry_points(group="sonoedge.commands"))]


def read(page):
    return (ROOT / page).read_text("utf-8")


def shapes(text):
    """Its lines without their numbers and spacing, which differ between machines."""
    return {" ".join(re.sub(r"\d[\d.]*|n/a", "0", line).split()) for line in text.splitlines()}


@pytest.mark.parametrize(
    ("page", "writes"),
    [
        ("README.md", []),
        ("docs/embed.md", ["demo.png", "scan.png", "crop.png"]),
        ("docs/vendors.md", ["lab.pub", "signed.sono", "bom.json"]),
        ("docs/ship.md", ["model.sono", "report.html", "result.png"]),
        ("docs/notebook.md", ["model.sono"]),
    ],
)
def test_a_reader_can_follow_the_page(page, writes, command, tmp_path, monkeypatch, capsys):
    """A block that starts with a file's name is saved. A text block is what the block before it prints."""
    monkeypatch.chdir(tmp_path)
    program, printed = {}, ""
    for language, code in BLOCK.findall(read(page)):
        if named := re.match(r"# (\w+\.\w+)\n", code):
            Path(named[1]).write_text(code)
        elif language == "python":
            exec(code, program)
            printed = capsys.readouterr().out
        elif language == "sh":
            for line in (line for line in code.splitlines() if not line.startswith(INSTALLS)):
                name, *arguments = shlex.split(line, comments=True)
                assert name == "sonoedge"
                done = command(*arguments)
                assert done.returncode == 0, f"{line}\n{done.stderr}"
                printed = done.stdout
        elif language == "csv":
            assert any(table.read_text("utf-8-sig").startswith(code) for table in tmp_path.rglob("*.csv"))
        else:
            assert language == "text"
            assert shapes(code) <= shapes(printed)
    assert printed
    assert [name for name in writes if not Path(name).is_file()] == []


def test_the_sdks_snippets_pass_strict_mypy(tmp_path):
    pages = ("README.md", "docs/embed.md", "docs/vendors.md", "docs/clips.md")
    for page in pages:
        program = "\n".join(code for language, code in BLOCK.findall(read(page)) if language == "python")
        (tmp_path / f"{Path(page).stem}.py").write_text(HOSTS_NAMES * ("clips" in page) + program, "utf-8")
    (tmp_path / "slips.py").write_text('import sonoedge\nsonoedge.load(backend="onx").predict(b"", source="foto")')
    line = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", f"--cache-dir={tmp_path}", tmp_path]
    report = subprocess.run(line, cwd=ROOT, capture_output=True, text=True).stdout
    assert re.findall(r"(\w+)\.py:\d+: error", report) == ["slips"] * 2, report


def test_each_hazard_names_tests_that_exist():
    rows = [line for line in read("docs/hazards.md").splitlines() if re.match(r"\| (?!Hazard)", line)]
    assert rows
    for row in rows:
        named = re.findall(r"\[`(test_\w+)`\]\(\.\./(.+?)\)", row)
        assert named, row
        assert [name for name, file in named if f"\ndef {name}(" not in read(file)] == []


def test_the_example_protocol_fits_a_recipe(tmp_path):
    blocks = [
        code for page in ("ship", "recipes") for kind, code in BLOCK.findall(read(f"docs/{page}.md")) if kind == "toml"
    ]
    (tmp_path / "recipe.toml").write_text("\n".join(blocks))
    protocol = Recipe.read(tmp_path / "recipe.toml").protocol
    assert [sonoedge.advise(protocol, {"fever": fever}, "negative").rule for fever in ("yes", "no")] == [
        "refer",
        "review",
    ]


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.+)$", BLOCK.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    found = re.findall(r'(?:\]\(|src=")([^)"\s]+)', BLOCK.sub("", read(page)))
    return [unquote(link) for link in found if "://" not in link]


def resolves(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_link_and_anchor_resolves():
    assert [(str(page), link) for page in PAGES for link in links(page) if not resolves(page, link)] == []
    assert not resolves(ROOT / "README.md", "docs/sdk.md#no-such-heading")


def test_the_readme_links_to_every_page():
    linked = {ROOT / link.partition("#")[0] for link in links("README.md")}
    assert set(ROOT.glob("docs/*.md")) - linked == set()


def test_every_page_that_the_code_names_exists():
    sources = [path for folder in ("sdk", "export", "benchmarks", "tests") for path in ROOT.glob(f"{folder}/**/*.py")]
    sources += ROOT.glob("calibration_data/*/*.toml")
    named = {page for path in sources for page in re.findall(r"docs/[\w-]+\.md", read(path))}
    assert "docs/recipes.md" in named
    assert [page for page in sorted(named) if not (ROOT / page).exists()] == []


def absent(names, *pages):
    """Those that the pages do not have as code."""
    code = " ".join(re.findall(r"`([^`]+)`", BLOCK.sub("", "".join(map(read, pages)))))
    return sorted(set(names) - set(re.findall(r"[\w-]+", code)))


def test_the_reference_has_every_public_name():
    assert absent(sonoedge.__all__, "docs/sdk.md") == []


def test_the_reference_has_every_command_and_option():
    options = {name for each in COMMANDS for option in each.params for name in option.opts if name.startswith("-")}
    assert {"--roi", "--compact", "--camera"} <= options
    assert absent(options, "docs/commands.md") == []
    assert set(re.findall(r"^\| `sonoedge (\w+)", read("docs/commands.md"), re.MULTILINE)) == {
        each.name for each in COMMANDS
    }


def test_the_reference_has_exactly_the_reason_codes():
    first_cells = "".join(re.findall(r"^\|[^|]+", read("docs/reasons.md"), re.MULTILINE))
    assert set(re.findall(r"`(\w+)`", first_cells)) == set(ADVICE)


def settings(*kinds):
    schemas = [TypeAdapter(kind).json_schema() for kind in kinds]
    return {name for each in schemas for part in (each, *each.get("$defs", {}).values()) for name in part["properties"]}


def test_the_reference_has_every_recipe_setting():
    """The words and the protocol go into the bundle as they are, so its page lists their parts."""
    shared = settings(sonoedge.Text, Protocol)
    assert {"fit_on_test", "gamma", "swatches"} <= settings(Recipe)
    assert absent(settings(Recipe) - shared, "docs/recipes.md") == []
    assert absent(shared, "docs/bundle.md") == []
