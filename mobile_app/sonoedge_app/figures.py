"""An exam's stored pictures, as they are shown and shared."""

import textwrap
from typing import NamedTuple

from PIL import Image, ImageDraw

from sonoedge.manifest import Manifest
from sonoedge.preprocess import BICUBIC
from sonoedge.render.wording import spans
from sonoedge_app.exam import Exam, Shot
from sonoedge_app.language import _, capital, name_of, words_of
from sonoedge_app.palette import MARK
from sonoedge_app.store import HEATMAP, SCAN, Store


class Figure(NamedTuple):
    picture: Image.Image
    caption: str


def marked_scan(store: Store, exam: Exam, shot: Shot, side: int = 720) -> Image.Image | None:
    """The scan with its box. Where the scan area was not certain, only the crop was kept."""
    scan = store.picture(exam, shot, SCAN)
    if scan is None:
        return store.picture(exam, shot, "0")
    zoom = side / max(scan.size)
    marked = scan.convert("RGB").resize((round(scan.width * zoom) or 1, round(scan.height * zoom) or 1), BICUBIC)
    if shot.box:
        x, y, width, height = (share * side for share, side in zip(shot.box, marked.size * 2, strict=True))
        ImageDraw.Draw(marked).rectangle((x, y, x + width, y + height), None, MARK, max(side // 140, 3))
    return marked


def figures_of(store: Store, exam: Exam, manifest: Manifest) -> list[list[Figure]]:
    """For each image: the scan, then its heatmap."""
    text, rows = words_of(manifest), []
    for shot in exam.shots:
        caption = capital(name_of(shot.view, text))
        if frames := [frame for frame in shot.frames if frame is not None]:
            named = textwrap.shorten(spans(frames), 60, placeholder=" …")
            caption = _("{view}, frames {numbers}").format(view=caption, numbers=named)
        pair = (
            (marked_scan(store, exam, shot), caption),
            (store.picture(exam, shot, HEATMAP), _("Orange: evidence for the likeliest finding")),
        )
        rows.append([Figure(picture, words) for picture, words in pair if picture])
    return [row for row in rows if row]
