"""From the files, boxes and values on a command line to patients."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from sonoedge.cases.patient import ImageFile, PatientFiles, view_named
from sonoedge.errors import InputError
from sonoedge.preprocess import Roi, is_full, parse_roi

CASES = "cases.csv"


def is_table(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv", ".txt", ".xlsx", ".xls") and not path.is_dir()


def find_listing(inputs: Sequence[str], one_patient: bool) -> Path | None:
    """The table or the folder that lists many patients. If a folder holds a cases.csv, that is used."""
    listings = [path for path in map(Path, inputs) if is_table(path) or (path.is_dir() and not one_patient)]
    if not listings:
        return None
    if len(inputs) > 1 or one_patient:
        raise InputError(f"{listings[0]} lists many patients. Give it alone, and without --one-patient.")
    return listings[0] / CASES if (listings[0] / CASES).is_file() else listings[0]


def typed_patients(
    inputs: Sequence[str], rois: Sequence[str], clinical: Sequence[str], views: Collection[str], one_patient: bool
) -> list[PatientFiles]:
    files = with_boxes([file for typed in inputs for file in _files_named(typed, views)], rois, views)
    if not files:
        raise InputError(f"{inputs[0]} holds no scans. Give a folder of one patient's files.")
    if len(views) > 1 and not one_patient and len({file.view for file in files}) < len(files):
        raise InputError("Got several inputs of one view. Add --one-patient, or list several patients in a cases.csv.")
    groups = [files] if one_patient or len(views) > 1 else [[file] for file in files]
    if clinical and len(groups) > 1:
        raise InputError(f"--clinical is of one patient; got {len(groups)}. Add --one-patient, or use a cases.csv.")
    values = typed_values(clinical)
    return [PatientFiles(", ".join(str(file.image) for file in group), group, values, has_id=False) for group in groups]


def with_boxes(files: Sequence[ImageFile], rois: Sequence[str], views: Collection[str]) -> list[ImageFile]:
    """One box serves all the files, or each file has its own, in order. With VIEW= it is for that view only."""
    typed: dict[str | None, list[str]] = {}
    for text in rois:
        name, _, box = text.rpartition("=")
        typed.setdefault(_view(name, views, f"--roi {text}") if name else None, []).append(box)
    if None in typed and len(typed) > 1:
        raise InputError("Some --roi name a view and some do not. Write each as VIEW=x,y,w,h.")
    boxed = list(files)
    for view, texts in typed.items():
        boxes = list(map(parse_roi, texts))
        places = [place for place, file in enumerate(files) if view in (None, file.view)]
        if len(boxes) not in (1, len(places)):
            raise InputError(f"Got {len(boxes)} --roi for {len(places)} inputs. Give one for all, or one for each.")
        if view is None and len(views) > 1 and len(boxes) == 1 and not is_full(boxes[0]):
            raise InputError(f"Say which view the box is for, as in --roi {min(views)}={texts[0]}.")
        for turn, place in enumerate(places):
            boxed[place] = replace(files[place], roi=boxes[turn % len(boxes)])
    return boxed


def view_boxes(rois: Sequence[str], views: Collection[str]) -> dict[str, Roi]:
    """For many patients, each view takes one box."""
    if len(views) > 1 and (unnamed := [text for text in rois if "=" not in text and not is_full(parse_roi(text))]):
        raise InputError(f"Say which view the box is for, as in --roi {min(views)}={unnamed[0]}.")
    return {
        file.view: file.roi for file in with_boxes([ImageFile(Path(), view) for view in views], rois, views) if file.roi
    }


def typed_values(pairs: Sequence[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"--clinical {pair} has no value. Write it as name=value.")
        if name in values:
            raise InputError(f"{name} was given twice. Give it once.")
        values[name] = value
    return values


def _files_named(typed: str, views: Collection[str]) -> Sequence[ImageFile]:
    if not Path(typed).is_dir():
        return [_shot(typed, views)]
    from sonoedge.cases.folder import folder_files

    return folder_files(Path(typed), views, {})


def _shot(typed: str, views: Collection[str]) -> ImageFile:
    name, equals, file = typed.partition("=")
    if equals and not Path(typed).exists():
        return ImageFile(Path(file).expanduser(), _view(name, views, typed))
    if len(views) > 1:
        raise InputError(f"Say which view {typed} shows, as VIEW={typed}. The model's views: {', '.join(views)}.")
    return ImageFile(Path(typed), min(views))


def _view(name: str, views: Collection[str], typed: str) -> str:
    if view := view_named(name, views):
        return view
    raise InputError(f"{typed} names neither a file nor a view of this model. Its views: {', '.join(views)}.")
