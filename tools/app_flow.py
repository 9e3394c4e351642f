"""The manual's pictures: real screens of the app, with its generated sample, and the referral that it wrote."""

import subprocess
import tempfile
from datetime import date
from pathlib import Path

from app_window import AppWindow, virtual_screen
from PIL import Image, ImageDraw, ImageFont

from sonoedge import SAMPLE
from sonoedge_app.text.language import day_in_words
from sonoedge_app.text.palette import BRAND_TINT, INK
from sonoedge_app.text.typeset import font_for

DOCS = Path(__file__).parents[1] / "docs"
SIZE, DENSITY = (400, 860), 2
GAP, BEZEL, CAPTION = 64, 14, 110


def draw_flow() -> None:
    first, second = {}, {}
    with virtual_screen("800x1720") as display, tempfile.TemporaryDirectory() as folder:
        window = AppWindow(display, Path(folder, "app"), SIZE, DENSITY)
        for name, age, stool, bilirubin in (("Baby A", 16, "Normal", ""), ("Baby B", 32, "Pale", "85")):
            window.tap("New patient")
            window.type("Patient's name", name)
            window.tap("Continue")
            window.enter_birth(age)
            window.type("µmol/L", bilirubin)
            for answer, nth in (("Yes", 0), (stool, 0), ("No", 1), ("2 hours or more", 0)):
                window.tap(answer, nth)
            if not bilirubin:  # this one is there for the home screen
                window.tap("No scan")
                window.tap("Done")
                continue
            window.ask("scroll", 0)
            first["Answer six questions"] = window.screenshot()
            window.ask("drop", str(SAMPLE))
            window.draw_box()
            first["Mark the organ"] = window.screenshot()
            window.tap("Get the result")
            first["Read what to do"] = window.screenshot()
            window.tap("Done")
        first["See who is due"] = window.screenshot()
        window.tap("Baby B")
        window.tap(day_in_words(date.today()))
        window.tap("Print or send")
        window.type("Clinic", "Example clinic")
        window.type("Clinic's phone", "555 0100")
        for button in ("Referral letter", "Save here", "OK", "Mark as referred"):
            window.tap(button)
        window.ask("scroll", 0)
        second["Choose a paper"] = window.screenshot()
        pdf, height = next(Path(folder).glob("*.pdf")), str(SIZE[1] * DENSITY)
        subprocess.run(["pdftoppm", "-png", "-singlefile", "-scale-to", height, pdf, pdf.with_suffix("")], check=True)
        second["The referral"] = Image.open(pdf.with_suffix(".png")).copy()
        for button in ("Done", "Baby B"):
            window.tap(button)
        second["Record what happened"] = window.screenshot()
        window.kill()
    _lay_out(first, DOCS / "app.png")
    _lay_out(second, DOCS / "app-referral.png")


def _lay_out(screens: dict[str, Image.Image], path: Path) -> None:
    height, left = SIZE[1] * DENSITY, GAP
    width = sum(screen.width + GAP for screen in screens.values()) + GAP
    page = Image.new("RGB", (width, height + GAP + CAPTION + BEZEL), BRAND_TINT)
    pen = ImageDraw.Draw(page)
    for caption, screen in screens.items():
        mask, right = Image.new("L", screen.size), left + screen.width
        ImageDraw.Draw(mask).rounded_rectangle((0, 0, *screen.size), 36, 255)
        if screen.width == SIZE[0] * DENSITY:  # paper has no bezel
            pen.rounded_rectangle((left - BEZEL, GAP - BEZEL, right + BEZEL, GAP + height + BEZEL), 50, INK)
        page.paste(screen, (left, GAP), mask)
        font = ImageFont.truetype(font_for(caption, bold=True), 42)
        pen.text(((left + right) / 2, GAP + height + BEZEL + CAPTION / 2), caption, INK, font, "mm")
        left = right + GAP
    page.reduce(2).save(path, optimize=True)
