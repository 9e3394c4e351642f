"""The real window under Xvfb, with X's own pointer and key events, and `python -OO`."""

import os
import subprocess
import sys

import av
import numpy as np
import pytest
from PIL import Image

from sonoedge import SAMPLE
from sonoedge_app.records import Patient
from sonoedge_app.text import language
from sonoedge_app.text.language import LANGUAGES, _


def check_layout(window):
    """Every target can be hit, and no text is wider than its place or off the window's side."""
    for widget in window.widgets:
        left, _top, width, height = widget["bounds"]
        assert -0.5 <= left <= left + width <= window.size[0] + 0.5, widget
        if widget["kind"] == "control":
            assert min(width, height) >= 48, widget
        if widget["kind"] == "text":
            assert widget["needs"] <= width + 1, widget


@pytest.mark.parametrize(("size", "tongue"), [((320, 568), "fr"), ((412, 915), "zh_CN"), ((1280, 800), "en")])
def test_from_first_launch_to_paper(launch, embedded, tmp_path, size, tongue):
    window = launch(size=size)

    def tap(*names):
        for name in names:
            check_layout(window)
            window.tap(_(name))

    tap("Language", LANGUAGES[tongue])
    language.use(tongue)
    tap("Done", "New patient")
    window.type(_("Patient's name"), "[b]Baby A-7")
    tap("Continue", language.words_of(embedded.manifest).names["pale"].capitalize())
    window.type("mg/dL", "2.5")
    window.ask("drop", str(SAMPLE))
    assert not window.find(_("Get the result"))["enabled"]
    window.draw_box()
    tap("Get the result")
    assert all(words in window.words for words in ("[b]Baby A-7", _("Refer today"), "2.5 mg/dL"))
    assert (np.array(window.screenshot()) == (0xB3, 0x26, 0x1E)).all(2).mean() > 0.02  # the banner is really drawn
    tap("Print or send", "Referral letter", "Save here", "OK", "Mark as referred", "Done", "[b]Baby A-7")
    check_layout(window)
    assert len(list(tmp_path.glob("referral-*.pdf"))) == 1
    window.pointer("key", "Escape")
    assert _("Coming up") in window.words


def test_corners_and_boxes_follow_the_finger_and_survive_a_kill(launch):
    window = launch()
    window.tap("Try a sample")
    window.tap("Use the sample photo")
    window.tap("Corners")
    corner = np.array(window.viewer["handles"][0])
    window.drag(corner + 18, corner + 24)  # at the edge of a 48 dp target
    assert window.viewer["handles"][0] == pytest.approx(corner + 6, abs=1.5)
    window.tap("Use these corners")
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
    assert "only if this is the same patient" in window.words
    window.tap("Continue")
    assert window.viewer["handles"] == pytest.approx(box)
    left, top, _width, _height = window.find("Get the result")["bounds"]
    window.ask("touch", [[kind, finger, [left + finger, top + 20]] for kind in ("begin", "end") for finger in (20, 40)])
    assert ("What to do next" in window.words, "went wrong" in window.words) == (True, False)  # two fingers, one tap


def test_a_field_keeps_the_keyboard_while_its_page_changes(launch, clinic):
    for name in ("Ama One", "Ama Two", "Other"):
        clinic.examine(None, Patient(name=name))
    window = launch()
    window.tap("Patients")
    window.type("Name, number, phone or note", "ama two")
    assert [name in window.words for name in ("Ama One", "Ama Two", "Other")] == [False, True, False]
    window.tap("New patient")
    window.type("Patient's name", "Ama Three")
    window.tap("Continue")
    window.enter_birth(33)
    assert all(words in window.words for words in ("Ama Three", "33 days old"))
    window.tap("Take a photo")
    assert "No camera was found" in window.words


def test_a_poor_photo_a_broken_file_and_a_webcam(launch, clinic, photo, tmp_path):
    with av.open(tmp_path / "camera.mp4", "w") as film:
        stream = film.add_stream("mpeg4", 30, width=800, height=600, bit_rate=10**7)
        film.mux(stream.encode(av.VideoFrame.from_image(Image.open(SAMPLE).reduce(2))) + stream.encode())
    clinic.admit()
    window = launch(camera=str(tmp_path / "camera.mp4"))
    for button in ("Continue", "Choose a file"):
        window.tap(button)
    window.choose_file(photo(lambda image: image.point(lambda level: level // 7), "my photo.JPG"))
    assert "too dark" in window.words
    check_layout(window)
    (tmp_path / "broken.jpg").write_text("no image")
    window.ask("drop", str(tmp_path / "broken.jpg"))
    assert "The file is not an image" in window.words
    for button in ("OK", "Retake", "Take the photo"):
        window.tap(button)
    window.draw_box()
    window.tap("Get the result")
    assert "Picture 1" in window.words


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
