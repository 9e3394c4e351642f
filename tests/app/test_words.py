import ast
import tomllib
from dataclasses import replace
from pathlib import Path
from string import Formatter

import pytest
from babel.messages import extract, pofile
from fontTools.ttLib import TTFont

from sonoedge.manifest import Text
from sonoedge.result import ADVICE
from sonoedge_app import ASSETS
from sonoedge_app.text import language, palette
from sonoedge_app.text.icons import ICONS
from sonoedge_app.text.typeset import FONTS, needs_noto, sentences, wrap

TONGUES = sorted(set(language.LANGUAGES) - {"en"})


def catalogue(tongue):
    with (language.LOCALE / tongue / "LC_MESSAGES/sonoedge.po").open("rb") as file:
        return {message.id: message.string for message in pofile.read_po(file) if message.id}


CATALOGUE = catalogue("zh_CN")


@pytest.mark.parametrize("tongue", TONGUES)
def test_every_message_and_reason_is_translated_and_compiled(tongue):
    language.use(tongue)
    own, translated = {found[2] for found in extract.extract_from_dir(ASSETS.parent)}, catalogue(tongue)
    assert own | set(ADVICE) | set(filter(None, vars(Text()).values())) == set(translated)
    for message, translation in translated.items():
        assert language._(message) == translation != ""
        places = [{part[1:3] for part in Formatter().parse(words) if part[1]} for words in (message, translation)]
        assert places[0] == places[1]


def test_no_message_hides_in_an_f_string_where_it_would_not_be_collected():
    trees = [ast.parse(path.read_text("utf-8")) for path in ASSETS.parent.rglob("*.py")]
    calls = [node for tree in trees for node in ast.walk(tree) if getattr(getattr(node, "func", 0), "id", 0) == "_"]
    assert {call.args[0].value for call in calls if isinstance(call.args[0], ast.Constant)} <= set(CATALOGUE)


def test_the_fonts_have_every_character(embedded):
    shown = (
        "".join(CATALOGUE.values())
        + "".join(filter(needs_noto, embedded.manifest.to_json().splitlines()))
        + "".join(language.LANGUAGES.values())
    )
    needs = {"chinese-regular.ttf": shown, "chinese-bold.ttf": shown, "icons.ttf": map(chr, ICONS.values())}
    needs["latin-regular.ttf"] = "".join(
        line
        for line in [*CATALOGUE, *catalogue("fr").values(), *catalogue("es").values(), *embedded.card.splitlines()]
        if not needs_noto(line)
    )
    for name, characters in needs.items():
        assert not set(map(ord, characters)) - set(TTFont(FONTS / name).getBestCmap()), name


def test_the_embedded_model_has_its_recipes_words(embedded):
    recipe = tomllib.loads(
        (Path(__file__).parents[2] / "calibration_data/biliary_atresia/recipe.toml").read_text("utf-8")
    )
    assert embedded.manifest.text == Text(**recipe["text"])
    assert embedded.manifest.translations == {tongue: Text(**recipe["translations"][tongue]) for tongue in TONGUES}

    def shape(text):
        return {
            name: {key: "{when}" in each for key, each in part.items()} if isinstance(part, dict) else 0
            for name, part in text.items()
        }

    assert recipe["text"].keys() == vars(Text()).keys()
    assert all(shape(text) == shape(recipe["text"]) for text in recipe["translations"].values())


def test_advice_that_a_translation_lacks_stays_the_models_own(embedded):
    language.use("zh_CN")
    text = Text("Title", not_found="Refer urgently.", names={"a": "A", "b": "B"})
    words = language.words_of(
        replace(embedded.manifest, protocol=None, text=text, translations={"zh_CN": Text(names={"a": "甲"})})
    )
    assert (words.title, words.not_found, words.names) == ("Title", "Refer urgently.", {"a": "甲", "b": "B"})
    assert words.uncertain == CATALOGUE[Text().uncertain]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("one two three", ["one", "two", "three"]),
        ("abcdefgh", ["abcde", "fgh"]),
        ("一二三四五\u3002六", ["一二三四", "五\u3002六"]),
        ("一二 7 MHz 三", ["一二 7", "MHz 三"]),
    ],
)
def test_lines_break_between_words_and_never_before_a_full_stop(text, lines):
    assert wrap(text, 5, len) == lines


def test_a_decimal_point_ends_no_sentence():
    assert sentences("Use 7.5 MHz, e.g. linear. Refer.") == ["Use 7.5 MHz, e.g. linear.", "Refer."]


def test_text_stands_out_from_its_ground():
    def luminance(colour):
        shares = (int(colour[at : at + 2], 16) / 255 for at in (1, 3, 5))
        linear = (share / 12.92 if share <= 0.04045 else ((share + 0.055) / 1.055) ** 2.4 for share in shares)
        return sum(weight * share for weight, share in zip((0.2126, 0.7152, 0.0722), linear, strict=True)) + 0.05

    pairs = [(palette.FAINT_INK, palette.PAGE)]
    pairs += [pair for look in palette.TONES.values() for pair in (look[:2], look[2:4])]
    for pair in pairs:
        assert max(map(luminance, pair)) / min(map(luminance, pair)) >= 4.5
