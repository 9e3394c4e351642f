"""What a training folder records, and what that says of who its members have seen."""

from collections.abc import Iterable
from pathlib import Path

from sonoedge.files import located
from sonoedge.spreadsheet import read_rows
from sonoedge_export.data.cases import Case
from sonoedge_export.errors import CasesError

RUN_ID, OUT_OF_FOLD = "run-id", "out_of_fold.csv"


def check_unseen(held_out: Iterable[Case], checkpoints: Iterable[Path]) -> None:
    """A split may be edited or drawn again after training. Of checkpoints from elsewhere, nothing is known."""
    runs = {path.parent for path in checkpoints if all(path.with_name(name).exists() for name in (RUN_ID, OUT_OF_FOLD))}
    seen = {located(row["image"], run): run for run in runs for _, row in read_rows(run / OUT_OF_FOLD, ["image"])}
    for case in held_out:
        if case.image in seen:
            raise CasesError(
                f"{case.where}: patient {case.patient!r} is held out, but the members in {seen[case.image]} trained on "
                f"{case.image.name}. Keep that run's training patients in the train split."
            )
