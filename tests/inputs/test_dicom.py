"""A DICOM file reads as a viewer shows it, whatever else is odd about its header."""

import io
import warnings

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import uid
from pydicom.dataelem import RawDataElement
from pydicom.encaps import encapsulate
from pydicom.tag import Tag

from sonoedge import InputError
from sonoedge.inputs.clip import frames, is_clip

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # about the odd files, as they are written

GREY = (np.linspace(0, 1, 48 * 64) ** 2 * 255).round().astype(np.uint8).reshape(48, 64)
DEEP = GREY.astype(np.uint16)
SIGNED = GREY.astype(np.int16)
COLOUR = np.dstack([GREY, GREY[::-1], np.full_like(GREY, 90)])
YBR = np.asarray(Image.fromarray(COLOUR).convert("YCbCr"))
JUNK = np.random.default_rng(0).integers(0, 16, GREY.shape, np.uint16)
RAMP = np.arange(256)
PALETTE = np.stack([RAMP, RAMP[::-1], RAMP // 2], 1)


def item(**elements):
    dataset = pydicom.Dataset()
    for keyword, value in elements.items():
        if isinstance(value, tuple):  # a type, and bytes that pydicom would not write by itself
            dataset[keyword] = RawDataElement(Tag(keyword), value[0], len(value[1]), value[1], 0, False, True)
        elif value is not None:
            setattr(dataset, keyword, value)
        if keyword.endswith(("Descriptor", "LUTData")):
            dataset[keyword].VR = "OW" if isinstance(value, bytes) else "US"
    return dataset


def dicom(pixels, colours="MONOCHROME2", bits=None, syntax=uid.ExplicitVRLittleEndian, **elements):
    """`pixels` gives the shape of a frame, and the data unless PixelData is given."""
    bits = bits or pixels.itemsize * 8
    usual = {
        "SOPClassUID": uid.UltrasoundImageStorage,
        "SOPInstanceUID": "1.2.3",
        "Modality": "US",
        "Rows": pixels.shape[0],
        "Columns": pixels.shape[1],
        "SamplesPerPixel": 3 if pixels.ndim == 3 else 1,
        "PlanarConfiguration": 0 if pixels.ndim == 3 else None,
        "PhotometricInterpretation": colours,
        "BitsAllocated": pixels.itemsize * 8,
        "BitsStored": bits,
        "HighBit": bits - 1,
        "PixelRepresentation": int(pixels.dtype.kind == "i"),
        "PixelData": pixels.tobytes(),
    }
    dataset = item(**usual | elements)
    dataset.file_meta = pydicom.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.set_original_encoding(False, True, "iso8859")
    dataset["PixelData"].VR = "OW" if pixels.itemsize > 1 else "OB"
    pydicom.dcmwrite(file := io.BytesIO(), dataset, enforce_file_format=True)
    return file.getvalue()


def compressed(file, syntax):
    dataset = pydicom.dcmread(io.BytesIO(file))
    dataset.compress(syntax)
    dataset.save_as(file := io.BytesIO())
    return file.getvalue()


def jpegs(pictures, kind="JPEG", fragments=1, **options):
    files = [io.BytesIO() for _ in pictures]
    for picture, file in zip(pictures, files, strict=True):
        Image.fromarray(picture).save(file, kind, quality=100, subsampling=0, **options)
    return encapsulate([file.getvalue() for file in files], fragments, has_bot=False)


def table(entries, bits, first=0, order="<u2"):
    return [item(LUTDescriptor=[len(entries), first, bits], LUTData=entries.astype(order).tobytes())]


def palette(entries, bits, kind="<u2", first=0, segmented=""):
    elements = {}
    for name, column in zip(("Red", "Green", "Blue"), entries.T, strict=True):
        data = np.r_[0, len(column), column] if segmented else column
        elements[f"{name}PaletteColorLookupTableDescriptor"] = [len(column), first, bits]
        elements[f"{segmented}{name}PaletteColorLookupTableData"] = data.astype(kind).tobytes()
    return elements


def halved(ybr):
    return np.dstack([ybr[:, ::2, 0], ybr[:, 1::2, 0], ybr[:, ::2, 1], ybr[:, ::2, 2]]).tobytes()


def read(file):
    with warnings.catch_warnings(action="error"):
        return np.array([np.asarray(frame) for frame in frames(file, "it")], int)


SHOWN_AS_GREY = {
    "inverse": lambda: dicom(~GREY, PresentationLUTShape="INVERSE"),
    "monochrome 1": lambda: dicom(~GREY, "MONOCHROME1"),
    "both, which invert once": lambda: dicom(~GREY, "MONOCHROME1", PresentationLUTShape="INVERSE"),
    "contradiction, stored inverted": lambda: dicom(~GREY, "MONOCHROME1", PresentationLUTShape="IDENTITY"),
    "contradiction, stored as shown": lambda: dicom(GREY, "MONOCHROME1", PresentationLUTShape="IDENTITY"),
    "presentation table": lambda: dicom(~GREY, PresentationLUTSequence=table(RAMP[::-1] * 16, 12)),
    **{f"{bits} bits": lambda bits=bits: dicom(DEEP << bits - 8, bits=bits) for bits in range(9, 17)},
    **{f"{bits} bits, unstated": lambda bits=bits: dicom(DEEP << bits - 8) for bits in range(8, 16)},
    "12 bits, unstated and inverted": lambda: dicom(4095 - (DEEP << 4), "MONOCHROME1"),
    "32 bits": lambda: dicom(GREY.astype(np.uint32) << 4),
    "junk above": lambda: dicom(DEEP << 4 | JUNK << 12, bits=12),
    "junk below": lambda: dicom(DEEP << 8 | JUNK, bits=12, HighBit=15),
    "a wrong high bit": lambda: dicom(DEEP << 4, bits=12, HighBit=15),
    "signed": lambda: dicom((SIGNED - 128) * 256),
    "signed 8 bits": lambda: dicom((SIGNED - 128).astype(np.int8)),
    "signed 12 bits, with junk": lambda: dicom((SIGNED - 128) * 16 & 4095 | JUNK.astype(np.int16) << 12, bits=12),
    "signed, but never negative": lambda: dicom(SIGNED * 8, bits=12),
    "signed, with an offset": lambda: dicom(SIGNED * 16 - 1024),
    "padding": lambda: dicom(
        np.where(GREY, DEEP * 4, 60_000), PixelPaddingValue=("US", (60_000).to_bytes(2, "little"))
    ),
    "window": lambda: dicom(DEEP * 3 + 900, WindowCenter=[1283, 9], WindowWidth=[766, 9]),
    "window, inverted": lambda: dicom(1665 - DEEP * 3, "MONOCHROME1", WindowCenter=1283, WindowWidth=766),
    "exact window": lambda: dicom(
        DEEP, RescaleSlope="0.00392157", WindowCenter=0.5, WindowWidth=1, VOILUTFunction="LINEAR_EXACT"
    ),
    "sigmoid": lambda: dicom(
        (9000 + 1000 * np.log((GREY + 0.5) / (255.5 - GREY))).astype(np.uint16),
        WindowCenter=9000,
        WindowWidth=4000,
        VOILUTFunction="SIGMOID",
    ),
    "rescale and window": lambda: dicom(
        DEEP * 2 + 50, RescaleSlope=2, RescaleIntercept=-1100, WindowCenter=-489.5, WindowWidth=1021
    ),
    "rescale alone": lambda: dicom(DEEP * 3 + 300, RescaleSlope="0.333333", RescaleIntercept=-100),
    "rescale to other units": lambda: dicom(DEEP * 16, bits=12, RescaleSlope=1, RescaleIntercept=-1024),
    "negative slope": lambda: dicom(~GREY, RescaleSlope=-1, RescaleIntercept=0),
    "modality table": lambda: dicom(265 - DEEP, ModalityLUTSequence=table(RAMP[::-1] * 257, 16, 10)),
    "view table": lambda: dicom(~GREY, VOILUTSequence=table(RAMP[::-1] * 4, 10)),
    "view table of bytes": lambda: dicom(~GREY, VOILUTSequence=table(RAMP[::-1], 8, order="u1")),
    "view table from below zero": lambda: dicom(SIGNED - 300, VOILUTSequence=table(RAMP, 8, 2**16 - 300)),
    "big endian": lambda: dicom((DEEP * 16).astype(">u2"), bits=12, syntax=uid.ExplicitVRBigEndian),
    "implicit": lambda: dicom(~GREY, syntax=uid.ImplicitVRLittleEndian, VOILUTSequence=table(RAMP[::-1], 8)),
    "deflated": lambda: dicom(GREY, syntax=uid.DeflatedExplicitVRLittleEndian),
    "run lengths": lambda: compressed(dicom((SIGNED - 128) * 16, bits=12), uid.RLELossless),
    "jpeg-ls": lambda: compressed(dicom(DEEP * 16, bits=12), uid.JPEGLSLossless),
    "jpeg 2000": lambda: dicom(DEEP, syntax=uid.JPEG2000Lossless, PixelData=jpegs([DEEP * 4], "JPEG2000", no_jp2=True)),
    "a wrong syntax": lambda: dicom(GREY).replace(b"1.2.840.10008.1.2.1\0", b"1.2.840.10008.1.2\0\0\0"),
    "jpeg with a length": lambda: dicom(GREY, PixelData=jpegs([GREY])),
    "no preamble": lambda: dicom(GREY)[132:],
    "bytes after the pixels": lambda: dicom(GREY) + b"\1\2\3",
    "little said": lambda: dicom(GREY, None, BitsStored=None, PixelRepresentation=None, SamplesPerPixel=None),
    "blank window": lambda: dicom(GREY, WindowCenter=0, WindowWidth=0, RescaleSlope=0, PixelAspectRatio=[0, 0]),
    "window past every level": lambda: dicom(GREY, WindowCenter=2000, WindowWidth=100),
    "words for numbers": lambda: dicom(
        GREY,
        **dict.fromkeys(("WindowCenter", "FrameTime", "PixelSpacing"), ("DS", b"n/a ")),
        NumberOfFrames=("IS", b"1A"),
    ),
    "a wrong count": lambda: dicom(GREY, NumberOfFrames=10**6),
    "an unknown shape": lambda: dicom(GREY, PresentationLUTShape="LIN OD", ShutterShape="RECTANGULAR"),
}


@pytest.mark.parametrize("kind", SHOWN_AS_GREY)
def test_grey_reads_as_its_twin(kind):
    file = SHOWN_AS_GREY[kind]()
    assert not is_clip(file)
    assert np.abs(read(file) - GREY).max() <= 1


@pytest.mark.parametrize(
    "options",
    [
        palette(PALETTE * 257, 16),
        palette(PALETTE, 16),
        palette(PALETTE, 8),
        palette(PALETTE, 8, "u1"),
        palette(PALETTE * 256, 8),
        palette(PALETTE * 257, 16, segmented="Segmented"),
        palette(PALETTE * 256, 16, ">u2") | {"syntax": uid.ExplicitVRBigEndian},
    ],
)
def test_palettes(options):
    assert np.array_equal(read(dicom(GREY, "PALETTE COLOR", **options))[0], PALETTE[GREY])


def test_a_palette_from_a_later_level():
    assert np.array_equal(read(dicom(DEEP + 900, "PALETTE COLOR", **palette(PALETTE, 8, "u1", 900)))[0], PALETTE[GREY])
    added = dicom(GREY, PixelPresentation="COLOR", **palette(PALETTE[200:] * 257, 16, first=200))
    assert np.array_equal(read(added)[0], np.where(GREY[..., None] < 200, GREY[..., None], PALETTE[GREY]))


PARTIAL = (YBR * [219 / 255, 224 / 255, 224 / 255] + [16.5, 16, 16]).astype(np.uint8)
BASELINE = {"syntax": uid.JPEGBaseline8Bit}


@pytest.mark.parametrize(
    ("colours", "options"),
    [
        ("YBR_FULL", {"PixelData": YBR.tobytes() * 2}),
        ("YBR_FULL", {"PixelData": YBR.transpose(2, 0, 1).tobytes() * 2, "PlanarConfiguration": 1}),
        ("YBR_FULL_422", {"PixelData": halved(YBR) * 2}),
        ("YBR_FULL_422", {"PixelData": YBR.tobytes() * 2}),
        ("YBR_PARTIAL_422", {"PixelData": halved(PARTIAL) * 2}),
        ("YBR_RCT", {"PixelData": COLOUR.tobytes() * 2, "PlanarConfiguration": None}),
        ("RGB", {"PixelData": COLOUR.tobytes() * 2, "NumberOfFrames": 0, "WindowCenter": 9, "WindowWidth": 9}),
        ("RGB", {"PixelData": (COLOUR * np.uint16(16)).tobytes() * 2, "BitsAllocated": 16, "BitsStored": 12}),
        ("RGB", {"PixelData": jpegs([COLOUR] * 2), "PlanarConfiguration": 1, **BASELINE}),
        ("YBR_FULL_422", {"PixelData": jpegs([COLOUR] * 2, fragments=3), "NumberOfFrames": 90_000, **BASELINE}),
        ("YBR_FULL_422", {"PixelData": jpegs([COLOUR] * 2), "FrameTime": 10**9, **BASELINE}),
    ],
    ids=range(11),
)
def test_colour_cines(colours, options):
    shown = read(dicom(COLOUR, colours, **{"NumberOfFrames": 2} | options))
    assert len(shown) == 2
    assert np.abs(shown - COLOUR).max() <= 4


def test_a_dark_frame_is_on_the_scale_of_its_clip():
    stack = np.stack([DEEP // 32, DEEP])
    assert np.array_equal(read(dicom(DEEP, NumberOfFrames=2, PixelData=(stack * 16).tobytes())), stack)


def test_functional_groups():
    shared = item(PixelValueTransformationSequence=[item(RescaleSlope=2, RescaleIntercept=0)])
    each = [item(FrameVOILUTSequence=[item(WindowCenter=255.5 + low, WindowWidth=511)]) for low in (200, 1000)]
    groups = {"SharedFunctionalGroupsSequence": [shared], "PerFrameFunctionalGroupsSequence": each}
    file = dicom(DEEP, NumberOfFrames=2, PixelData=np.stack([DEEP + 100, DEEP + 500]).tobytes(), **groups)
    assert np.array_equal(read(file), [GREY, GREY])


@pytest.mark.parametrize(
    ("stored", "options"),
    [
        (GREY[::2], {"PixelAspectRatio": [2, 1]}),
        (GREY[:, ::2], {"PixelSpacing": [0.1, 0.2]}),
        (GREY[::2], {"SharedFunctionalGroupsSequence": [item(PixelMeasuresSequence=[item(PixelSpacing=[2, 1])])]}),
    ],
)
def test_pixels_are_made_square(stored, options):
    assert np.abs(read(dicom(stored, **options)) - GREY).mean() < 3


def test_a_shutter_hides_what_is_outside_it():
    edges = {"LeftVertical": 11, "RightVertical": 60, "UpperHorizontal": 3, "LowerHorizontal": 40}
    file = dicom(GREY, ShutterShape="RECTANGULAR", **{f"Shutter{edge}Edge": at for edge, at in edges.items()})
    assert np.array_equal(read(file)[0], np.pad(GREY[2:40, 10:60], ((2, 8), (10, 4))))


@pytest.mark.parametrize(
    "options",
    [
        {"PixelData": GREY.tobytes() * 3},
        {"PixelData": GREY.tobytes() * 3, "syntax": uid.DeflatedExplicitVRLittleEndian},
        {"PixelData": jpegs([GREY] * 3), **BASELINE},
    ],
    ids=["plain", "deflated", "jpeg"],
)
def test_no_part_of_a_file_passes_for_the_whole(options):
    whole = dicom(GREY, NumberOfFrames=3, **options)
    assert len(read(whole)) == 3
    for length in [*range(132, len(whole) - 8, 13), len(whole) - GREY.size]:
        with pytest.raises(InputError, match=r"^it is (damaged|not an image)[^\n]*$"):
            read(whole[:length])
