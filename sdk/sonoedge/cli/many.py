"""`predict` over a cases.csv or a folder."""

import json
import os
import sys
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import count
from pathlib import Path
from typing import TextIO

from rich.console import Console
from rich.progress import Progress

from sonoedge.batch import Answer, Job, folder_patients, predict_all, table_patients
from sonoedge.cases.patient import PatientFiles
from sonoedge.cli.arguments import is_table, view_boxes
from sonoedge.cli.output import printable
from sonoedge.errors import InputError
from sonoedge.files import write_text
from sonoedge.manifest import Manifest
from sonoedge.spreadsheet import to_csv, write_rows


def listed_patients(path: Path, manifest: Manifest, rois: Sequence[str]) -> list[PatientFiles]:
    boxes = view_boxes(rois, manifest.views)
    if not is_table(path):
        return folder_patients(path, manifest, boxes)
    patients = table_patients(path, manifest, boxes)
    for view in sorted({file.view for patient in patients for file in patient.files if file.presumed_crop}):
        _say(f"There is no roi or mask, so each image is taken to be the crop of the {view}.")
    return patients


def write_answers(
    patients: Sequence[PatientFiles],
    job: Job,
    manifest: Manifest,
    workers: int | None,
    output: Path | None,
    as_json: bool,
) -> None:
    """A patient who cannot be read gets a row that says why, and the command fails only once all are written."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the workers fill the cores between them
    answers: list[Answer] = []
    # The output takes its name only when it is whole. Until then, a file beside it keeps the rows through any kill.
    partial = _new_partial(output) if output else None
    try:
        with closing(_tracked(patients, job, workers, quiet=not output and sys.stdout.isatty())) as running:
            if output and partial:
                with partial.open("a", encoding="utf-8", errors="backslashreplace", newline="") as file:
                    if not as_json and not all(patient.name.isascii() for patient in patients):
                        file.write("\ufeff")  # without the mark, Excel garbles UTF-8
                    _stream(running, file, answers, manifest, as_json)
                _write(answers, manifest, output, as_json)
                partial.unlink()
            else:
                _stream(running, sys.stdout, answers, manifest, as_json)
    except BaseException:
        if partial and not answers:
            partial.unlink(missing_ok=True)
        kept = f" Their rows are in {partial}, and {output} was not written." if partial and answers else ""
        _say(f"Stopped after {len(answers)} of {len(patients)} patients.{kept}")
        raise
    _summarise(answers)


def _new_partial(output: Path) -> Path:
    """A partial file from an earlier run is never replaced, since its rows may exist nowhere else."""
    names = (f"{output.stem}.partial{f'-{number}' * (number > 1)}{output.suffix}" for number in count(1))
    path = next(path for path in map(output.with_name, names) if not os.path.lexists(path))
    path.touch(exist_ok=False)
    return path


def _tracked(
    patients: Sequence[PatientFiles], job: Job, workers: int | None, quiet: bool
) -> Generator[Answer, None, None]:
    console = Console(stderr=True)
    progress = Progress(console=console, disable=quiet or not console.is_terminal, redirect_stdout=False)
    with progress, closing(predict_all(patients, job, workers)) as running:
        yield from progress.track(running, len(patients), description="Predicting")


def _stream(running: Iterator[Answer], file: TextIO, answers: list[Answer], manifest: Manifest, as_json: bool) -> None:
    """Write each answer as it comes, and add it to `answers`."""
    for answer in running:
        answers.append(answer)  # first, so that after a stop a file with rows is never deleted as empty
        if as_json:
            file.write(_json_lines([answer]))
        else:
            row = {name: printable(cell) for name, cell in answer.to_row(manifest).items()}
            file.write(to_csv([row], header=len(answers) == 1))
        file.flush()


def _write(answers: Sequence[Answer], manifest: Manifest, output: Path, as_json: bool) -> None:
    if as_json:
        write_text(output, _json_lines(answers))
    else:
        write_rows(output, (answer.to_row(manifest) for answer in answers))


def _summarise(answers: Sequence[Answer]) -> None:
    counts = Counter(answer.to_dict()["outcome"] for answer in answers)
    summary = ", ".join(f"{number} {outcome}" for outcome, number in sorted(counts.items()) if outcome != "error")
    _say(f"Judged {len(answers) - counts['error']} of {len(answers)} patients{': ' * bool(summary)}{summary}.")
    if failed := [answer for answer in answers if answer.error]:
        lacking = Counter("DICOM files" if answer.result else "result" for answer in failed)
        what = " and no ".join(f"{name} for {number}" for name, number in lacking.items())
        raise InputError(f"No {what}; each one's row says why. The first: {failed[0].error}")


def _json_lines(answers: Sequence[Answer]) -> str:
    return "".join(f"{json.dumps(answer.to_dict())}\n" for answer in answers)


def _say(line: str) -> None:
    print(printable(line), file=sys.stderr)
