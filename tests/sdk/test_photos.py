"""Variations on the demo's simulated photo, whose true corners `tools/make_assets.py` prints."""

import io
import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageOps

import sonoedge
from sonoedge.cli.commands import SAMPLE, SAMPLE_BOX
from sonoedge.picture import found_tiles
from sonoedge.screen import scan as scan_module

DISPLAY = np.array([[339, 98], [1456, 258], [1348, 984], [340, 1124]])
AREA = np.array([[551, 297], [1323, 370], [1252, 908], [532, 985]])
X, Y, WIDTH, HEIGHT = SAMPLE_BOX


@pytest.fixture
def photo():
    with Image.open(SAMPLE) as image:
        return image.convert("RGB")


def saved(image, **options):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=95, **options)
    return file.getvalue()


def codes(found):
    return [reason.code for reason in found.reasons]


def likeness(first, second):
    return np.corrcoef([np.asarray(each.convert("L").resize((40, 40), 2)).ravel() for each in (first, second)])[0, 1]


@pytest.mark.parametrize("backend", ["onnx", "tflite"])
def test_the_display_and_the_scan_are_found(backend):
    scan = sonoedge.find_scan(SAMPLE, backend=backend)
    assert (scan.source, scan.basis, scan.reasons) == ("photo", "display", ())
    assert np.abs(scan.display - DISPLAY).max() < 30
    assert np.abs(scan.area - AREA).max() < 30
    assert json.loads(json.dumps(scan.to_dict()))["area"][0] == list(scan.area[0])


def test_the_scan_is_upright_unveiled_and_of_its_true_shape(phantom):
    image = sonoedge.find_scan(SAMPLE).image
    red, green, blue = np.moveaxis(np.asarray(image, float), -1, 0)
    assert image.width / image.height == pytest.approx(4 / 3, rel=0.06)
    assert likeness(image, phantom) > 0.85
    assert np.quantile(green, 0.02) < 35  # the gallbladder, which is at about 85 in the photo
    assert max(abs(red.mean() - green.mean()), abs(blue.mean() - green.mean())) < 5
    assert image.info == {}


def test_a_corner_outside_the_photo_is_recovered(photo):
    scan = sonoedge.find_scan(photo.crop((0, 150, 1400, 1200)))
    assert scan.display[0][1] < 0
    assert scan.display[1][0] > 1400
    assert np.abs(scan.display - (DISPLAY - (0, 150))).max() < 45


def test_a_close_up_with_no_edge_is_still_judged(model, photo, region):
    close = photo.crop((480, 270, 1340, 980))
    result = model.predict(close, (X - 480, Y - 270, WIDTH, HEIGHT))
    assert (sonoedge.find_scan(close).basis, result.images[0].reasons) == ("edges", ())
    assert likeness(result.images[0].crop, region) > 0.8


def test_the_scan_alone_serves_when_no_display_is_seen(monkeypatch):
    look = scan_module.look
    monkeypatch.setattr(scan_module, "look", lambda *given: replace(look(*given), display=np.full((64, 64), -9.0)))
    scan = sonoedge.find_scan(SAMPLE)
    assert (scan.basis, scan.display) == ("scan", None)
    assert np.abs(scan.area - AREA).max() < 40


def test_a_photo_decides_as_its_scan_does(model, region):
    result, clean = model.predict(SAMPLE, SAMPLE_BOX), model.predict(region, "full")
    assert (result.images[0].source, result.images[0].box) == ("photo", SAMPLE_BOX)
    assert likeness(result.images[0].crop, region) > 0.9
    assert result.probabilities["ba"] == pytest.approx(clean.probabilities["ba"], abs=0.15)


def test_a_box_on_the_scan_is_in_its_pixels(model):
    scan = sonoedge.find_scan(SAMPLE)
    (image,) = model.predict(scan, (150, 120, 500, 380)).images
    assert likeness(image.crop, scan.image.crop((150, 120, 650, 500))) > 0.995


