"""The toolchain in Python. Each function imports what it needs late, so that `sonoedge --help` works without it."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import sonoedge
from sonoedge.backends import BACKENDS
from sonoedge.bundle import EMBEDDED, Bundle
from sonoedge.errors import InputError, needs_extra
from sonoedge_export.console.quiet import quiet
from sonoedge_export.member import Member

if TYPE_CHECKING:
    from sonoedge_export.calibration.report import RefitReport
    from sonoedge_export.recipe import Recipe
    from sonoedge_export.workflows.check import CheckReport
    from sonoedge_export.workflows.evaluate import EvaluationReport
    from sonoedge_export.workflows.export import ExportReport
    from sonoedge_export.workflows.train import TrainReport

File = str | PathLike[str]
PRECISIONS = ("int8", "fp16", "fp32")


def train(recipe: File, output: File) -> "TrainReport":
    """Train a recipe's ensemble into the folder `output`. Call it again to resume.

    export(train("recipe.toml", "run").recipe, output="model.sono")
    """
    with needs_extra("export"):
        from sonoedge_export.recipe import Recipe

        settings = Recipe.read(Path(recipe))
        from sonoedge_export.workflows.train import train_ensemble

    return train_ensemble(settings, Path(output))


def export(
    members: Sequence[Member] | Member | File,
    cases: File | None = None,
    output: File = "model.sono",
    *,
    formats: Sequence[str] | str = BACKENDS,
    precision: str = "int8",
    compact: bool | Mapping[str, Any] = False,
    work: File | None = None,
    **settings: Any,
) -> "ExportReport":
    """Write a calibrated bundle that is proven to decide as the members do, or raise a `sonoedge.Error`.

    `settings` are a recipe's, such as `classes`, `positive` or `decision={"sensitivity": 0.9}`. In place of the
    members, the cases and the settings, give the path of a recipe.

        export([Member(module, transform)], "cases.csv", "model.sono", classes=["benign", "malignant"])
    """
    names, path = _format_names(formats), _writable(output, ".sono")
    recipe, given = _plan(members, cases, precision, path.stem, settings | _student(compact))
    if work and _path(work, "work").is_file():
        raise InputError(f"{work} is a file. Name a folder to keep the work in.")
    with needs_extra("export"), quiet():
        from sonoedge_export.workflows.export import export_bundle

    report = export_bundle(recipe, names, precision, bool(compact), Path(work) if work else None, given)
    report.bundle.write(path)
    return report


def check(
    members: Sequence[Member] | Member | File,
    cases: File | None = None,
    *,
    formats: Sequence[str] | str = BACKENDS,
    precision: str = "int8",
    compact: bool | Mapping[str, Any] = False,
    **settings: Any,
) -> "CheckReport":
    """Take only the quick steps of `export`, and raise what they would. Nothing is written."""
    names, (recipe, given) = (
        _format_names(formats),
        _plan(members, cases, precision, "model", settings | _student(compact)),
    )
    with needs_extra("export"), quiet():
        from sonoedge_export.workflows.check import check_export

    return check_export(recipe, names, precision, bool(compact), given)


def evaluate(
    cases: File,
    models: File | Sequence[File] = (),
    *,
    split: str | None = None,
    backend: sonoedge.Backend | None = None,
    sha256: str | None = None,
    trusted_keys: Sequence[File] | None = None,
    readers: Sequence[str] = (),
    by: Sequence[str] = (),
    shifts: bool = False,
    photos: bool = False,
    labels_per_image: bool = False,
    columns: Mapping[str, str] | None = None,
    labels: Mapping[Any, str] | None = None,
    image_is_patient: bool = False,
    report: File | None = None,
) -> "EvaluationReport":
    """Measure a bundle, by default the embedded one, and compare it with any others. `report` names an HTML file.

    evaluate("cases.csv", "model.sono", by=["scanner"]).to_dict()
    """
    with needs_extra("export"):
        from sonoedge_export.workflows.evaluate import EvaluationReport, evaluate_models

        if report:
            from sonoedge_export.evaluation.report import write_report

            _writable(report, ".html", ".htm")

    paths = [_path(each, "A model") for each in _several(models)] or [EMBEDDED]
    loaded = {
        name: sonoedge.load(path, backend, sha256=sha256, trusted_keys=trusted_keys)
        for name, path in _by_name(paths).items()
    }
    table, layout = _path(cases, "cases"), _layout(labels_per_image, columns, labels, image_is_patient)
    readers, by = _several(readers), _several(by)
    found = evaluate_models(loaded, table, split, shifts=shifts, photos=photos, readers=readers, by=by, **layout)
    if report:
        write_report(found, table.name, Path(report))
    return EvaluationReport(found)


def calibrate(
    cases: File,
    model: File | None,
    output: File,
    *,
    prevalence: float | str | None = None,
    split: str | None = None,
    backend: sonoedge.Backend | None = None,
    sha256: str | None = None,
    trusted_keys: Sequence[File] | None = None,
    labels_per_image: bool = False,
    columns: Mapping[str, str] | None = None,
    labels: Mapping[Any, str] | None = None,
    image_is_patient: bool = False,
) -> "RefitReport":
    """Refit a bundle (with None, the embedded one) on a new site's cases, and write that site's bundle, unsigned.

    calibrate("site.csv", "model.sono", "site.sono", prevalence=0.05)
    """
    with needs_extra("calibrate"):
        from sonoedge_export.calibration.site import read_prevalence
        from sonoedge_export.workflows.recalibrate import recalibrate

    bundle = Bundle.read(source := _path(model or EMBEDDED, "model"), sha256=sha256, trusted_keys=trusted_keys)
    if Path(output).exists() and source.samefile(output):
        raise InputError(f"{output} is the bundle to refit, and cannot be rebuilt from the result. Name a new file.")
    path = _writable(output, ".sono")
    share = None if prevalence is None else read_prevalence(str(prevalence), bundle.manifest)
    layout = _layout(labels_per_image, columns, labels, image_is_patient)
    report = recalibrate(bundle, _path(cases, "cases"), split, prevalence=share, backend=backend, **layout)
    report.bundle.write(path)
    return report


def _plan(
    members: Sequence[Member] | Member | File, cases: File | None, precision: str, name: str, settings: dict[str, Any]
) -> tuple["Recipe", Sequence[Member]]:
    with needs_extra("export"):
        from sonoedge_export.recipe import Recipe

    if precision not in PRECISIONS:
        raise InputError(f"There is no precision {precision!r}. Choose from: {', '.join(PRECISIONS)}.")
    if isinstance(members, str | PathLike):
        if cases is not None or settings:
            raise InputError("A recipe names its own cases and settings. For a model file, pass Member(file).")
        return Recipe.read(Path(members)), []
    given = list(members) if isinstance(members, list | tuple) else [members]
    if not (isinstance(cases, str | PathLike) and cases and given and all(isinstance(each, Member) for each in given)):
        raise InputError("Give a list of Member(model, transform) and the path of a table of cases, or else a recipe.")
    if isinstance(settings.get("classes"), set | frozenset):
        raise InputError("classes is a set, which has no order. List them in the order of the network's outputs.")
    return Recipe.for_members(Path(cases), {"name": name, **settings}), cast(list[Member], given)


def _student(compact: bool | Mapping[str, Any]) -> dict[str, Any]:
    """The keyword serves for a recipe's [compact] too."""
    return {"compact": dict(compact)} if isinstance(compact, Mapping) else {}


