"""Variations on the demo's simulated photo, whose true corners `tools/make_assets.py` prints."""

import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageOps

import sonoedge
from sonoedge.cli.commands import SAMPLE_BOX
from sonoedge.frames.tracker import ScreenTracker
from sonoedge.inputs.frame import Frame
from sonoedge.render.picture import found_tiles
from sonoedge.screen import checks, upright
from sonoedge.screen import scan as scan_module
from sonoedge.screen.scan import is_whole_screen

DISPLAY = np.array([[339, 98], [1456, 258], [1348, 984], [340, 1124]])
AREA = np.array([[551, 297], [1323, 370], [1252, 908], [532, 985]])
SAMPLE = Path(__file__).with_name("stored") / "phantom-photo.jpg"  # a simulated photo of phantom.png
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


def test_the_scan_is_upright_free_of_reflection_and_of_its_true_shape(phantom):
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


def blind_to(name, monkeypatch):
    look = scan_module.look
    monkeypatch.setattr(
        scan_module, "look", lambda *given, **named: replace(look(*given, **named), **{name: np.full((64, 64), -9.0)})
    )


def test_the_scan_alone_serves_when_no_display_is_seen(monkeypatch):
    blind_to("display", monkeypatch)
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


def turned(photo, points, quarters):
    """Both, clockwise."""
    for _ in range(quarters):
        photo, points = photo.transpose(4), np.column_stack([photo.height - points[:, 1], points[:, 0]])
    return photo, points


def turned_box(photo, quarters):
    corners = turned(photo, np.array([[X, Y], [X + WIDTH, Y + HEIGHT]]), quarters)[1]
    return (*corners.min(0).tolist(), *np.ptp(corners, axis=0).tolist())


@pytest.mark.parametrize("quarters", [1, 3])
def test_a_photo_on_its_side_is_read_upright(model, photo, quarters):
    (sideways, display), box = turned(photo, DISPLAY, quarters), turned_box(photo, quarters)
    for scan in (sonoedge.find_scan(sideways), sonoedge.find_scan(sideways, display[::-1])):
        assert scan.reasons == ()
        assert np.abs(scan.display - display).max() < 30
        assert np.abs(scan.area - turned(photo, AREA, quarters)[1]).max() < 30
        assert likeness(scan.image, sonoedge.find_scan(photo).image) > 0.95
    result, wanted = model.predict(sideways, box), model.predict(photo, SAMPLE_BOX)
    assert result.images[0].box == box
    assert likeness(result.images[0].crop, wanted.images[0].crop) > 0.99
    assert result.probabilities == pytest.approx(wanted.probabilities, abs=0.02)


def test_a_photo_on_an_unknown_side_is_refused(model, photo, monkeypatch):
    monkeypatch.setattr(upright, "SURE_WHICH_SIDE", np.inf)
    sideways, tracker = photo.transpose(4), ScreenTracker(None, None, None)
    assert codes(sonoedge.find_scan(sideways)) == codes(model.predict(sideways, turned_box(photo, 1))) == ["turned"]
    assert [codes(tracker.see(Frame.of(frame))[0]) for frame in hand_held(sideways)] == [["turned"]] * 20


def hand_held(photo):
    """Enough frames for the locator to look again, with a jolt that loses the track."""
    small = photo.reduce(2)
    return [small.rotate(step / 8, 2, translate=(step + 70 * (step > 17), 0)) for step in range(20)]


@pytest.mark.parametrize("quarters", [0, 1, 3])
def test_a_video_is_read_upright_throughout(photo, phantom, quarters):
    tracker = ScreenTracker(None, None, None)
    for frame in hand_held(turned(photo, DISPLAY, quarters)[0]):
        scan, tracked = tracker.see(Frame.of(frame))
        assert (tracked, scan.reasons) == (True, ())
        assert likeness(scan.image, phantom) > 0.8


@pytest.mark.parametrize(("quarters", "reasons"), [(0, []), (1, ["turned"])])
def test_a_video_that_begins_with_no_scan_is_checked_once_one_shows(photo, monkeypatch, quarters, reasons):
    frames, tracker = hand_held(turned(photo, AREA, quarters)[0])[:17], ScreenTracker(None, None, None)
    with monkeypatch.context() as at_first:
        blind_to("area", at_first)
        assert codes(tracker.see(Frame.of(frames[0]))[0]) == ["no_scan"]
    assert tracker.has_plane
    assert [codes(tracker.see(Frame.of(frame))[0]) for frame in frames][-2:] == [reasons] * 2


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


