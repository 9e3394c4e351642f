"""Telling what a model file is from its contents, so that a sound one is never called damaged."""

import zipfile
from pathlib import Path

AS_MEMBER = 'Give it as Member("{name}"), or as file = "{name}" under [[members]].'
ONNX, EXPORTED, KERAS = "an ONNX file", "an exported PyTorch program", "a Keras model"
REMEDIES = {
    ONNX: AS_MEMBER,
    EXPORTED: AS_MEMBER,
    KERAS: AS_MEMBER,
    "a TorchScript file": (
        'Save its weights: torch.save(torch.jit.load("{name}").state_dict(), "weights.pt"), and give them as the '
        "checkpoint of the module that it was made from."
    ),
    "a TFLite file": (
        "Convert it: python -m tf2onnx.convert --tflite {name} --output model.onnx, and give that file. "
        "Better, give the model that it was made from."
    ),
    "an HDF5 file, as older Keras wrote": (
        'If you trust it, convert it: keras.saving.load_model("{name}", compile=False).save("model.keras"), and give '
        "that file. If it holds weights alone, load them into their model, and give the model."
    ),
    "saved with pickle protocol 4 or 5, which PyTorch cannot load safely": (
        'If you trust it, save it again: torch.save(torch.load("{name}", weights_only=False), "weights.pt"). '
        "If pickle.dump wrote it, read it with pickle.load."
    ),
}
*_, TORCHSCRIPT, TFLITE, HDF5, NEW_PICKLE = REMEDIES


def kind_of(path: Path) -> str | None:
    """None for an ordinary checkpoint, or an unknown file."""
    with path.open("rb") as file:
        start = file.read(9)
    if start.startswith(b"PK") and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            names = {name.rpartition("/")[2]: name for name in archive.namelist()}
            marks = {"archive_format": EXPORTED, "constants.pkl": TORCHSCRIPT, "model.weights.h5": KERAS}
            if kind := next((kind for mark, kind in marks.items() if mark in names), None):
                return kind
            start = archive.open(names["data.pkl"]).read(9) if "data.pkl" in names else b""
    if start[8:] == b"{":  # safetensors, whose first bytes are a length and so may be anything
        return None
    if start[4:8] == b"TFL3":
        return TFLITE
    starts = {b"\x89HDF": HDF5, b"\x80\x04": NEW_PICKLE, b"\x80\x05": NEW_PICKLE, b"\x08": ONNX}
    return next((kind for mark, kind in starts.items() if start.startswith(mark)), None)


def advice(path: Path, kind: str) -> str:
    return f"{path} is {kind}. {REMEDIES[kind].format(name=path.name)}"
