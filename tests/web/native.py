"""The native side of the browser's tests. The first argument names a function, whose answer is printed as JSON."""

import json
import shutil
import sys
import timeit
import zipfile
from pathlib import Path

import av
from PIL import Image, ImageFilter

import sonoedge
from sonoedge.signing import make_keys
from sonoedge_app.platforms.desktop import Desktop
from sonoedge_app.storage import backup
from sonoedge_app.workflow.clinic import Clinic

BOX = (686, 480, 476, 354)


def cases(folder):
    """Write files of many kinds, and give each one's box and what the native SDK makes of it."""
    folder, model = Path(folder), sonoedge.load(backend="tflite", threads=1)
    photo, crop = Image.open(sonoedge.SAMPLE), model.predict(sonoedge.SAMPLE, roi=BOX).images[0].crop
    on_its_side = Image.Exif()
    on_its_side[0x0112] = 6
    photo.save(folder / "photo.png", compress_level=1)
    photo.save(folder / "photo.webp", lossless=True, method=0)
    photo.save(folder / "progressive.jpg", progressive=True, quality=90)
    photo.rotate(90, expand=True).save(folder / "sideways.jpg", exif=on_its_side, quality=90)
    photo.rotate(90, expand=True).save(folder / "sideways.webp", exif=on_its_side, quality=90, method=0)
    photo.resize((2 * photo.width, 2 * photo.height)).save(folder / "large.jpg", quality=90)
    photo.filter(ImageFilter.GaussianBlur(14)).save(folder / "blurred.jpg")
    crop.convert("L").save(folder / "crop.bmp")
    crop.save(folder / "crop.tiff")
    (folder / "unreadable").mkdir()
    crop.save(folder / "unreadable/compressed.tiff", compression="tiff_lzw")
    for name in ("animated.gif", "animated.webp"):
        crop.save(folder / "unreadable" / name, save_all=True, append_images=[crop.rotate(9)], duration=100)
    Image.new("L", (300, 200)).save(folder / "blank.png")
    (folder / "cut.jpg").write_bytes(sonoedge.SAMPLE.read_bytes()[:50_000])
    (folder / "notes.txt").write_text("not a picture")
    clip(folder / "clip.webm")
    boxes = {"large.jpg": [2 * edge for edge in BOX], "crop.bmp": "full", "crop.tiff": "full", "blank.png": "full"}
    answers = {}
    for path in sorted(filter(Path.is_file, folder.iterdir())):
        roi = boxes.get(path.name, BOX)
        try:
            answers[path.name] = {"roi": roi, "result": model.predict(path.read_bytes(), roi=roi).to_dict()}
        except sonoedge.Error as error:
            answers[path.name] = {"roi": roi, "error": [type(error).__name__, str(error)]}
    return {"answers": answers, "scan": sonoedge.find_scan(sonoedge.SAMPLE, backend="tflite").to_dict()}


def signed(folder):
    """Write lab.sono, and posing.sono, whose signature is of something else. Give two public keys."""
    folder, plain = Path(folder), Path(folder, "plain.sono")
    for name in ("lab", "other"):
        make_keys(folder / f"{name}.key", folder / f"{name}.pub")
    whole = sonoedge.Bundle.read(sonoedge.EMBEDDED)
    (bundle := whole.signed(folder / "lab.key").trimmed("tflite")).write(folder / "lab.sono")
    whole.trimmed("tflite").write(plain)
    with zipfile.ZipFile(shutil.copy(plain, folder / "posing.sono"), "a") as archive:
        archive.writestr("SIGNATURE", bundle.archive.parts["SIGNATURE"])
    keys = {name: (folder / f"{name}.pub").read_text() for name in ("lab", "other")}
    return {**keys, "sha256": bundle.sha256, "signer": bundle.signer()}


def pass_backup(path, passphrase, folder):
    """Restore a backup as the Kivy app does, and make a new one from there."""
    clinic = Clinic(Path(folder), Desktop().decode)
    clinic.start()
    backup.restore(Path(path), clinic.models, Desktop(), passphrase, clinic.outbox)
    visits = {case.patient.name: len(case.exams) for case in clinic.history.search(limit=9)}
    return {"visits": visits, "backup": str(backup.write_backup(clinic.models, Desktop(), passphrase, clinic.outbox))}


def clip(path):
    photo = Image.open(sonoedge.SAMPLE)
    with av.open(path, "w") as video:
        stream = video.add_stream("libvpx", 10, width=photo.width, height=photo.height, bit_rate=30_000_000)
        for frame in (*[av.VideoFrame.from_image(photo)] * 3, None):
            video.mux(stream.encode(frame))


def timed(path, *box):
    """Milliseconds for the quickest of 30 predictions."""
    model, data = sonoedge.load(backend="tflite", threads=1), Path(path).read_bytes()
    return 1000 * min(timeit.repeat(lambda: model.predict(data, roi=[*map(float, box)]), number=1, repeat=30))


def enlarged(path, scale):
    photo = Image.open(sonoedge.SAMPLE)
    photo.resize([round(side * float(scale)) for side in photo.size]).save(path, quality=90)


def blurred(path):
    Image.open(sonoedge.SAMPLE).filter(ImageFilter.GaussianBlur(14)).save(path, "JPEG")


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
