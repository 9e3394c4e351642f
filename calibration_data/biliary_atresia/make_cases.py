"""Write cases.csv for a clone of the authors' repository. `sonoedge train` then draws the split."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

import click

from sonoedge.errors import Error
from sonoedge.files import relative
from sonoedge.spreadsheet import Row, write_rows
from sonoedge_export.errors import CasesError

LABELS = {"0": "ba", "1": "non_ba"}  # the authors number the disease 0
DUPLICATE_PATIENT = "T1582"  # a byte-for-byte copy of T1534


def cohort(folder: Path, prefix: str, table: Path) -> Iterator[Row]:
    """Patient numbers repeat between the two cohorts, so each gets a prefix."""
    files = {path.name.lower(): path for path in folder.iterdir()}  # some end in .JPG
    with (folder / "label.csv").open(encoding="utf-8-sig", newline="") as labels:
        for row in filter(any, csv.reader(labels)):
            name, label = row[0].strip(), row[-1].strip()
            patient = re.match(r"(\d+)_", name)
            if not patient or label not in LABELS or name.lower() not in files:
                raise CasesError(f"{folder / 'label.csv'}: the row {','.join(row)!r} names no labelled image here.")
            image = relative(files[name.lower()], table.parent)
            yield {"patient": f"{prefix}{int(patient[1]):04d}", "image": image, "label": LABELS[label], "roi": "full"}


@click.command()
@click.argument("clone", type=Path)
@click.option("--output", "-o", type=Path, default="runs/gallbladder", help="A folder for the tables.")
def main(clone: Path, output: Path) -> None:
    """CLONE holds data/training_data."""
    cases, external = output / "cases.csv", output / "external.csv"
    rows = cohort(clone / "data" / "training_data", "T", cases)
    write_rows(cases, (row for row in rows if row["patient"] != DUPLICATE_PATIENT))
    print(f"Wrote {cases}")
    # A table of its own, so that nothing can train or calibrate on it by mistake.
    if (clone / "data" / "test_data").is_dir():
        write_rows(external, cohort(clone / "data" / "test_data", "E", external))
        print(f"Wrote {external}")


if __name__ == "__main__":
    try:
        main()
    except (Error, OSError) as error:
        raise SystemExit(f"error: {error}") from error
