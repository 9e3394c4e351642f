"""The SDK's side of the JavaScript package. It only converts: whatever judges a picture is the SDK's own code."""

import io
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image, PngImagePlugin, TiffImagePlugin

import sonoedge
from sonoedge.archive import Archive
from sonoedge.backends import Runner
from sonoedge.inputs.clip import is_clip
from sonoedge.manifest.tensors import in_order
from sonoedge.signing import listed

_kept: dict[int, Any] = {}  # models and streams, by the number that JavaScript knows them by
_verdicts: dict[tuple[bytes, bytes, bytes], bool] = {}  # WebCrypto's, by key, signature and message


def use_litert(compile_graph: Callable[[bytes], Any]) -> None:
    def start(graph: bytes, _threads: int) -> Runner:
        compiled = compile_graph(graph)
        names = in_order(compiled.inputs)

        def run(*tensors: Any) -> dict[str, Any]:
            for name, tensor in zip(names, tensors, strict=True):
                compiled.feed(name, tensor.tobytes())
            outputs = {output.name: np.empty(list(output.shape), np.float32) for output in compiled.outputs}
            for output, values in zip(outputs.values(), compiled.run(), strict=True):
                values.assign_to(output.reshape(-1))
            return outputs

        return run

    sonoedge.use_runtime("tflite", start)
    sonoedge.use_verifier(_verify)


def call(name: str, arguments: str, buffers: Any) -> str:
    """Both ways it is JSON, in which a picture is the number of its buffer."""

    def revive(part: dict[str, Any]) -> Any:
        if "$frames" in part:
            return sonoedge.Clip(buffers[number].to_bytes() for number in part["$frames"])
        if "$bytes" not in part:
            return part
        data = buffers[part["$bytes"]].to_bytes()
        return Image.frombytes("RGBA", (part["width"], part["height"]), data) if "width" in part else data

    try:
        return json.dumps({"value": CALLS[name](*json.loads(arguments, object_hook=revive))})
    except sonoedge.Error as error:
        return json.dumps({"error": {"name": type(error).__name__, "message": str(error)}})


def load(key: int, bundle: bytes | None, options: dict[str, Any]) -> dict[str, Any]:
    keys = options.get("trustedKeys")
    if keys is not None:  # as bytes, so that no text is taken for a path
        keys = [each.encode() if isinstance(each, str) else each for each in listed(keys)]
    model = _kept[key] = sonoedge.load(bundle, sha256=options.get("sha256"), trusted_keys=keys)
    provenance = model.provenance.to_dict()
    return {"manifest": json.loads(model.manifest.to_json()), "card": model.card, "provenance": provenance}


def claim(bundle: bytes | str | None) -> dict[str, list[int]] | None:
    """A bundle's signature, for WebCrypto to check."""
    with suppress(Exception):  # it has none, or else the SDK says what is wrong when it opens the file
        data = bundle if isinstance(bundle, bytes) else Path(bundle or sonoedge.EMBEDDED).read_bytes()
        if signature := Archive.unzip(data).signature():
            return {name: list(part) for name, part in asdict(signature).items()}
    return None


def settle(claimed: dict[str, list[int]], holds: bool) -> None:
    _verdicts[bytes(claimed["key"]), bytes(claimed["value"]), bytes(claimed["message"])] = holds


def _verify(key: bytes, signature: bytes, message: bytes) -> bool:
    if (key, signature, message) not in _verdicts:
        raise sonoedge.BackendError("This browser cannot check a model's signature. Update it, and use HTTPS.")
    return _verdicts[key, signature, message]


def predict(key: int, images: Any, options: dict[str, Any]) -> Any:
    return _kept[key].predict(images, **options).to_dict()


def find_scan(image: Any, options: dict[str, Any]) -> dict[str, Any]:
    return sonoedge.find_scan(image, **options).to_dict()


def file_kind(data: bytes) -> str:
    """The SDK's kinds, and "gif" or "tiff" for one that needs a library which is not here."""
    if data.startswith(b"GIF") and is_clip(data):
        return "gif"
    with suppress(Exception):  # the SDK says what is wrong with a damaged one
        if TiffImagePlugin.TiffImageFile(io.BytesIO(data)).use_load_libtiff:
            return "tiff"
    with TemporaryDirectory() as folder:
        (path := Path(folder, "file")).write_bytes(data)
        return sonoedge.file_kind(path)


def exif_for_png(exif: bytes) -> list[int]:
    PngImagePlugin.putchunk(chunk := io.BytesIO(), b"eXIf", exif.removeprefix(b"Exif\0\0"))
    return list(chunk.getvalue())


def open_live(key: int, model: int, options: dict[str, Any]) -> None:
    _kept[key] = sonoedge.Live(_kept[model], threaded=False, **options)


def push(key: int, frame: Any) -> dict[str, Any]:
    if key not in _kept:
        raise sonoedge.InputError("That stream is closed. Start another with `live`.")
    live: sonoedge.Live = _kept[key]
    if frame is not None:
        live.push(frame)
    result = live.result()
    return {"result": result and result.to_dict(), "status": asdict(live.status)}


def close(key: int) -> None:
    _kept.pop(key, None)


_FUNCTIONS = (
    load,
    claim,
    settle,
    predict,
    find_scan,
    file_kind,
    exif_for_png,
    sonoedge.frame_times,
    open_live,
    push,
    close,
)
CALLS: dict[str, Callable[..., Any]] = {function.__name__: function for function in _FUNCTIONS}
