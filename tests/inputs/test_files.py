"""Video, DICOM and HEIC files, and the limits on them."""

import io
import runpy
import struct
import subprocess
import sys
import threading
import time
import zlib
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pillow_heif
import pydicom
import pyigtl
import pytest
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate

import sonoedge
from sonoedge.inputs.clip import frames, is_clip
from sonoedge.inputs.formats import FROM_SCANNER
from sonoedge.inputs.still import read_still

ROOT = Path(__file__).parents[2]
RAMPS = np.meshgrid(np.linspace(20, 230, 64), np.linspace(20, 230, 48))
COLOUR = np.dstack([*RAMPS, np.full((48, 64), 90)]).astype(np.uint8)
GREY = COLOUR[..., 0] // 2 + COLOUR[..., 1] // 3
UNDER_A_CAP = """
import resource, sys, av, pydicom, sonoedge
model = sonoedge.load(threads=1)
taken = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (taken + 200 * 2**20,) * 2)
for path in sys.argv[1:]:
    try:
        model.predict(path, "full")
    except sonoedge.InputError as error:
        print(error)
"""


def video(pictures, kind="mp4", codec="libx264", ticks=None, rotation=0):
    file = io.BytesIO()
    with av.open(file, "w", kind) as container:
        stream = container.add_stream(codec, 25)
        stream.codec_context.height, stream.codec_context.width = pictures[0].shape[:2]
        stream.codec_context.pix_fmt = "rgb8" if kind == "gif" else "yuv420p"
        for index, picture in enumerate(pictures):
            frame = av.VideoFrame.from_image(Image.fromarray(picture))
            frame.pts, frame.time_base = ticks[index] if ticks else index, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    data = bytearray(file.getvalue())
    if rotation:  # clockwise, in the track header's matrix
        cos, sin = (round(each(np.radians(rotation))) << 16 for each in (np.cos, np.sin))
        struct.pack_into(">5i", data, data.index(b"tkhd") + 44, cos, sin, 0, -sin, cos)
    return bytes(data)


def dicom(pixels, photometric, bits=8, syntax=None, **elements):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID, dataset.Modality = uid.UltrasoundImageStorage, "US"
    dataset.set_pixel_data(pixels, photometric, bits)
    dataset.update(elements)
    if syntax:
        dataset.file_meta.TransferSyntaxUID = syntax
    dataset.save_as(file := io.BytesIO(), enforce_file_format=True)
    return file.getvalue()


def gap(first, second):
    return np.abs(np.asarray(first, int) - second).mean()


@pytest.mark.parametrize(
    ("kind", "codec"),
    [
        *((kind, "libx264") for kind in ("mp4", "mov", "matroska", "mpegts")),
        *(("avi", "mpeg4"), ("mpeg", "mpeg2video"), ("asf", "wmv2"), ("webm", "libvpx-vp9"), ("gif", "gif")),
    ],
)
def test_videos_are_told_by_content(tmp_path, kind, codec):
    (path := tmp_path / "胆囊 é.jpg").write_bytes(video([COLOUR, ~COLOUR, COLOUR], kind, codec))
    for source in (path, path.read_bytes()):
        first, second, _ = frames(source, "it")
        assert is_clip(source)
        assert max(gap(first, COLOUR), gap(second, ~COLOUR)) < (25 if kind == "gif" else 4)


