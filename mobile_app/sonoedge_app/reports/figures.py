"""A visit's stored pictures, as they are shown and shared."""

from PIL import Image, ImageDraw

from sonoedge import Manifest
from sonoedge_app.plans import is_positive, leans_positive
from sonoedge_app.records import Exam, ExamImage
from sonoedge_app.reports.wording import Finding, answer_in_words
from sonoedge_app.storage.history import HEATMAP, SCAN, History
from sonoedge_app.text.language import _, capital, name_of, words_of
from sonoedge_app.text.palette import MARK


def marked_scan(history: History, exam: Exam, image: ExamImage, side: int = 640) -> Image.Image | None:
    """The scan with its box. Where the scan area was not certain, only the crop was kept."""
    scan = history.picture(exam, image, SCAN)
    if scan is None:
        return history.picture(exam, image, "0")
    zoom = side / max(scan.size)
    marked = scan.convert("RGB").resize((round(scan.width * zoom) or 1, round(scan.height * zoom) or 1))
    if image.box:
        x, y, width, height = (share * side for share, side in zip(image.box, marked.size * 2, strict=True))
        ImageDraw.Draw(marked).rectangle((x, y, x + width, y + height), None, MARK, max(side // 140, 3))
    return marked


def heatmap(history: History, exam: Exam, image: ExamImage) -> Image.Image | None:
    """Older histories hold orange heatmaps of healthy pictures too, which are not shown."""
    manifest = history.manifest(exam.model)
    shown = leans_positive(image.answer or exam.answer, manifest) if manifest.positive else image.answer is not None
    return history.picture(exam, image, HEATMAP) if shown else None


def heatmap_caption(manifest: Manifest) -> str:
    if manifest.positive is None:
        return _("Blue: evidence for the likeliest finding")
    return _("Orange: evidence for {disease}").format(disease=name_of(manifest.positive, words_of(manifest)))


def caption_of(exam: Exam, image: ExamImage, manifest: Manifest) -> Finding:
    """The picture's number, and what the model made of it alone."""
    numbers = {each.code: number for number, each in enumerate(exam.shots, 1)}
    name = _("Picture {number}").format(number=numbers[image.code])
    if len(manifest.views) > 1:
        name = f"{name} · {capital(name_of(image.view, words_of(manifest)))}"
    if image.repeats in numbers:
        name += " · " + _("repeats picture {number}").format(number=numbers[image.repeats])
    unseen = (
        "" if image.frames else _("The {organ} was not found").format(organ=name_of(image.view, words_of(manifest)))
    )
    value = answer_in_words(image.answer, manifest) if image.answer else unseen
    return Finding(name, value, "urgent" if is_positive(image.answer, manifest) else "neutral")