@pytest.mark.parametrize(("orientation", "undo"), [(1, []), (3, [3]), (6, [2]), (8, [4]), (5, [5])])
def test_a_large_turned_jpeg_gives_what_its_pixels_give(model, photo, orientation, undo):
    large, box = photo.resize((4001, 3001), 2), np.multiply(SAMPLE_BOX, 2.5)
    exif = Image.Exif()
    exif[0x0112] = orientation
    file = saved(large.transpose(*undo) if undo else large, exif=exif.tobytes())
    given, wanted = (model.predict(each, box) for each in (file, np.asarray(large)))
    assert likeness(given.images[0].crop, wanted.images[0].crop) > 0.99
    assert np.abs(sonoedge.find_scan(file).display - DISPLAY * 2.5).max() < 75


def test_fine_stripes_do_not_alias_into_the_region(model, photo):
    pixels = np.array(photo.resize((3200, 2400), 2), np.int16)
    plain = model.predict(pixels.astype(np.uint8), np.multiply(SAMPLE_BOX, 2)).images[0].crop
    pixels[:, ::2] += 20
    pixels[:, 1::2] -= 20
    striped = model.predict(pixels.clip(0, 255).astype(np.uint8), np.multiply(SAMPLE_BOX, 2)).images[0].crop
    assert likeness(plain, striped) > 0.995


def test_corners_in_any_order_give_one_unmirrored_view(phantom):
    scans = [sonoedge.find_scan(SAMPLE, DISPLAY[order]) for order in ([0, 1, 2, 3], [3, 2, 1, 0], [2, 0, 1, 3])]
    assert [np.array(scan.display) == pytest.approx(DISPLAY) for scan in scans] == [True] * 3
    assert len({scan.image.tobytes() for scan in scans}) == 1
    assert likeness(scans[0].image, phantom) > likeness(scans[0].image, ImageOps.mirror(phantom)) + 0.3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"corners": DISPLAY[:3]}, "four"),
        ({"corners": [[0, 0], [5, 5], [9, 9], [0, 9]]}, "four"),
        ({"corners": DISPLAY * np.nan}, "four"),
        ({"corners": DISPLAY / 1600}, "in pixels"),
        ({"corners": DISPLAY + 5000}, "almost nothing"),
        ({"corners": DISPLAY, "source": "export"}, "Leave them out"),
        ({"source": "camera"}, '"photo" or "export"'),
    ],
)
def test_a_wrong_call_says_what_to_do(options, cause):
    with pytest.raises(sonoedge.InputError, match=cause):
        sonoedge.find_scan(SAMPLE, **options)


def glaring(photo):
    spot = Image.new("L", photo.size)
    ImageDraw.Draw(spot).ellipse((X + 60, Y + 60, X + WIDTH - 100, Y + HEIGHT - 60), 245)
    return Image.composite(Image.new("RGB", photo.size, "white"), photo, spot.filter(ImageFilter.GaussianBlur(25)))


def shaken(photo):
    return np.mean([np.roll(photo, shift, 1) for shift in range(-40, 41, 2)], 0).astype(np.uint8)


