"""The embedded model's protocol, against the table that it stands for, over every set of answers."""

from dataclasses import replace
from datetime import date, timedelta
from itertools import product

import pytest

import sonoedge
from sonoedge.manifest.protocol import PICTURES, Protocol, Question, Rule

TODAY = date(2027, 3, 1)
MANIFEST = sonoedge.Bundle.read(sonoedge.EMBEDDED).manifest
PROTOCOL = MANIFEST.protocol
RAISED = ("17.1 µmol/L", "1.1 mg/dL")
ANSWERS = {
    "born": ["", *(str(TODAY - timedelta(age)) for age in (0, 13, 14, 43, 44, 45, 61, 200))],
    "jaundice": ["", "yes", "no"],
    "stool": ["", "pale", "coloured"],
    "dark_urine": ["", "yes", "no"],
    "fasted": ["", "recent_feed", "long_fast"],
    "bilirubin": ["", "17 µmol/L", "1.0 mg/dL", *RAISED],
}
EVERY_VISIT = [
    (dict(zip(ANSWERS, answers, strict=True)), picture) for *answers, picture in product(*ANSWERS.values(), PICTURES)
]


def advise(picture="negative", **answers):
    return sonoedge.advise(PROTOCOL, answers, picture, TODAY)


def by_the_table(picture, age, jaundice, stool, dark_urine, fasted, bilirubin):
    if stool == "pale" or picture == "positive" or (picture == "not_found" and fasted != "recent_feed"):
        return "refer", 0
    if bilirubin in RAISED or dark_urine == "yes":
        return ("refer_liver", 3) if picture == "negative" else ("refer_not_cleared", 0)
    if not bilirubin and (age is None or not jaundice or (jaundice == "yes" and age >= 14)):
        return "measure", 2
    if picture != "negative" or not (stool and dark_urine and bilirubin):
        return "review", 3
    return "see_again", 7


def test_every_set_of_answers_gets_the_tables_action_and_date():
    for answers, picture in EVERY_VISIT:
        born, *rest = answers.values()
        age = (TODAY - date.fromisoformat(born)).days if born else None
        rule, days = by_the_table(picture, age, *rest)
        if rule.startswith("refer"):
            days = 0 if age is None or age >= 45 else min(days, 45 - age)
        urgency = "routine" if rule == "see_again" else "soon" if days else "today"
        advice = advise(picture, **answers)
        assert (advice.rule, (advice.due - TODAY).days, advice.urgency, advice.age) == (rule, days, urgency, age)


def test_unknown_never_reassures():
    """It is never less pressing than the mildest real answer, and the three signs must be known for green."""
    due = {(*answers.values(), picture): advise(picture, **answers) for answers, picture in EVERY_VISIT}
    for key, advice in due.items():
        for place, name in enumerate(ANSWERS):
            if not key[place]:
                known = [due[(*key[:place], answer, *key[place + 1 :])] for answer in ANSWERS[name][1:]]
                assert advice.due <= max(each.due for each in known)
                if advice.urgency == "routine":
                    assert {each.urgency for each in known} == {"routine"}


@pytest.mark.parametrize("typed", ["2,5 MG/DL", " \uff12.5mg/dL", "43 umol/l", "43 \u03bcmol/L"])
def test_a_number_is_read_as_people_type_it(typed):
    assert advise(bilirubin=typed).findings["bilirubin"] == "above"


def test_a_laboratorys_bound_counts_only_if_it_is_on_one_side_of_the_limit():
    clear = {"<5": "within", "< 17": "within", "≤3,4": "within", ">17": "above", "≥200": "above"}
    assert {typed: advise(bilirubin=f"{typed} µmol/L").findings["bilirubin"] for typed in clear} == clear
    for typed in ("<5 mg/dL", "<18 µmol/L", ">5 µmol/L", "≥17 µmol/L"):
        with pytest.raises(sonoedge.InputError, match="either side"):
            advise(bilirubin=typed)


@pytest.mark.parametrize(
    "answers",
    [
        *({"bilirubin": typed} for typed in ("2.5", "1,200 µmol/L", "-1 mg/dL", "nan mg/dL", "90 mg/dL", "2 g/L")),
        *({"born": typed} for typed in ("2027-03-02", "2027-02-30", "1/2/2027")),
        {"stool": "white"},
        {"stools": "pale"},
        {"picture": "ba"},
    ],
)
def test_an_answer_that_cannot_be_read_is_refused(answers):
    with pytest.raises(sonoedge.InputError):
        advise(**answers)


@pytest.mark.parametrize(
    "make",
    [
        lambda: Rule("home", 7, routine=True),
        lambda: Rule("home", 7, [{"picture": ["negative", "uncertain"]}], routine=True),
        lambda: Rule("home", 7, [{"picture": ["negative"], "stool": ["unknown"]}], routine=True),
        lambda: replace(PROTOCOL, rules=PROTOCOL.rules[:-1]),
        lambda: replace(PROTOCOL, rules=[Rule("typo", 0, [{"stool": ["plae"]}]), *PROTOCOL.rules]),
        lambda: Protocol({"pain": Question(["yes"])}, [Rule("refer", 1)], urgent_from_day=45),
        lambda: replace(MANIFEST, text=replace(MANIFEST.text, actions={})),
    ],
)
def test_a_protocol_that_could_mislead_is_refused(make):
    with pytest.raises(ValueError, match=r"rule|condition|day of life"):
        make()
