"""The app's own words come from gettext, and a model's from its bundle."""

import gettext
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from datetime import date
from pathlib import Path
from typing import Any

from sonoedge import Manifest, Reason, Text

LOCALE = Path(__file__).parent / "locale"
DOMAIN = "sonoedge"
LANGUAGES = {"en": "English", "fr": "Français", "es": "Español", "zh_CN": "中文"}

current = "en"
_catalogue = gettext.NullTranslations()


def use(language: str) -> None:
    """Take a language's code, or any locale's name."""
    global current, _catalogue
    current = next((code for code in LANGUAGES if code[:2] == language[:2].lower()), "en")
    _catalogue = gettext.translation(DOMAIN, LOCALE, [current], fallback=current == "en")


@contextmanager
def speaking(language: str) -> Iterator[None]:
    """For a paper in another language than the app's."""
    own = current
    use(language)
    try:
        yield
    finally:
        use(own)


def _(message: str) -> str:
    return _catalogue.gettext(message)


def reason(code: str) -> str:
    """Translated by its code, which is stable where the SDK's wording is not."""
    advice = _catalogue.gettext(code)
    try:
        return Reason.of(code).advice if advice == code else advice
    except KeyError:  # an older history's
        return code


def translation_note() -> list[str]:
    return [] if current == "en" else [_("This translation was made by a language model. No clinician has checked it.")]


def words_of(manifest: Manifest) -> Text:
    """What a translation leaves out comes from the model's first language, never from a general default."""
    first, blank = manifest.text, Text()
    translated = manifest.translations.get(current, first)
    chosen: dict[str, Any] = {"title": first.title or manifest.name}
    for name in (entry.name for entry in fields(Text)):
        value, default = getattr(translated, name), getattr(blank, name)
        if isinstance(value, dict):
            chosen[name] = getattr(first, name) | value
        elif value != default:
            chosen[name] = value
        elif default and getattr(first, name) == default:
            chosen[name] = _(default)
    return replace(first, **chosen)


def name_of(key: str, text: Text) -> str:
    """Of a view, a class, a question, a clinical value or a choice."""
    return text.names.get(key) or text.findings.get(key) or key.replace("_", " ")


def capital(words: str) -> str:
    return words[:1].upper() + words[1:]


def day_in_words(day: date) -> str:
    """The month is named, since 4/1 is January in one country and April in the next."""
    return _("{day} {month} {year}").format(day=day.day, month=_month(day), year=day.year)


def month_in_words(day: date) -> str:
    return _("{month} {year}").format(month=_month(day), year=day.year)


def _month(day: date) -> str:
    return _("Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec").split()[day.month - 1]