def striped(photo):
    bands = 1 + 0.4 * np.sin((np.arange(photo.width) + np.arange(photo.height)[:, None] / 2) / 5)
    return np.clip(np.asarray(photo) * bands[..., None], 0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("spoil", "code"),
    [
        (lambda photo: photo.filter(ImageFilter.GaussianBlur(17)), "blur"),
        (lambda photo: photo.filter(ImageFilter.GaussianBlur(35)), "blur"),
        (shaken, "blur"),
        (lambda photo: photo.point(lambda level: level // 7), "too_dark"),
        (glaring, "glare"),
        (striped, "moire"),
    ],
)
def test_a_poor_photo_gets_its_own_advice(model, photo, spoil, code):
    result = model.predict(spoil(photo), SAMPLE_BOX)
    assert result.outcome == "unusable"
    assert code in codes(result)


def test_blur_and_size_are_judged_in_the_models_pixels(model, photo):
    soft = photo.filter(ImageFilter.GaussianBlur(4))
    assert "blur" not in codes(model.predict(soft, SAMPLE_BOX))
    assert "blur" in codes(model.predict(soft, (X + 150, Y + 150, 100, 80)))
    assert codes(model.predict(photo, (X + 150, Y + 150, 30, 30))) == ["too_small"]


def test_a_steep_photo_is_refused():
    assert "too_steep" in codes(sonoedge.find_scan(SAMPLE, [[700, 50], [1100, 350], [1100, 850], [700, 1150]]))


@pytest.mark.parametrize("box", [(0, 0, 250, 400), (650, 160, 350, 110)], ids=["room", "banner"])
def test_a_box_beside_the_scan_keeps_nothing_of_what_is_there(model, box):
    result = model.predict(SAMPLE, box)
    assert codes(result) == ["no_scan"]
    assert result.images[0].crop.getbbox() is None


def test_a_display_with_no_scan_is_found_but_not_judged(model, photo):
    page = Image.new("RGB", (200, 170), "navy")
    for row in range(5, 160, 12):
        ImageDraw.Draw(page).text((5, row), f"Setting {row}: {'on' * (row % 7)}", "white")
    mask = Image.new("L", photo.size)
    ImageDraw.Draw(mask).polygon(DISPLAY.ravel().tolist(), 255)
    photo.paste(page.resize((1200, 1020), 2), (330, 100), mask.crop((330, 100, 1530, 1120)))
    scan = sonoedge.find_scan(photo)
    assert np.abs(scan.display - DISPLAY).max() < 40
    assert (scan.area, scan.image, codes(scan)) == (None, None, ["no_scan"])
    assert codes(model.predict(photo, SAMPLE_BOX)) == codes(model.predict(scan, "full")) == ["no_scan"]


@pytest.mark.parametrize("scale", [1, 3])
def test_an_export_is_cropped_and_left_unchanged(model, phantom, scale):
    screen = Image.new("RGB", (900, 700))
    screen.paste(phantom, (150, 120))
    ImageDraw.Draw(screen).text((20, 20), "NAME 2027-01-02", "white")
    file = saved(screen.resize((900 * scale, 700 * scale)))
    scan, box = sonoedge.find_scan(file), np.multiply((257, 233, 397, 267), scale)
    assert scan.source == "export"
    assert np.abs(np.array(scan.area)[[0, 2]] / scale - [[150, 120], [790, 600]]).max() < 15
    assert model.predict(file, box).members == model.predict(file, box, source="export").members


def test_a_box_that_passes_the_scans_edge_is_clipped_to_it(model):
    crop = model.predict(SAMPLE, (500, 480, 476, 354)).images[0].crop
    assert np.asarray(crop)[:, 0].mean() > 80


@pytest.mark.parametrize("page", ["white", "tan"])
@pytest.mark.parametrize("size", [(640, 480), (800, 600), (1024, 768)])
def test_a_small_crop_on_a_page_is_an_export(model, region, page, size):
    canvas, crop = Image.new("RGB", size, page), region.resize((60, 60), 2)
    canvas.paste(crop, (300, 200))
    assert model.predict(canvas, (300, 200, 60, 60)).members == model.predict(crop, "full").members


def test_rectify_writes_the_scan_and_a_picture(command, tmp_path):
    assert command("rectify", SAMPLE, cwd=tmp_path).returncode == 0
    assert Image.open(tmp_path / "photo-scan.png").tobytes() == sonoedge.find_scan(SAMPLE).image.tobytes()
    assert (tmp_path / "photo-scan-found.png").exists()
    run = command("rectify", SAMPLE, "--corners", " ".join(f"{x},{y}" for x, y in DISPLAY), "--json", cwd=tmp_path)
    assert json.loads(run.stdout)["display"] == DISPLAY.tolist()


def test_the_picture_of_what_was_found_hides_all_but_the_scan(photo):
    ImageDraw.Draw(photo).rectangle((700, 220, 712, 232), "white")
    tile = np.asarray(found_tiles(sonoedge.find_scan(photo))[0].image.convert("L"), int)
    assert np.abs(np.diff(tile[64:72, 205:220])).max() < 8
    assert np.abs(np.diff(tile[150:250, 200:350])).max() > 30


def test_rectify_fails_when_there_is_no_scan(command, tmp_path):
    Image.new("RGB", (640, 480), "tan").save(tmp_path / "wall.png")
    run = command("rectify", "wall.png", cwd=tmp_path)
    assert (run.returncode, "No scan was found" in run.stderr) == (1, True)
    assert not (tmp_path / "wall-scan.png").exists()
