import json
import math
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from sonoedge.cli.commands import SAMPLE
from sonoedge.render import wording
from sonoedge.render.picture import result_tiles
from sonoedge.result import Reason

BOTH = "gallbladder=bright.png cord=grey.png"


def test_inputs_and_boxes_go_to_their_views_in_any_order(run, scans, model, two_views):
    images = {"gallbladder": ["bright.png", "dark.png"], "cord": "grey.png"}
    boxes = {"gallbladder": [(5, 5, 60, 50), "full"], "cord": (1, 2, 80, 70)}
    wanted = model.predict(images, boxes, {"ggt": 93, "sex": "male"}).to_dict()
    start = "predict gallbladder=bright.png Cord=grey.png gallbladder=dark.png --one-patient --json"
    for rois in (
        "--roi cord=1,2,80,70 --roi gallbladder=5,5,60,50 --roi gallbladder=full",
        "--roi 5,5,60,50 --roi 1,2,80,70 --roi full",
    ):
        assert json.loads(run(f"{start} {rois} --clinical ggt=93 --clinical sex=Male --model", two_views).out) == wanted


def test_an_answer_without_clinical_values_says_so(run, scans, model, two_views):
    lines = run(f"predict {BOTH} --roi full --clinical sex=male --picture seen.png --model", two_views).out.splitlines()
    result = model.predict({"gallbladder": "bright.png", "cord": "grey.png"}, "full")
    assert lines[0] == "bright.png, grey.png: Confident, from the images alone: Suspected atresia"
    assert lines[1].endswith("missing: GGT.")
    assert f"ba {result.probabilities['ba']:.1%}" in lines[2]
    assert lines[3].startswith("  Before calibration")
    assert f"ba {result.uncalibrated['ba']:.1%}" in lines[3]
    assert lines[4] == "  Vote of the images: ba."
    assert Image.open("seen.png").height > 720
    assert [tile.caption for tile in result_tiles(result, {"cord": "Triangular cord"})[::2]] == [
        "Gallbladder",
        "Triangular cord",
    ]


def test_no_box_is_needed_where_a_view_has_its_own_rule(run, with_locator):
    ran = run("predict --json --model", with_locator, f"gallbladder={SAMPLE}", f"cord={SAMPLE}")
    organ, whole = (image["box"] for image in json.loads(ran.out)["images"])
    assert 0 < organ[2] * organ[3] < whole[2] * whole[3] < 0.8 * math.prod(Image.open(SAMPLE).size)


def test_the_command_names_the_frames_that_a_clip_gave(run, scans, model, two_views):
    first, *rest = (Image.open(f"{name}.png") for name in ("grey", "bright", "dark") * 5)
    first.save("clip.gif", save_all=True, append_images=rest)
    ran = run("predict gallbladder=clip.gif cord=grey.png --roi full --model", two_views)
    used = [image.frame for image in model.predict({"gallbladder": "clip.gif", "cord": "grey.png"}, "full").images[:-1]]
    assert len(used) == 3
    assert f"  Used frames {wording.spans(used)} of clip.gif." in ran.out.splitlines()


def test_a_clips_frames_are_named_compactly_and_three_are_drawn(scans, model):
    result = model.predict({"gallbladder": "bright.png", "cord": "grey.png"}, "full")
    still, clip = result.images
    frames = [replace(clip, name="a.mp4", frame=number) for number in (3, 4, 5, 9, 11, 12, 20)]
    frames += [replace(clip, name="a.mp4", frame=number, reasons=(Reason("blur", "Blurred."),)) for number in (0, 1)]
    result = replace(result, images=(still, *frames))
    assert wording.images_used(result) == [
        "Used frames 3-5, 9, 11-12, 20 of a.mp4.",
        "Left out frames 0-1 of a.mp4: Blurred.",
    ]
    assert [tile.caption for tile in result_tiles(result)[2::2]] == [f"Cord, frame {number}" for number in (3, 9, 20)]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("bright.png grey.png", "VIEW=bright.png. The model's views: gallbladder, cord"),
        ("gallbladder=bright.png --roi full", "No image of the cord"),
        ("gb=bright.png cord=grey.png", "Its views: gallbladder, cord"),
        (f"{BOTH} cord=dark.png --roi full", "--one-patient"),
        (f"{BOTH} --roi 1,2,50,50", "which view the box is for"),
        (f"{BOTH} --roi cord=full --roi full", "Some --roi name a view"),
        (f"{BOTH} --roi cord=full --roi cord=full", "2 --roi for 1 inputs"),
        (f"{BOTH} --roi cord=full", "needs a box around the gallbladder"),
        (f"{BOTH} --roi full --clinical ggt", "name=value"),
        (f"{BOTH} --roi full --clinical ggt=1 --clinical ggt=2", "twice"),
        (f"{BOTH} --roi full --clinical gtt=93", "no clinical value named 'gtt'"),
        (f"{BOTH} --roi full --clinical sex=mail", "female or male"),
        (f"{BOTH} --roi full --clinical ggt=93000", "Check its unit"),
    ],
)
def test_a_slip_is_named(run, scans, two_views, arguments, cause):
    assert cause in run(f"predict {arguments} --model", two_views).error


def test_benchmark_times_several_views_by_a_box_or_their_own_rules(run, scans, two_views, with_locator):
    for arguments, bundle in (("dark.png --roi full", two_views), ("dark.png", with_locator)):
        times = json.loads(run(f"benchmark {arguments} --rounds 1 --json --model", bundle).out)["onnx"]
        assert min(times["run the model"], times["predict, in all"]) > 0
    assert "--roi" in run("benchmark dark.png --model", two_views).error


@pytest.mark.parametrize(("box", "cord"), [((10, 16, 100, 70), "grey.png"), ("full", np.zeros((40, 40), np.uint8))])
def test_a_banner_in_a_margin_or_an_unjudged_crop_cannot_be_read(scans, model, box, cord):
    screen = np.array(Image.open("dark.png"))
    screen[:15] = np.arange(120) // 6 % 2 * 255  # strokes as broad as large lettering's
    result = model.predict({"gallbladder": screen, "cord": cord}, {"gallbladder": box, "cord": "full"})
    assert np.ptp(np.asarray(result.images[0].crop)[2]) == 255
    for tile in result_tiles(result)[:2]:
        blue = np.asarray(tile.image)[..., 2]
        assert np.ptp(blue[8, 120:360]) < 20
        assert box == "full" or np.ptp(blue[160, 120:360]) > 30
    assert (tile.caption == "Not judged: another view is unusable") == (box == "full")


def test_one_patients_values_are_never_given_to_several(run, scans):
    assert "of one patient" in run("predict dark.png grey.png --roi full --clinical ggt=93").error


def test_a_files_name_stays_text(run, scans):
    name = "a=[red]\x1b[2J 胆囊 é.png"
    (scans / "dark.png").rename(name)
    assert run("predict --roi full", name).out.startswith("a=[red]\\x1b[2J 胆囊 é.png: ")
