"""The real window under Xvfb, with X's own pointer and key events, and `python -OO`."""

import os
import subprocess
import sys
import zipfile

import av
import numpy as np
import pytest
from PIL import Image

from sonoedge.bundle import ASSETS
from sonoedge_app import language
from sonoedge_app.language import _
from sonoedge_app.library import copy_of

SAMPLE = ASSETS / "photo.jpg"


def check_layout(window):
    """Every target can be hit, and no text is wider than its place or off the window's side."""
    for widget in window.widgets:
        left, _top, width, height = widget["bounds"]
        assert -0.5 <= left <= left + width <= window.size[0] + 0.5, widget
        if widget["kind"] == "control":
            assert min(width, height) >= 48, widget
        if widget["kind"] == "text":
            assert widget["needs"] <= width + 1, widget


@pytest.mark.parametrize(("size", "tongue"), [((360, 640), "en"), ((412, 915), "zh_CN"), ((1280, 800), "en")])
def test_three_taps_and_a_box_give_an_answer(launch, size, tongue):
    window = launch(size=size)
    if tongue != "en":
        window.tap("中文")
        language.use(tongue)
        assert language.translation_note()[0] in window.words
    assert ("5 months" if tongue == "en" else "5 月龄") in window.words
    for button in ("Try a sample", "Use this scan"):
        check_layout(window)
        window.tap(_(button))
    assert not window.find(_("Get the result"))["enabled"]
    window.draw_box()
    check_layout(window)
    window.tap(_("Get the result"))
    check_layout(window)
    for words in ("Get an expert's review", "Orange: evidence for the likeliest finding", "Uncertainty, from 0 to 1"):
        assert _(words) in window.words
    assert _("Negative screen") not in window.words
    assert window.words.index(_("Why there is no confident answer")) < window.words.index("%")
    assert (np.array(window.screenshot()) == (0xFF, 0xC9, 0x4D)).all(2).mean() > 0.02  # the banner is really drawn


def test_corners_and_boxes_follow_the_finger_and_survive_a_kill(launch):
    window = launch()
    window.ask("drop", str(SAMPLE))
    window.tap("Adjust corners")
    corner = np.array(window.viewer["handles"][0])
    window.drag(corner + 18, corner + 24)  # at the edge of a 48 dp target
    assert window.viewer["handles"][0] == pytest.approx(corner + 6, abs=1.5)
    window.tap("Use these corners")
    window.tap("Use this scan")
    window.draw_box()
    drawn = np.array(window.viewer["handles"])
    window.drag(drawn[2], drawn[2] + 12)
    window.drag(drawn.mean(0), drawn.mean(0) - 8)
    box = np.array(window.viewer["handles"])
    assert (box - drawn)[[0, 2]] == pytest.approx(np.array([(-8, -8), (4, 4)]), abs=1.5)

    middle, width = box.mean(0), window.viewer["picture"][2]
    places = {"begin": 30, "update": 60, "end": 60}
    window.ask(
        "touch",
        [[kind, side, [middle[0] + side * apart, middle[1]]] for kind, apart in places.items() for side in (-1, 1)],
    )
    assert window.viewer["picture"][2] == pytest.approx(2 * width)
    assert np.ptp(window.viewer["handles"], axis=0) == pytest.approx(2 * np.ptp(box, axis=0))

    window.kill()
    window = launch()
    assert window.viewer["handles"] == pytest.approx(box)
    window.tap("I cannot find the gallbladder")
    assert "Refer urgently" in window.words


def test_an_unfinished_exam_is_announced_and_two_fingers_tap_once(launch, clinic):
    clinic.bring()
    clinic.mark(decide=False)
    window = launch()
    assert "only if this is the same patient" in window.words
    window.tap("Continue")
    left, top, _width, _height = window.find("Get the result")["bounds"]
    window.ask("touch", [[kind, finger, [left + finger, top + 20]] for kind in ("begin", "end") for finger in (20, 40)])
    assert "What to do next" in window.words
    assert len(list(clinic.store.search())) == 1


def test_history_referral_and_export(launch, clinic, tmp_path):
    clinic.examine(patient="other")
    clinic.examine()
    window = launch()
    window.tap("History")
    window.tap("No patient ID")
    assert next(clinic.store.search()).when == window.words.splitlines()[0]
    window.type("Patient ID", "[b]A-7")
    window.tap("Biliary atresia", nth=1)
    for button in ("Share referral", "Save here", "OK", "Back", "Export cases", "Save here", "OK"):
        window.tap(button)
        check_layout(window)
    assert [len(list(tmp_path.glob(pattern))) for pattern in ("referral-*.pdf", "cases-*.zip")] == [1, 1]
    window.type("Search by patient ID, date or note", "a-7")
    assert ("Confirmed: biliary atresia" in window.words, "other" in window.words) == (True, False)
    for button in ("[b]A-7", "Delete this exam", "Delete"):
        window.tap(button)
    assert [exam.patient for exam in clinic.store.search()] == ["other"]
    window.pointer("key", "Escape")
    assert "Before you scan" in window.words