def test_moire_is_neither_faint_bands_on_plain_tissue_nor_a_slit():
    rows, columns = np.mgrid[:60, :60]
    tissue = np.random.default_rng(0).normal(120, 6, (60, 60))
    bands, across = np.sin(rows + columns / 2), (rows - columns) / 3
    slit = 110 * (across**2 - 1) * np.exp(-(across**2) / 2)

    def found(levels):
        tensor = levels.clip(0, 255).astype(np.uint8)
        return checks.of_pixels(Image.fromarray(tensor), tensor[..., None])

    assert found(tissue + 7 * bands) == found(tissue + slit) == []
    assert found(tissue + slit + 30 * bands) == ["moire"]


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
    assert model.predict(file, box).members == model.predict(file, box, source="export").members is not None


def fan(phantom):
    """One that fills the frame."""
    mask = Image.new("L", phantom.size)
    ImageDraw.Draw(mask).pieslice((-380, -900, 1020, 500), 45, 135, 255)
    return Image.composite(phantom.convert("L"), Image.new("L", phantom.size), mask)


@pytest.mark.parametrize("gamma", [1, 2, 3])
@pytest.mark.parametrize("tint", ["#ffc080", "#90c0ff", "#ffe8a0"])
def test_a_tinted_or_dark_export_is_no_photo(phantom, tint, gamma):
    for scan in (fan(phantom), phantom.convert("L")):
        darkened = scan.point(lambda level: round(255 * (level / 255) ** gamma))
        assert sonoedge.find_scan(saved(ImageOps.colorize(darkened, "black", tint))).source == "export"


@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("part", [(0, 0, 1600, 1200), (480, 270, 1340, 980)], ids=["whole", "close"])
def test_a_photo_stays_one_in_grey_and_close_up(photo, mode, part):
    assert sonoedge.find_scan(photo.crop(part).convert(mode)).source == "photo"


@pytest.mark.parametrize("width", [200, 256, 900])
def test_a_screen_and_a_photo_of_one_are_whole_screens(photo, phantom, width):
    screen = Image.new("RGB", (900, 700))
    screen.paste(phantom, (150, 120))
    for picture in (screen, photo, photo.convert("L"), photo.transpose(4)):
        assert is_whole_screen(picture.resize((width, width * picture.height // picture.width), 2), None, None)


@pytest.mark.parametrize("side", [256, 600])
def test_a_large_crop_is_no_whole_screen(region, side):
    enlarged = region.resize((60, 60), 2).resize((side, side), 3)
    cornered, hollow = region.resize((side, side), 3), enlarged.copy()
    ImageDraw.Draw(cornered).polygon((0, 0, side / 2, 0, 0, side / 2), "black")
    ImageDraw.Draw(hollow).ellipse(np.multiply((0.05, 0.15, 0.95, 0.85), side).tolist(), "black")
    assert [is_whole_screen(each, None, None) for each in (enlarged, cornered, hollow)] == [False] * 3


@pytest.mark.parametrize("size", [(60, 60), (224, 224), (180, 120)])
def test_a_small_crop_needs_no_locator(region, monkeypatch, size):
    monkeypatch.delattr(scan_module, "look")
    assert not is_whole_screen(region.resize(size), None, None)


def test_a_box_that_passes_the_scans_edge_is_clipped_to_it(model):
    crop = model.predict(SAMPLE, (500, 480, 476, 354)).images[0].crop
    assert np.asarray(crop)[:, 0].mean() > 80


@pytest.mark.parametrize("page", ["white", "tan"])
@pytest.mark.parametrize("size", [(640, 480), (800, 600), (1024, 768)])
def test_a_small_crop_on_a_page_is_an_export(model, region, page, size):
    canvas, crop = Image.new("RGB", size, page), region.resize((60, 60), 2)
    canvas.paste(crop, (300, 200))
    assert model.predict(canvas, (300, 200, 60, 60)).members == model.predict(crop, "full").members is not None


def test_rectify_writes_the_scan_and_a_picture(command, tmp_path):
    assert command("rectify", SAMPLE, cwd=tmp_path).returncode == 0
    assert Image.open(tmp_path / "phantom-photo-scan.png").tobytes() == sonoedge.find_scan(SAMPLE).image.tobytes()
    assert (tmp_path / "phantom-photo-scan-found.png").exists()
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