@pytest.mark.parametrize("rotation", [90, 180, 270])
def test_a_turned_video_comes_upright(rotation):
    stored = np.ascontiguousarray(np.rot90(COLOUR, rotation // 90))
    assert max(gap(frame, COLOUR) for frame in frames(video([stored] * 2, rotation=rotation), "it")) < 4


def test_shares_count_decoded_frames():
    organ = np.asarray(Image.open(ROOT / "tests/sdk/stored/phantom.png").convert("RGB"))[112:380, 106:504]
    model, avi = sonoedge.load(), bytearray(video([organ] * 10, "avi", "mpeg4"))
    struct.pack_into("<I", avi, avi.index(b"strh") + 40, 900)  # a wrong frame count
    uneven = video([organ] * 10, ticks=[index**2 for index in range(10)])
    assert [len(model.predict(clip, "full").images) for clip in (bytes(avi), uneven, video([organ] * 3))] == [2, 2, 1]


@pytest.mark.parametrize("whole", [video([COLOUR] * 9), dicom(COLOUR, "RGB")], ids=["video", "dicom"])
def test_a_truncated_file_gets_one_line(whole):
    with pytest.raises(sonoedge.InputError, match=r"^it is damaged[^\n]*$"):
        list(frames(whole[: len(whole) // 2], "it"))


def test_dicom_reads_as_its_twin():
    indexed = Image.fromarray(COLOUR).quantize(256)
    tables = np.resize(indexed.getpalette(), (256, 3)).astype("<u2").T * 257
    palette = {}
    for name, table in zip(("Red", "Green", "Blue"), tables, strict=True):
        palette[f"{name}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        palette[f"{name}PaletteColorLookupTableData"] = table.tobytes()
    outside = pydicom.Dataset()
    outside.RegionLocationMinX0, outside.RegionLocationMaxX1 = 500, 900
    for file, twin in [
        (dicom(np.asarray(indexed), "PALETTE COLOR", **palette), np.asarray(indexed.convert("RGB"))),
        (dicom(np.asarray(Image.fromarray(COLOUR).convert("YCbCr")), "YBR_FULL"), COLOUR),
        (dicom(COLOUR, "RGB", PlanarConfiguration=1, PixelData=COLOUR.transpose(2, 0, 1).tobytes()), COLOUR),
        (dicom(~GREY, "MONOCHROME1"), GREY),
        (dicom(GREY.astype(np.uint16) << 2, "MONOCHROME2", 10), GREY),
        (dicom(GREY, "MONOCHROME2", syntax=uid.DeflatedExplicitVRLittleEndian), GREY),
        (dicom(GREY, "MONOCHROME2", SequenceOfUltrasoundRegions=[outside]), GREY),
    ]:
        assert not is_clip(file)
        assert gap(read_still(file, "it"), twin) < 1


def test_three_grey_dicom_frames_are_not_colour():
    stack = np.stack([GREY, ~GREY, GREY // 2])
    assert np.array_equal([np.asarray(frame) for frame in frames(dicom(stack, "MONOCHROME2"), "it")], stack)


def test_a_video_inside_dicom_is_the_scanners_own():
    dataset = pydicom.dcmread(io.BytesIO(dicom(COLOUR, "RGB", NumberOfFrames=3)))
    dataset.file_meta.TransferSyntaxUID, dataset.PixelData = uid.MPEG4HP41, encapsulate([video([COLOUR] * 3)])
    dataset.save_as(file := io.BytesIO())
    assert [(gap(frame, COLOUR) < 4, FROM_SCANNER in frame.info) for frame in frames(file.getvalue(), "it")] == [
        (True, True)
    ] * 3


def test_real_dicom_files_show_their_scans(real_data):
    paths = sorted((real_data / "dicom/files").iterdir())
    assert len(paths) == 14
    for path in paths:
        scan = sonoedge.find_scan(next(frames(path, path.name)) if is_clip(path) else path, threads=1)
        assert (scan.source, scan.image is not None) == ("export", True), path.name
    lossless = read_still(real_data / "dicom/files/JPGLosslessP14SV1_1s_1f_8b.dcm", "it")
    twin = read_still(real_data / "scanner-screens/images/philips-epiq7c-echo.png", "it")
    assert np.array_equal(lossless, twin.convert("L"))


def test_heic_is_turned_as_its_container_says():
    exif = Image.Exif()
    exif[0x0112] = 6
    pillow_heif.from_pillow(Image.fromarray(np.rot90(COLOUR))).save(
        file := io.BytesIO(), exif=exif.tobytes(), quality=90
    )
    assert b"irot" in file.getvalue()
    assert gap(read_still(file.getvalue(), "it"), COLOUR) < 4


def test_camera_jpegs_are_one_still():
    image, files = Image.fromarray(COLOUR), [io.BytesIO() for _ in range(3)]
    image.save(files[0], "MPO", save_all=True, append_images=[image.reduce(2).convert("L")])
    image.save(files[1], "JPEG", progressive=True)
    image.convert("CMYK").save(files[2], "JPEG")
    for data in [file.getvalue() for file in files] + [files[1].getvalue() + video([COLOUR] * 3)]:
        assert not is_clip(data)
        assert gap(read_still(data, "it"), COLOUR) < 4


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is read from /proc")
def test_inputs_past_the_limits_are_refused_under_a_memory_cap(tmp_path):
    Image.fromarray(GREY).save(file := io.BytesIO(), "PNG")
    png = bytearray(file.getvalue())
    struct.pack_into(">II", png, 16, 15_000, 15_000)
    struct.pack_into(">I", png, 29, zlib.crc32(png[12:29]))
    files = {
        "wide.png": png,
        "long.mp4": video([COLOUR] * 3, ticks=[0, 25 * 330, 25 * 660]),
        "wide.dcm": dicom(GREY, "MONOCHROME2", Rows=60_000, Columns=60_000),
        "many.dcm": dicom(np.zeros((40_000, 2, 2), np.uint8), "MONOCHROME2"),
        "long.dcm": dicom(np.zeros((700, 2, 2), np.uint8), "MONOCHROME2", FrameTime=1000),
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    ran = subprocess.run([sys.executable, "-c", UNDER_A_CAP, *files], cwd=tmp_path, capture_output=True, text=True)
    assert ran.stdout.count("which is the limit") == len(files), ran.stdout + ran.stderr


@pytest.fixture
def sweep():
    phantom = np.asarray(read_still(ROOT / "tests/sdk/stored/phantom.png", "it").convert("L"))[:400, :520]
    return [np.roll(phantom, step, 1) for step in range(8)]


def test_the_clarius_example(tmp_path, sweep, capsys):
    (tmp_path / "clip").write_bytes(video(sweep))
    runpy.run_path(ROOT / "examples/clarius_callback.py")["main"](str(tmp_path / "clip"), "107,113,397,267")
    assert capsys.readouterr().out.startswith(("confident", "uncertain"))


def test_the_openigtlink_example(sweep, capsys):
    server = pyigtl.OpenIGTLinkServer(port=0, local_server=True)

    def send():
        deadline = time.monotonic() + 10
        while not server.is_connected() and time.monotonic() < deadline:
            time.sleep(0.01)
        for frame in sweep:
            server.send_message(pyigtl.ImageMessage(frame[None], device_name="Image"), wait=False)
            time.sleep(0.03)

    (sender := threading.Thread(target=send)).start()
    try:
        runpy.run_path(ROOT / "examples/openigtlink.py")["main"]("107,113,397,267", server.server_address[1], 1.5)
    finally:
        sender.join()
        server.stop()
    assert capsys.readouterr().out.startswith(("confident", "uncertain"))


@pytest.mark.parametrize("kind", ["HEIC", "WEBP"])
def test_a_half_copied_phone_still_is_refused(kind):
    noise, file = Image.fromarray(np.random.default_rng(0).integers(0, 256, (160, 160, 3), np.uint8)), io.BytesIO()
    pillow_heif.from_pillow(noise).save(file) if kind == "HEIC" else noise.save(file, kind)
    whole = file.getvalue()
    assert read_still(whole, "it").size == noise.size
    for length in (0, len(whole)):
        with pytest.raises(sonoedge.InputError, match=r"^it is damaged[^\n]*$"):
            read_still(whole[: len(whole) // 2].ljust(length, b"\0"), "it")
