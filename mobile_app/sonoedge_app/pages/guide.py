"""How to scan, how to photograph the screen, and how to draw the box."""

import re

from sonoedge_app import ASSETS
from sonoedge_app.pages.blocks import Block, Card, Page, Picture, Text, present
from sonoedge_app.pages.context import Context, back_button, do, drawing, register
from sonoedge_app.text.language import _, words_of
from sonoedge_app.text.typeset import sentences


@register
def guide(context: Context) -> Page:
    text = words_of(context.clinic.manifest)
    body = present(
        bool(text.use) and Card([Text(line, "bullet") for line in sentences(text.use)], _("Before you scan")),
        *(Card([*_drawing(name), *map(Text, words.splitlines())]) for name, words in text.guide.items()),
    )
    photo: list[Block] = [
        Picture(do(drawing, "how-to-photograph"), shape=0.42),
        Text(_("Freeze the scan, and fill the photo with the screen."), "bullet"),
        Text(_("Hold the phone square to it, with the flash off."), "bullet"),
    ]
    box: list[Block] = [
        Picture(do(drawing, "well-placed-box"), shape=0.42),
        Text(_("Draw the box around the whole organ, with a little room on each side.")),
    ]
    aside: list[Block] = [Card(photo, _("A good photo")), Card(box, _("A good box"))]
    return Page(_("How to scan"), body, back=back_button(), aside=aside)


def _drawing(name: str) -> list[Block]:
    """A bundle holds no pictures, but it may name one of the app's."""
    is_ours = re.fullmatch(r"[\w-]+", name) and (ASSETS / "guide" / f"{name}.png").is_file()
    return [Picture(do(drawing, f"guide/{name}"), shape=0.6)] if is_ours else []