def _layout(labels_per_image: bool, columns: Any, labels: Any, image_is_patient: bool) -> dict[str, Any]:
    """As a recipe's [data] says how the cases are kept."""
    flags = {"labels_per_image": labels_per_image, "image_is_patient": image_is_patient}
    return {"columns": columns or {}, "labels": labels or {}, **flags}


def _several(given: Any) -> list[Any]:
    """One may be given without a list."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _path(given: Any, what: str) -> Path:
    if not isinstance(given, str | PathLike):
        raise InputError(f"{what} must be a path, not {type(given).__name__}.")
    return Path(given)


def _format_names(formats: Sequence[str] | str) -> list[str]:
    names = {name.strip().lower() for each in _several(formats) for name in str(each).split(",")} or {""}
    if unknown := names - set(BACKENDS):
        raise InputError(f"There is no format {min(unknown)!r}. Choose from: {', '.join(BACKENDS)}.")
    return sorted(names, key=BACKENDS.index)


def _by_name(paths: Sequence[Path]) -> dict[str, Path]:
    """By file name, or by the whole path where names repeat."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("The same --model is given twice. Give each bundle once.")
    distinct = len({path.stem for path in paths}) == len(paths)
    return {path.stem if distinct else str(path): path for path in paths}


def _writable(file: File, *suffixes: str) -> Path:
    """Before the slow work. The suffix also keeps a slip from overwriting the recipe or the cases."""
    path = _path(file, "The file to write")
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise InputError(f"Cannot write {path}. Name a file that ends in {suffixes[0]}.")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