def test_a_webcam_a_poor_photo_and_a_broken_file(launch, photo, tmp_path):
    with av.open(tmp_path / "camera.mp4", "w") as film:
        stream = film.add_stream("mpeg4", 30, width=800, height=600, bit_rate=10**7)
        film.mux(stream.encode(av.VideoFrame.from_image(Image.open(SAMPLE).reduce(2))) + stream.encode())
    window = launch(camera=str(tmp_path / "camera.mp4"))
    window.tap("Photo or clip")
    window.choose_file(photo(lambda image: image.point(lambda level: level // 7), "my photo.JPG"))
    assert "too dark" in window.words
    check_layout(window)
    for button in ("Retake", "Take the photo", "Use this scan"):
        window.tap(button)
    window.draw_box()
    window.tap("Add another")
    window.ask("drop", str(tmp_path / "camera.mp4"))
    window.tap("Use this scan")
    window.draw_box()
    window.tap("Get the result")
    assert "Gallbladder, frames 0" in window.words
    (tmp_path / "broken.jpg").write_text("no image")
    window.ask("drop", str(tmp_path / "broken.jpg"))
    assert "The file is not an image" in window.words
    window.tap("OK")
    assert "Probability" not in window.words


def test_another_models_views_and_form(launch, two_views, tmp_path):
    (tmp_path / "cut.sono").write_bytes(two_views.read_bytes()[:500])
    window = launch()
    for button in ("Models", "Import a .sono file", "cut.sono"):
        window.tap(button)
    assert "That model cannot be used" in window.words
    window.tap("OK")
    window.ask("drop", str(two_views))
    assert "A toy." in window.words
    for button in ("Use this model", "Start an exam"):
        window.tap(button)
    window.ask("drop", str(SAMPLE))
    window.tap("Use this scan")
    assert "Check the proposed box." in window.words
    window.tap("Continue")
    window.type("GGT", "9000")
    check_layout(window)
    window.tap("Get the result")
    assert "Cord\nNeeds at least one image." in window.words
    assert "GGT\nGive a number from 1 to 3000 U/L" in window.words
    window.tap("OK")
    window.tap("GGT")
    window.pointer("key", "End", "BackSpace")
    window.ask("drop", str(SAMPLE))
    for button in ("Use this scan", "Get the result"):
        window.tap(button)
    assert "From the images alone. No clinical value was used, as these are missing: sex." in window.words
    for button in ("Add to this exam", "Female", "Get the result"):
        window.tap(button)
    for words in ("Positive screen", "Refer today.", "900 U/L", "version 3"):
        assert words in window.words
    assert "images alone" not in window.words


def test_with_no_camera_the_app_says_so(launch):
    window = launch()
    window.tap("Take a photo")
    assert "No camera was found" in window.words
    window.tap("OK")
    assert window.find("Take a photo")["enabled"]


def test_a_card_that_cannot_be_opened_keeps_its_model(launch, clinic, two_views):
    path = clinic.library.folder / f"{clinic.library.add(copy_of(two_views))}.sono"
    path.write_bytes(path.read_bytes()[:500])
    window = launch()
    for button in ("Models", "Two views"):
        window.tap(button)
    check_layout(window)
    assert ("The card could not be opened" in window.words, path.exists()) == (True, True)
    for button in ("Remove", "Remove"):
        window.tap(button)
    assert not path.exists()


def test_a_history_that_cannot_be_opened_is_told_kept_and_can_be_shared(launch, tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/history.sqlite").write_bytes(damaged := b"not a database" * 99)
    window = launch()
    for button in ("Try again", "Recover"):
        check_layout(window)
        assert "The history is damaged" in window.words
        assert (tmp_path / "app/history.sqlite").read_bytes() == damaged
        window.tap(button)
    assert "Exams in the new history: 0." in window.words
    for button in ("OK", "History", "Share", "Save here", "OK"):
        window.tap(button)
        check_layout(window)
    with zipfile.ZipFile(tmp_path / "damaged-history.zip") as archive:
        assert [archive.read(name) for name in archive.namelist()] == [damaged]
    for button in ("Delete", "Delete"):
        window.tap(button)
    assert not (tmp_path / "app/damaged").exists()


def test_a_damaged_row_is_told_and_the_others_are_recovered(launch, clinic):
    for patient in ("damaged", "sound"):
        clinic.examine(patient=patient)
    with clinic.store.db as db:
        db.execute("UPDATE exams SET exam = substr(exam, 1, 50) WHERE place = 1")
    window = launch()
    for button in ("History", "Cancel", "History"):
        window.tap(button)
        assert ("Before you scan" if button == "Cancel" else "The history is damaged") in window.words
    window.tap("Recover")
    assert "Exams in the new history: 1." in window.words
    for button in ("OK", "History", "sound"):
        window.tap(button)
    assert "What to do next" in window.words


def test_the_command_opens_a_window_titled_sonoedge(display, tmp_path):
    seeing = os.environ | {"DISPLAY": display}
    with subprocess.Popen([sys.executable, "-m", "sonoedge", "app", "--folder", tmp_path], env=seeing) as app:
        try:
            subprocess.run(["xdotool", "search", "--sync", "--name", "^sonoedge$"], env=seeing, check=True, timeout=60)
        finally:
            app.kill()


def test_with_no_screen_the_command_says_so(tmp_path):
    blind = {name: value for name, value in os.environ.items() if "DISPLAY" not in name and "SDL" not in name}
    line = [sys.executable, "-m", "sonoedge", "app", "--folder", tmp_path]
    assert "DISPLAY is not set" in subprocess.run(line, env=blind, capture_output=True, text=True).stderr
