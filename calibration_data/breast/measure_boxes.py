"""Measure a bundle's locator on the Spanish scans, image by image. The README beside this file has the results."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
from scipy import ndimage

import sonoedge
from sonoedge.cases.masks import box_of, read_mask
from sonoedge.preprocess import Box
from sonoedge.regions.auto_box import scan_area
from sonoedge.spreadsheet import Row, read_rows
from sonoedge_export.console.tables import TextTable
from sonoedge_export.evaluation.inference import delong
from sonoedge_export.evaluation.located import GOOD_IOU, iou
from sonoedge_export.evaluation.metrics import auc

LEAST_LESION = 50  # pixels: an outline may leave a stray speck
HEADER = ["Images", "Count", "Not found", "Mean IoU", "Median IoU", "IoU at least 0.5", "Judged both ways"]


@dataclass(frozen=True)
class Outcome:
    row: Row
    lesions: int
    overlap: float | None  # of the boxes, with no margin
    given: sonoedge.Result
    located: sonoedge.Result


@click.command()
@click.argument("data", type=Path)
@click.option("--model", "bundle", type=Path, required=True)
def main(data: Path, bundle: Path) -> None:
    """DATA holds breast-spain."""
    folder, model = data / "breast-spain", sonoedge.load(bundle, threads=1)
    rows = [row for _, row in read_rows(folder / "cases.csv", ["patient", "mask"])]
    outcomes = [_outcome(model, folder, row) for row in rows if row["mask"]]
    groups = {
        "All": outcomes,
        "One lesion": [each for each in outcomes if each.lesions == 1],
        "Several lesions": [each for each in outcomes if each.lesions > 1],
        "With marks": [each for each in outcomes if each.row["marks"] == "1"],
        "Without marks": [each for each in outcomes if each.row["marks"] != "1"],
        "IoU at least 0.5": [each for each in outcomes if (each.overlap or 0) >= GOOD_IOU],
    }
    lines = [[name, *_boxes(group), *_aucs(group)] for name, group in groups.items()]
    print(TextTable("", [*HEADER, "AUC, given", "AUC, located", "AUC lost"], lines).markdown())
    normal = [model.predict(folder / row["image"]) for row in rows if not row["mask"]]
    judged = sum(result.outcome != "unusable" for result in normal)
    labels = [result.label for result in normal]
    print(f"\nOf {len(normal)} scans with no lesion, {judged} were judged.")
    print("Confident:", {name: labels.count(name) for name in model.manifest.classes})


def _outcome(model: sonoedge.Model, folder: Path, row: Row) -> Outcome:
    image = folder / row["image"]
    mask = read_mask(folder / row["mask"], image)
    sizes = np.bincount(ndimage.label(mask)[0].ravel())[1:]
    drawn, found = box_of(mask), _tight_box(model, image)
    results = model.predict(image, drawn), model.predict(image)
    return Outcome(row, int((sizes >= LEAST_LESION).sum()), iou(drawn, found) if found else None, *results)


def _tight_box(model: sonoedge.Model, image: Path) -> Box | None:
    area, locator = scan_area(image, threads=1), model.extractors["lesion"].locator
    if not (area and locator and (sighting := locator.find(area.image))):
        return None
    x, y, width, height = sighting.box
    return area.box[0] + x, area.box[1] + y, width, height


def _boxes(group: Sequence[Outcome]) -> list[str]:
    """An image on which nothing is found counts as an IoU of 0."""
    overlaps, missed = np.array([each.overlap or 0 for each in group]), sum(each.overlap is None for each in group)
    figures = f"{overlaps.mean():.2f}", f"{np.median(overlaps):.2f}", f"{(overlaps >= GOOD_IOU).mean():.0%}"
    return [str(len(group)), str(missed), *figures]


def _aucs(group: Sequence[Outcome]) -> list[str]:
    judged = [each for each in group if each.given.probabilities and each.located.probabilities]
    labels = np.array([int(each.row["label"] == "malignant") for each in judged])
    if len(set(labels)) < 2:
        return [str(len(judged)), "", "", ""]
    patients = np.unique([each.row["patient"] for each in judged], return_inverse=True)[1]
    given, located = (
        np.array([list(getattr(each, way).probabilities.values()) for each in judged]) for way in ("given", "located")
    )
    lost, _ = delong(given, located, labels, [1], patients)
    shown = f"{lost.value:.3f} ({lost.low:.3f} to {lost.high:.3f})" if lost else ""
    return [str(len(judged)), f"{auc(given, labels, 1):.3f}", f"{auc(located, labels, 1):.3f}", shown]


if __name__ == "__main__":
    main()
