"""The SDK's answer for crops that were cut earlier, from originals that are gone."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from sonoedge import Model, Result, StoredCrop
from sonoedge_app.plans import leans_positive
from sonoedge_app.records import Answer, Exam, ExamImage
from sonoedge_app.storage.history import HEATMAP, History, Pictures

ORANGE, BLUE, MOST_OPACITY = (255, 140, 0), (40, 150, 255), 0.55
HEATMAP_SIDE = 480


def judge(model: Model, history: History, exam: Exam) -> tuple[Answer, Pictures]:
    """Give each image its own answer, and return the visit's with the heatmaps. A refused image is removed."""

    def predict(images: Sequence[ExamImage]) -> Result:
        views: dict[str, list[StoredCrop]] = {view: [] for view in model.manifest.views}
        for image in images:
            for number, frame in enumerate(image.frames):
                if crop := history.picture(exam, image, str(number)):
                    views[image.view].append(StoredCrop(crop, image.source, frame, image.code))
        return model.predict(views, clinical=exam.values)

    images, heatmaps, refused = [image for image in exam.shots if image.frames], {}, {}
    for image in images:
        result = predict([each for each in images if each is image or each.view != image.view])
        parts = [part for part in result.images if part.name == image.code]
        if all(part.reasons for part in parts):
            refused[image.code] = parts[0].reasons[0].code
            continue
        image.answer = _answer(result)
        # A heatmap is for the likeliest class, so orange would otherwise mark what looks healthy.
        ink = ORANGE if leans_positive(image.answer, model.manifest) else None if model.manifest.positive else BLUE
        hot = next((part for part in parts if part.heatmap is not None), None)
        if ink and hot and hot.heatmap is not None:
            heatmaps[image.code, HEATMAP] = _tinted(hot.crop, hot.heatmap, ink)
    exam.shots = [image for image in exam.shots if image.code not in refused]  # such a crop could show anything
    counted = _without_repeats([image for image in images if image.code not in refused], model.manifest.positive)
    if {image.view for image in counted} != set(model.manifest.views):
        return Answer("keeps_failing", reasons=list(dict.fromkeys(refused.values()))), {}
    answer = _answer(predict(counted))
    answer.left_out = list(refused.values())
    return answer, heatmaps


def _without_repeats(images: Sequence[ExamImage], positive: str | None) -> list[ExamImage]:
    """A picture counts once, by its most worrying box. Showing it again can then never help to clear a patient."""

    def worry(image: ExamImage) -> tuple[bool, float]:
        answer = image.answer
        if not (positive and answer and answer.probabilities):
            return False, 0
        return answer.label in (None, positive), answer.probabilities[positive]

    groups: dict[str, list[ExamImage]] = {}
    for image in images:
        groups.setdefault(image.repeats or image.code, []).append(image)
    return [max(group, key=worry) for group in groups.values()]


def _answer(result: Result) -> Answer:
    ending = result.outcome if result.outcome != "unusable" else "keeps_failing"
    reasons = [reason.code for reason in result.reasons]
    return Answer(ending, result.label, result.probabilities, result.uncertainty, reasons, [*result.missing])


def _tinted(crop: Image.Image, heat: np.ndarray, ink: tuple[int, int, int]) -> Image.Image:
    size = [max(round(side * HEATMAP_SIDE / max(crop.size)), 1) for side in crop.size]
    mask = Image.fromarray((255 * MOST_OPACITY * heat**2).astype(np.uint8))
    return Image.composite(Image.new("RGB", crop.size, ink), crop.convert("RGB"), mask).resize((size[0], size[1]))
