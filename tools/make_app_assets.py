"""Regenerate the app's catalogues, fonts and drawings, and the manual's pictures of it.

Needs Debian's fonts-noto-cjk, fonts-material-design-icons-iconfont, poppler-utils, xvfb and xdotool.
Name some of `catalogue fonts drawings flow` to make those alone.
"""

import sys
from importlib.metadata import distribution

from app_drawings import draw_all
from app_flow import draw_flow
from babel.messages import Catalog, extract, mofile, pofile
from fontTools import subset
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.cu2quPen import Cu2QuPen
from fontTools.pens.ttGlyphPen import TTGlyphPen
from fontTools.ttLib import TTFont

from sonoedge.bundle import EMBEDDED, Bundle
from sonoedge.manifest import Text
from sonoedge.result import ADVICE
from sonoedge_app import ASSETS
from sonoedge_app.text.icons import ICONS
from sonoedge_app.text.language import LOCALE
from sonoedge_app.text.typeset import FONTS

CATALOGUES = sorted(LOCALE.glob("*/LC_MESSAGES/*.po"))
NOTO = "/usr/share/fonts/opentype/noto/NotoSansCJK-{weight}.ttc"
MATERIAL = "/usr/share/fonts/truetype/material-design-icons-iconfont/MaterialIcons-Regular.ttf"
SIMPLIFIED = 2  # its place in Noto's collection


def messages() -> Catalog:
    """The app's own, the SDK's reason codes, and what a bundle says by default."""
    template = Catalog()
    for _file, _line, message, *_rest in extract.extract_from_dir(ASSETS.parent):
        template.add(message)
    for code, advice in ADVICE.items():
        template.add(code, auto_comments=[advice])
    for default in vars(Text()).values():
        if default:
            template.add(default)
    return template


def catalogue() -> None:
    for path in CATALOGUES:
        with path.open("rb") as file:
            translated = pofile.read_po(file)
        translated.update(messages(), no_fuzzy_matching=True, update_creation_date=False)
        with path.open("wb") as file:
            pofile.write_po(file, translated, width=120, ignore_obsolete=True)
        with path.with_suffix(".mo").open("wb") as file:
            mofile.write_mo(file, translated)
        for message in translated:
            if not message.string:
                print(f"Not in {translated.locale}: {message.id}")


def fonts() -> None:
    """Chinese keeps all of GB 2312, for typed notes and for bundles that are imported later."""
    pairs = (bytes([row, cell]) for row in range(0xA1, 0xF8) for cell in range(0xA1, 0xFF))
    european = "".join(map(chr, [*range(0x20, 0x500), *range(0x1E00, 0x1F00), *range(0x2010, 0x2270)]))
    ours = "".join(path.read_text("utf-8") for path in CATALOGUES) + Bundle.read(EMBEDDED).manifest.to_json()
    chinese = "".join(pair.decode("gb2312", "ignore") for pair in pairs) + european + ours
    for weight in ("Regular", "Bold"):
        _subset(TTFont(NOTO.format(weight=weight), fontNumber=SIMPLIFIED), chinese, f"chinese-{weight.lower()}.ttf")
        roboto = distribution("Kivy").locate_file(f"kivy/data/fonts/Roboto-{weight}.ttf")
        _subset(TTFont(roboto), european, f"latin-{weight.lower()}.ttf")
    _subset(TTFont(MATERIAL), "".join(map(chr, ICONS.values())), "icons.ttf")


def _subset(font: TTFont, characters: str, name: str) -> None:
    # Every name is kept, since the copyright and licence are among them.
    subsetter = subset.Subsetter(subset.Options(layout_features=["kern"], name_IDs=["*"], notdef_outline=True))
    subsetter.populate(text=characters)
    subsetter.subset(font)
    if "CFF " in font:
        _to_truetype(font)
    font.recalcTimestamp = False
    font.save(FONTS / name)


def _to_truetype(font: TTFont) -> None:
    """ReportLab embeds no other outlines."""
    outlines, glyphs = font.getGlyphSet(), {}
    for name in font.getGlyphOrder():
        pen = TTGlyphPen(None)
        outlines[name].draw(Cu2QuPen(pen, 1, reverse_direction=True))
        glyphs[name] = pen.glyph()
    for table in {"CFF ", "VORG", "vhea", "vmtx"} & set(font.keys()):
        del font[table]
    font.sfntVersion = "\0\1\0\0"
    builder = FontBuilder(font=font)
    builder.isTTF = True
    builder.setupGlyf(glyphs)
    builder.setupMaxp()
    builder.setupPost(keepGlyphNames=False)


if __name__ == "__main__":
    jobs = {"catalogue": catalogue, "fonts": fonts, "drawings": draw_all, "flow": draw_flow}
    for job in sys.argv[1:] or jobs:
        jobs[job]()
