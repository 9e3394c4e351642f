"""A bundle's protocol: questions about the patient, and rules that turn the answers and the picture into an action."""

import re
from dataclasses import dataclass, field
from typing import Annotated

from sonoedge.manifest.limits import Limited, Limits, require

PICTURE, UNKNOWN = "picture", "unknown"
PICTURES = ("positive", "negative", "uncertain", "not_found", "none")
BANDS = ("within", "above")  # a number, or an age, against its limit
DAYS = "days"  # the unit of an age
LONGEST_WAIT = 3650

# It holds if each named question, or "picture", has one of the listed findings.
Condition = dict[str, list[str]]
DayOfLife = Annotated[int | None, Limits(least=1, most=LONGEST_WAIT)]


@dataclass(frozen=True)
class Question:
    """A choice, a number with a limit in each of its units, or a date of birth. Any may be left unknown."""

    choices: list[str] = field(default_factory=list)
    limits: dict[str, float] = field(default_factory=dict)  # by unit. For a date of birth, the one unit is "days"
    highest: dict[str, float] = field(default_factory=dict)  # by unit: more than this is a typing error
    birth: bool = False
    swatches: dict[str, list[str]] = field(default_factory=dict)  # colours for each choice, as #rrggbb
    warning: list[str] = field(default_factory=list)  # the findings that a referral should stress

    def __post_init__(self) -> None:
        require(bool(self.choices) != bool(self.limits), "a question needs either choices or limits")
        require(UNKNOWN not in self.choices, 'every question has the choice "unknown" already')
        require(not self.birth or list(self.limits) == [DAYS], "a date of birth needs its limit in days")
        require(self.highest.keys() <= self.limits.keys(), "highest has a unit that limits lacks")
        require({*self.swatches, *self.warning} <= set(self.findings), "swatches or warning has an unknown finding")
        colours = (colour for each in self.swatches.values() for colour in each)
        require(all(re.fullmatch("#[0-9a-fA-F]{6}", colour) for colour in colours), "write a swatch as #rrggbb")

    @property
    def findings(self) -> list[str]:
        return [*(self.choices or BANDS), UNKNOWN]


@dataclass(frozen=True)
class Rule(Limited):
    """An action. It applies if any of its conditions holds, or always if it has none."""

    name: str
    days: Annotated[int, Limits(least=0, most=LONGEST_WAIT)]  # within which to act; 0 is today
    when: list[Condition] = field(default_factory=list)
    routine: bool = False  # it reassures
    stands: bool = False  # it is a referral, which no later visit cancels

    def __post_init__(self) -> None:
        super().__post_init__()
        cleared = bool(self.when) and all(each.get(PICTURE) == ["negative"] for each in self.when)
        known = not any(UNKNOWN in findings for each in self.when for findings in each.values())
        require(
            not self.routine or (cleared and known),
            f'the routine rule {self.name!r} must need a negative picture, and accept no "unknown"',
        )


@dataclass(frozen=True)
class Protocol(Limited):
    """The first rule that holds decides. The words are in the bundle's `Text`."""

    questions: dict[str, Question]
    rules: Annotated[list[Rule], Limits(least=1)]
    notes: dict[str, list[Condition]] = field(default_factory=dict)  # each one that holds is added to the action
    ask_if_not_found: list[str] = field(default_factory=list)  # questions on which a missing organ's meaning depends
    urgent_from_day: DayOfLife = None  # From then on, or if the age is unknown, a rule that stands is for today
    best_before_day: DayOfLife = None  # for treatment. It is shown, and decides nothing

    def __post_init__(self) -> None:
        super().__post_init__()
        require(not self.rules[-1].when, "the last rule must have no condition")
        names = [*(rule.name for rule in self.rules), *self.notes]
        require(len(set(names)) == len(names), "two rules or notes share a name")
        require(PICTURE not in self.questions, 'no question may be named "picture"')
        require(set(self.ask_if_not_found) <= self.questions.keys(), "ask_if_not_found has an unknown question")
        births = sum(question.birth for question in self.questions.values())
        days = [day for day in (self.urgent_from_day, self.best_before_day) if day is not None]
        require(bool(days) <= births <= 1, "a day of life needs one question for the date of birth")
        allowed = {name: set(question.findings) for name, question in self.questions.items()} | {PICTURE: {*PICTURES}}
        for conditions in (*(rule.when for rule in self.rules), *self.notes.values()):
            for name, findings in (part for condition in conditions for part in condition.items()):
                known = name in allowed and set(findings) <= allowed[name]
                require(known, f"the condition {name} = {findings} has an unknown question or finding")

    @property
    def birth(self) -> str | None:
        """The name of the question for the date of birth."""
        return next((name for name, question in self.questions.items() if question.birth), None)
