"""Every interface refuses the same inputs, and none lets a repeated picture clear a patient."""

import io
import re
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

import sonoedge
from sonoedge.batch import Job, table_patients
from sonoedge.bundle import EMBEDDED, Bundle
from sonoedge.cli.commands import SAMPLE, SAMPLE_BOX
from sonoedge.spreadsheet import write_rows
from sonoedge_app.records import Patient
from sonoedge_app.storage.models import copy_of
from sonoedge_app.workflow.clinic import Clinic
from sonoedge_export.commands import calibrate, evaluate
from sonoedge_export.simulate.library import Library
from sonoedge_export.simulate.phantom import make_phantom
from sonoedge_export.simulate.vendor import make_screen

STORED = Path(__file__).parent / "sdk/stored"


@pytest.fixture(scope="module")
def embedded():
    return sonoedge.load(threads=1)


@pytest.fixture(scope="module")
def crop():
    scan, (x, y, width, height) = make_phantom(0, shrunken=False)
    return scan.crop((x, y, x + width, y + height))


def write_screen(path, crop):
    screen = make_screen(np.random.default_rng(1), (800, 600), Library(), (np.asarray(crop), (0, 0, *crop.size)))
    Image.fromarray(screen.pixels).save(path)
    return path


def write_dicom(path, image, patient):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.SOPClassUID, dataset.Modality, dataset.PatientID = uid.UltrasoundImageStorage, "US", patient
    dataset.set_pixel_data(np.asarray(image), "MONOCHROME2", 8)
    dataset.save_as(path, enforce_file_format=True)
    return path


def table(files):
    rows = [{"patient": "p", "image": file.name, "roi": "full", "label": "ba"} for file in files]
    write_rows(path := files[0].with_name("cases.csv"), rows)
    return path


def by_live(model, files):
    with sonoedge.Live(model, "full") as live:
        for file in files:
            live.push(file)
            result = live.result(wait=True)
    return result.to_dict()


def by_batch(model, files):
    (patient,) = table_patients(table(files), model.manifest)
    if (answer := Job()(patient)).error:
        raise sonoedge.InputError(answer.error)
    return answer.result


def by_command(command, *options):
    return lambda _, files: command.main([str(table(files)), *options], standalone_mode=False)


INTERFACES = {
    "predict": lambda model, files: model.predict(files, "full").to_dict(),
    "clip": lambda model, files: model.predict(sonoedge.Clip(files), "full").to_dict(),
    "live": by_live,
    "batch": by_batch,
    "evaluate": by_command(evaluate),
    "calibrate": by_command(calibrate, "-o", "site.sono"),
}


@pytest.mark.parametrize("interface", INTERFACES)
@pytest.mark.parametrize("fault", ["whole screen", "photo", "two patients", "cut short"])
def test_each_interface_refuses_the_same_inputs(embedded, crop, tmp_path, monkeypatch, interface, fault):
    monkeypatch.chdir(tmp_path)
    if fault == "two patients":
        files, cause = [write_dicom(tmp_path / f"{name}.dcm", crop, name) for name in ("A1", "B2")], "'A1'.*'B2'"
    elif fault == "whole screen":
        files, cause = [write_screen(tmp_path / "screen.png", crop)], "whole screen"
    else:
        files, cause = [tmp_path / "photo.jpg"], "whole screen" if fault == "photo" else "damaged|cut short"
        files[0].write_bytes(SAMPLE.read_bytes()[: None if fault == "photo" else 40_000])
    try:
        result = INTERFACES[interface](embedded, files)
    except sonoedge.Error as error:
        refusal = str(error)
    else:
        assert result["outcome"] == "unusable"
        refusal = result["reasons"][0]["advice"]
    assert re.search(cause, refusal)


def test_a_box_around_a_whole_screen_is_unusable_and_keeps_no_banner(embedded, crop, tmp_path):
    result = embedded.predict(write_screen(tmp_path / "screen.png", crop), (2, 2, 795, 595))
    assert [reason.code for reason in result.reasons] == ["whole_screen"]
    assert result.images[0].crop.getbbox() is None


def bring(visit, path, corners=None):
    visit.expect("gallbladder")
    visit.receive(copy_of(path))
    if corners:
        visit.adjust(corners)
    visit.pending.box = [0, 0, *visit.capture.image.size]
    visit.keep()


def test_the_app_refuses_them_too(crop, tmp_path):
    app = Clinic(tmp_path / "app", lambda path: path)
    app.start()
    visit = app.begin(Patient(name="Baby"))
    bring(visit, write_screen(tmp_path / "screen.png", crop), [[0, 0], [800, 0], [800, 600], [0, 600]])
    assert (visit.refusal, visit.exam.shots) == (["whole_screen"], [])
    for name in ("first", "second"):
        bring(visit, write_dicom(tmp_path / f"{name}.dcm", crop, "Patient-A1"))
    visit.conclude()
    visit = app.reopen(visit.exam.code, "pictures")
    with pytest.raises(sonoedge.InputError, match="another patient"):
        bring(visit, write_dicom(tmp_path / "other.dcm", crop, "Patient-B2"))
    assert len(visit.exam.shots) == 2
    assert b"Patient-A1" not in (tmp_path / "app/history.sqlite").read_bytes()


def copies(image, count):
    """As a messenger, a Live Photo or a probe's noise would repeat it."""
    random = np.random.default_rng(0)
    for _ in range(count):
        noisy = np.asarray(image) + random.normal(0, 2, np.shape(image))
        Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(file := io.BytesIO(), "JPEG", quality=85)
        yield Image.open(file)


def as_live(model, frames, roi):
    with sonoedge.Live(model, roi, source=None) as live:
        for frame in frames:
            live.push(frame)
            live.result(wait=True)
            time.sleep(0.6 / (len(frames) - 1))
    return live.result()


@pytest.mark.parametrize("bundle", [EMBEDDED, STORED / "format-2.sono"], ids=["embedded", "released"])
@pytest.mark.parametrize("source", ["export", "photo"])
def test_repeating_a_picture_clears_nobody_whom_no_showing_clears(crop, bundle, source):
    model = sonoedge.Model(Bundle.read(bundle), threads=1)
    image, roi = (
        (crop, "full")
        if source == "export"
        else (Image.open(STORED / "phantom-photo.jpg").reduce(2), np.divide(SAMPLE_BOX, 2))
    )
    frames = list(copies(image, 4))
    showings = [model.predict(each, roi) for frame in frames for each in (frame, sonoedge.Clip([frame]))]
    risks = [result.probabilities["ba"] for result in showings]

    def labels(limit):
        loose = replace(model.manifest.calibration, max_uncertainty=1, clear_below=limit, clear_photos_below=1)
        model.manifest = replace(model.manifest, calibration=loose)
        together = (frames, frames[:1] * 5, sonoedge.Clip(frames * 2))
        return {
            result.label for result in [*(model.predict(each, roi) for each in together), as_live(model, frames, roi)]
        }

    assert labels(0.9 * min(risks)) == {None}
    assert labels(0.5) == {"non_ba"}
    assert model.predict(frames[:1] * 5, roi).probabilities == pytest.approx(showings[0].probabilities)
