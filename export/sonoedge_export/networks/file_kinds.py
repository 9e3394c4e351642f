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
    "a Keras model saved as a folder": (
        'Save it as one file: keras.saving.load_model("{name}").save("model.keras"), and give that file.'
    ),
    "a TensorFlow SavedModel": (
        "Convert it: python -m tf2onnx.convert --saved-model {name} --output model.onnx, and give that file. "
        "Better, give the Keras model that it was made from."
    ),
    "an archive, or NumPy's arrays": "Unpack it, and give the model or the PyTorch checkpoint.",
    "a Git LFS pointer to a file": "Fetch that file with git lfs pull.",
}
*_, TORCHSCRIPT, TFLITE, HDF5, NEW_PICKLE, KERAS_FOLDER, SAVED_MODEL, ARCHIVE, POINTER = REMEDIES


def kind_of(path: Path) -> str | None:
    """None for an ordinary checkpoint, or an unknown file or folder."""
    if path.is_dir():
        marks = {"model.weights.h5": KERAS_FOLDER, "saved_model.pb": SAVED_MODEL}
        return next((kind for mark, kind in marks.items() if (path / mark).exists()), None)
    if is_safetensors(path):  # its first bytes are a length, and so may be anything
        return None
    with path.open("rb") as file:
        start = file.read(9)
    if start.startswith(b"PK") and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            names = {name.rpartition("/")[2]: name for name in archive.namelist()}
            marks = {"archive_format": EXPORTED, "constants.pkl": TORCHSCRIPT, "model.weights.h5": KERAS}
            if kind := next((kind for mark, kind in marks.items() if mark in names), None):
                return kind
            if "data.pkl" not in names:
                return ARCHIVE
            start = archive.open(names["data.pkl"]).read(9)
    if start[4:8] == b"TFL3":
        return TFLITE
    starts = {b"\x89HDF": HDF5, b"\x80\x04": NEW_PICKLE, b"\x80\x05": NEW_PICKLE, b"\x08": ONNX}
    starts |= {b"\x1f\x8b": ARCHIVE, b"version h": POINTER}
    return next((kind for mark, kind in starts.items() if start.startswith(mark)), None)


def is_safetensors(path: Path) -> bool:
    with path.open("rb") as file:
        length, header = file.read(8), file.read(1)
    return header == b"{" and int.from_bytes(length, "little") < path.stat().st_size


def advice(path: Path, kind: str) -> str:
    return f"{path} is {kind}. {REMEDIES[kind].format(name=path.name)}"
