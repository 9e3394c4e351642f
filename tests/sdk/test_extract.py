"""Region rules, and the choice of a clip's frames."""

import weakref
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageOps

import sonoedge
from sonoedge import SAMPLE
from sonoedge.cli.commands import SAMPLE_BOX
from sonoedge.extract import RegionExtractor, organ_check
from sonoedge.frames import selector
from sonoedge.manifest import View
from sonoedge.regions.auto_box import scan_area
from sonoedge.regions.inputs import InputImage
from sonoedge.regions.organ import Detection

VIEW = View(60, 60, 1)


class Spotter:
    """Takes whatever is pure white for the organ."""

    def find(self, scan):
        box = scan.convert("L").point(lambda level: level == 255).getbbox()
        return box and Detection((*box[:2], box[2] - box[0], box[3] - box[1]), (box[2] - box[0]) / scan.width)


def read(given, roi=None, locator=None, check_organ=None, **rules):
    return RegionExtractor(replace(VIEW, **rules), threads=1, locator=locator, check_organ=check_organ).crops(
        InputImage("it", given, roi)
    )


def with_organ(width):
    pixels = np.random.default_rng(width).integers(0, 200, (100, 120), np.uint8)
    pixels[30:60, 20 : 20 + width] //= 4
    pixels[[30, 59], 20 : 20 + width] = 255
    return pixels


@pytest.fixture
def photo():
    with Image.open(SAMPLE) as image:
        return image.convert("RGB")


def test_the_scan_rule_leaves_the_screen_out_and_a_crop_whole(photo):
    assert read(photo, region="scan")[0].box == scan_area(photo).box == pytest.approx((550, 340, 730, 600), abs=25)
    assert read(with_organ(9), region="scan")[0].box == (0, 0, 120, 100)
    assert read(Image.new("L", (640, 480)), region="scan")[0].codes == ["no_scan"]


def test_a_margin_widens_given_and_located_boxes():
    assert read(with_organ(40), (20, 30, 40, 30), margin=0.1)[0].box == (16, 27, 48, 36)
    assert read(with_organ(40), None, Spotter(), margin=0.1)[0].box == (16, 27, 48, 36)
    assert read(with_organ(40), "full", margin=0.1)[0].box == (0, 0, 120, 100)
    assert read(with_organ(0), None, Spotter())[0].codes == ["no_organ"]


@pytest.mark.parametrize("tint", ["white", "#ffe0b0"])
def test_the_colour_box_is_told_from_its_scale_bar_and_a_tint(phantom, tint):
    scan = ImageOps.colorize(phantom.convert("L").resize((240, 200)), "black", tint)
    assert read(scan, region="colour")[0].codes == ["no_colour"]
    draw = ImageDraw.Draw(scan, "RGBA")
    draw.rectangle((60, 50, 159, 129), (0, 60, 255, 140))
    draw.rectangle((220, 10, 229, 190), (255, 0, 0, 255))
    assert read(scan, region="colour")[0].box == pytest.approx((60, 50, 100, 80), abs=4)


def test_the_colour_box_is_found_in_a_photo(photo):
    assert read(photo, region="colour")[0].codes == ["no_colour"]
    ImageDraw.Draw(photo, "RGBA").polygon([(640, 400), (1230, 430), (1190, 850), (630, 890)], (0, 60, 255, 130))
    (region,) = read(photo, region="colour", channels=3)
    red, _, blue = region.tensor.mean((0, 1))
    assert region.box == pytest.approx((635, 415, 575, 455), abs=30)
    assert blue > red + 60


@pytest.mark.parametrize("rule", ["box", "scan"])
def test_frames_rank_by_the_organs_area(rule):
    clip = sonoedge.Clip([with_organ(width) for width in (0, 30, 70, 0, 0, 40, 60, 0, 20, 0)])
    assert [region.frame for region in read(clip, None, Spotter(), region=rule)] == [2, 6]


def test_poor_frames_do_not_crowd_out_good_ones(model, region, monkeypatch):
    monkeypatch.setattr(selector, "MAX_KEPT", 8)
    noise = np.random.default_rng(0).integers(0, 256, (30, 60, 60), np.uint8)
    blank, blurred = Image.new("L", (60, 60)), region.filter(ImageFilter.GaussianBlur(3))
    frames = [blank] * 5 + [region] * 10 + list(noise) + [blurred] * 5
    check_organ = organ_check(model.run, model.manifest, "gallbladder")
    assert [each.frame for each in read(sonoedge.Clip(frames), "full", check_organ=check_organ)] == list(range(5, 13))
    assert [each.codes for each in read(sonoedge.Clip([*noise, region]), "full", check_organ=check_organ)] == [
        ["wrong_input"]
    ]


@pytest.mark.parametrize(("score", "reasons"), [(-0.5, []), (-0.1, ["wrong_input"])])
def test_frames_that_only_just_pass_the_check_are_another_organ(region, score, reasons):
    (chosen,) = read(
        sonoedge.Clip([region] * 5), "full", check_organ=lambda each: replace(each, wrong_input_score=score)
    )
    assert chosen.codes == reasons


def test_a_clip_with_nothing_usable_says_why(model):
    result = model.predict(sonoedge.Clip([Image.new("L", (60, 60))] * 9), "full")
    assert (result.outcome, [reason.code for reason in result.reasons]) == ("unusable", ["blank"])
    with pytest.raises(sonoedge.InputError, match="no frames"):
        model.predict(sonoedge.Clip([]), "full")


def test_a_long_clip_keeps_few_small_crops_and_no_frames(monkeypatch):
    monkeypatch.setattr(selector, "MAX_KEPT", 5)
    made = []

    def frames():
        for _ in range(40):
            assert sum(each() is not None for each in made) <= 2
            made.append(weakref.ref(frame := Image.effect_noise((600, 300), 40)))
            yield frame

    assert [region.image.size for region in read(sonoedge.Clip(frames()), (0, 0, 520, 260))] == [(256, 128)] * 5


def test_a_box_stays_on_the_screen_as_the_phone_moves(photo):
    small, box = photo.reduce(2), np.divide(SAMPLE_BOX, 2)
    shifts = [(7 * step, -4 * step) for step in range(8)] + [(-60, 40), (-55, 42)]
    regions = read(sonoedge.Clip([small.rotate(0, translate=shift) for shift in shifts]), box, frames=1)
    assert [region.source for region in regions] == ["photo"] * 10
    assert np.abs([region.box - box for region in regions] - np.pad(shifts, ((0, 0), (0, 2)))).max() < 4
