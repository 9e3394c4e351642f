"""What to do about a patient. The picture is one finding, and a clinical sign can outrank it."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

from sonoedge.errors import InputError
from sonoedge.manifest.protocol import DAYS, PICTURE, PICTURES, UNKNOWN, Condition, Protocol, Question

Urgency = Literal["today", "soon", "routine"]

# "1,200" could be either of two numbers, so a comma is followed by at most two digits.
MEASUREMENT = re.compile(r"([<>≤≥]?)\s*(\d+(?:\.\d*|,\d\d?)?|[.,]\d\d?)\s*([^\d.,\s].*)")


@dataclass(frozen=True)
class Advice:
    """A protocol's decision. Its words are in the bundle.

    >>> advice = sonoedge.advise(model.manifest.protocol, {"stool": "pale"})
    >>> model.manifest.text.actions[advice.rule].format(when=advice.urgency)
    'Refer today'
    """

    rule: str
    urgency: Urgency
    due: date
    stands: bool  # it is a referral, which no later visit cancels
    notes: tuple[str, ...]
    findings: dict[str, str]  # by question: its choice, "within", "above" or "unknown"
    age: int | None  # in days since birth


def advise(protocol: Protocol, answers: Mapping[str, str], picture: str = "none", today: date | None = None) -> Advice:
    """Apply a bundle's protocol to one visit.

    An answer is a choice, a number with its unit, or an ISO date of birth. One that is blank or left out is unknown.
    A laboratory's "<5" or ">200" counts if it is clear which side of the limit it is on.
    `picture` is "positive" or "negative" for a confident result, or else "uncertain", "not_found" or "none".

    >>> from datetime import date
    >>> answers = {"born": "2027-01-01", "stool": "coloured", "bilirubin": "2.4 mg/dL"}
    >>> advice = sonoedge.advise(model.manifest.protocol, answers, "negative", today=date(2027, 1, 21))
    >>> print(advice.rule, advice.urgency, advice.due)
    refer_liver soon 2027-01-24
    """
    today = today or date.today()
    if picture not in PICTURES:
        raise InputError(f"picture is {picture!r:.40}. Give one of: {', '.join(PICTURES)}.")
    if strange := [name for name in answers if name not in protocol.questions]:
        raise InputError(f"There is no question named {strange[0]!r:.40}. Answer: {', '.join(protocol.questions)}.")
    typed = {name: _plain(answers.get(name) or UNKNOWN) or UNKNOWN for name in protocol.questions}
    findings = {name: _finding(name, question, typed[name], today) for name, question in protocol.questions.items()}
    facts = findings | {PICTURE: picture}
    rule = next(rule for rule in protocol.rules if not rule.when or _holds(rule.when, facts))
    birth = protocol.birth
    age = _age(birth, typed[birth], today) if birth and findings[birth] != UNKNOWN else None
    days = rule.days
    if protocol.urgent_from_day is not None and rule.stands:
        # No referral waits past that day, and a patient of unknown age may have reached it.
        days = 0 if age is None else max(min(days, protocol.urgent_from_day - age), 0)
    notes = tuple(name for name, conditions in protocol.notes.items() if _holds(conditions, facts))
    urgency: Urgency = "routine" if rule.routine else "soon" if days else "today"
    return Advice(rule.name, urgency, today + timedelta(days), rule.stands, notes, findings, age)


def _holds(conditions: list[Condition], facts: Mapping[str, str]) -> bool:
    return any(all(facts[name] in findings for name, findings in condition.items()) for condition in conditions)


def _finding(name: str, question: Question, typed: str, today: date) -> str:
    if typed == UNKNOWN:
        return UNKNOWN
    if question.birth:  # whoever has completed 14 days is older than 14 days
        return "above" if _age(name, typed, today) >= question.limits[DAYS] else "within"
    if question.choices:
        for choice in question.choices:
            if _plain(choice) == typed:
                return choice
        raise InputError(f"{name} is {typed!r:.40}. Give one of: {', '.join(question.findings)}.")
    found = MEASUREMENT.fullmatch(typed)
    for unit, limit in question.limits.items():
        if found and _plain(unit) == found[3]:
            bound, number = found[1], float(found[2].replace(",", "."))
            if number > question.highest.get(unit, number):
                raise InputError(f"{name} is {typed!r:.40}, and can be at most {question.highest[unit]:g} {unit}.")
            is_above = number > limit or (bound == ">" and number == limit)
            if bound and is_above != (bound in ">≥"):
                raise InputError(f"{name} is {typed!r:.40}, which may be on either side of {limit:g} {unit}.")
            return "above" if is_above else "within"
    raise InputError(f"{name} is {typed!r:.40}. Give a number and its unit: {' or '.join(question.limits)}.")


def _age(name: str, typed: str, today: date) -> int:
    try:
        age = (today - date.fromisoformat(typed)).days
    except ValueError:
        raise InputError(f"{name} is {typed!r:.40}. Give a date as year-month-day, such as {today}.") from None
    if age < 0:
        raise InputError(f"{name} is {typed}, which is after {today}. Give the date of birth.")
    return age


def _plain(words: object) -> str:
    """Case and width do not count, and the micro sign may be typed as u."""
    return unicodedata.normalize("NFKC", str(words)).casefold().strip().replace("\u03bc", "u")
