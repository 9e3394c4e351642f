"""`evaluate` and `calibrate` take cases as `train` and `export` do."""

import json
import shutil

import numpy as np
import pytest

import sonoedge
from sonoedge.spreadsheet import read_rows, write_rows
from sonoedge_export import calibrate, evaluate

pytestmark = pytest.mark.usefixtures("perfect_camera")
LABELS = [0, 1] * 15
ODDS = np.random.default_rng(0).normal(np.array(LABELS) * 4 - 2, 1.5)


@pytest.fixture
def layouts(table, tmp_path):
    """The same cases, as a plain table, a coded one and folders, each with the keywords that it needs."""
    plain = table(ODDS, LABELS)
    rows = [row for _, row in read_rows(plain, ["image"])]
    coded = [
        {"ID": row["patient"], "File": row["image"], "y": str(label), "split": "val"}
        for row, label in zip(rows, LABELS, strict=True)
    ]
    write_rows(tmp_path / "coded.csv", coded)
    for row in rows:
        (folder := tmp_path / "folders" / row["label"]).mkdir(parents=True, exist_ok=True)
        shutil.copy(tmp_path / row["image"], folder / f"{row['patient']}.png")
    columns = {"patient": "ID", "image": "File", "label": "y"}
    return {
        plain: {},
        tmp_path / "coded.csv": {"columns": columns, "labels": {0: "well", 1: "ill"}, "split": "val"},
        tmp_path / "folders": {"image_is_patient": True},
    }


def test_every_layout_gives_the_same_figures_and_calibration(layouts, bundle, tmp_path):
    model, figures = bundle(), []
    for cases, keywords in layouts.items():
        fitted = calibrate(cases, model, tmp_path / "site.sono", **keywords).bundle.manifest.calibration
        answers = evaluate(cases, model, **keywords).evaluation.answers["patient"]
        figures.append(
            [fitted.temperature_single, *fitted.offsets, answers.probabilities[answers.labels == 1, 1].sum()]
        )
    assert figures[1:] == [pytest.approx(figures[0], abs=1e-4)] * 2
    with pytest.raises(sonoedge.Error, match="--image-is-patient"):
        evaluate(tmp_path / "folders", model)


def test_the_commands_take_the_layout(layouts, bundle, command, tmp_path):
    options = ["--model", bundle(), "--column=patient=ID", "--column=image=File", "--column=label=y", "--label=0=well"]
    done = command("evaluate", tmp_path / "coded.csv", *options, "--label=1=ill", "--json")
    assert json.loads(done.stdout)["patient"] == evaluate(next(iter(layouts)), bundle()).to_dict()["patient"]
    refused = command("calibrate", tmp_path / "coded.csv", *options, "-o", tmp_path / "site.sono")
    assert "--label 1=CLASS" in refused.stderr
