"""A protocol's questions and a model's clinical values, as fields. What is typed is kept as typed, and then checked."""

from unicodedata import normalize

from sonoedge import InputError, advise, read_value
from sonoedge_app.pages.blocks import Block, Button, Choice, Field, Group, Option, Row, Text, present
from sonoedge_app.pages.context import Context, do, register, set_setting
from sonoedge_app.reports.paper import can_print
from sonoedge_app.reports.wording import age_in_words
from sonoedge_app.text.language import _, capital, name_of, words_of
from sonoedge_app.workflow.visit import Visit

UNKNOWN = "unknown"
OLDEST = 120 * 365  # days


def question(visit: Visit, name: str) -> Block:
    assert visit.manifest.protocol is not None
    asked, text = visit.manifest.protocol.questions[name], words_of(visit.manifest)
    typed, problem = visit.exam.signs.get(name, ""), _sign_problem(visit, name)
    note = problem and Text(problem, "small", "urgent")
    entry: Block
    confirm: Block | None = None
    if asked.birth:
        year, month, day = _date_parts(typed)
        parts = (2, day, _("Day"), 2), (1, month, _("Month"), 2), (0, year, _("Year"), 4)
        entry = Row(
            [
                Field("", value, do(type_date, name, str(place)), hint, keys="digits", longest=longest)
                for place, value, hint, longest in parts
            ]
        )
        if typed and len(year) < 4:  # it is still being typed
            note = ""
        elif typed and not problem:
            age = advise(visit.manifest.protocol, {name: typed}, today=visit.exam.day).age
            note = Text(age_in_words(age or 0), "strong", "neutral")
    elif asked.choices:
        options = [Option(key, capital(name_of(key, text)), asked.swatches.get(key, [])) for key in asked.choices]
        entry = Choice([*options, Option(UNKNOWN, _("Unknown"))], typed, do(answer, name), across=3)
    else:  # a field for each unit, so that no unit is ever assumed
        given = {unit: typed.removesuffix(f" {unit}") for unit in asked.limits if typed.endswith(f" {unit}")}
        entry = Row(
            [
                Field("", given.get(unit, ""), do(type_number, name, unit), unit=unit, keys="plain", longest=7)
                for unit in asked.limits
            ]
        )
        if not problem and (doubt := _unit_doubt(visit, name)):
            unit, note = _unit_of(typed), Text(doubt, "small", "urgent")
            words = _("The report says {unit}").format(unit=unit)
            confirm = Button(words, do(set_setting, f"unit_{name}", unit), "secondary", "check")
    hints = [text.hints.get(name, ""), "" if asked.choices else _("Leave it empty if unknown.")]
    hint = " ".join(filter(None, hints))
    title = Text(capital(name_of(name, text)), "strong")
    return Group(present(title, Text(hint, "small") if hint else None, entry, note or None, confirm))


def clinical_value(visit: Visit, name: str) -> Block:
    wanted, text, typed = visit.manifest.clinical[name], words_of(visit.manifest), visit.exam.values.get(name, "")
    title, problem = capital(name_of(name, text)), _value_problem(visit, name)
    if wanted.choices:
        options = [Option(choice, capital(name_of(choice, text))) for choice in wanted.choices]
        options += [Option("", _("Unknown"))] * visit.manifest.clinical_optional
        return Group([Text(title, "strong"), Choice(options, typed, do(type_value, name), across=3)])
    hint = _("{low:g} to {high:g}").format(low=wanted.low, high=wanted.high)
    field = Field(title, typed, do(type_value, name), hint, wanted.unit, "plain")
    return Group(present(field, Text(problem, "small", "urgent") if problem else None))


def strange_letters(*typed: str) -> Text | None:
    if all(map(can_print, typed)):
        return None
    words = _("The app cannot draw some of these letters. Use Latin ones, or write them on each paper by hand.")
    return Text(words, "small", "urgent")


def check_answers(visit: Visit, values: bool) -> None:
    """With `values`, the model's clinical values too."""
    manifest = visit.manifest
    questions = manifest.protocol.questions if manifest.protocol else {}
    problems = {name: _sign_problem(visit, name) or _unit_problem(visit, name) for name in questions}
    for name in manifest.clinical if values else ():
        is_missing = not (manifest.clinical_optional or visit.exam.values.get(name, "").strip())
        problems[name] = _("Needs a value.") if is_missing else _value_problem(visit, name)
    text = words_of(manifest)
    if lines := [f"{capital(name_of(name, text))}: {problem}" for name, problem in problems.items() if problem]:
        raise InputError("\n".join(lines))
    for name, asked in questions.items():  # the unit with the lowest limit is never in doubt, so using it confirms it
        unit = _unit_of(visit.exam.signs.get(name, ""))
        if len(asked.limits) > 1 and asked.limits.get(unit) == min(asked.limits.values()):
            visit.history.set(f"unit_{name}", unit)


@register
def answer(context: Context, name: str, value: str) -> None:
    signs = context.visit.exam.signs
    signs[name] = value
    if not value:
        del signs[name]
    context.visit.save()


@register
def type_number(context: Context, name: str, unit: str, value: str) -> None:
    """Typing in one unit's field empties the other's."""
    if value.strip() or context.visit.exam.signs.get(name, "").endswith(f" {unit}"):
        answer(context, name, value.strip() and f"{value.strip()} {unit}")


@register
def type_date(context: Context, name: str, place: str, value: str) -> None:
    parts, digits = _date_parts(context.visit.exam.signs.get(name, "")), "".join(filter(str.isdecimal, value))
    parts[int(place)] = digits and str(int(digits)).zfill(2 if int(place) else 0)
    answer(context, name, "-".join(parts) * any(parts))


@register
def type_value(context: Context, name: str, value: str) -> None:
    context.visit.exam.values[name] = value
    context.visit.save()


def _date_parts(typed: str) -> list[str]:
    return typed.split("-") if typed else ["", "", ""]


def _sign_problem(visit: Visit, name: str) -> str:
    protocol = visit.manifest.protocol
    assert protocol is not None
    try:
        age = advise(protocol, {name: visit.exam.signs.get(name, "")}, today=visit.exam.day).age
        if (age or 0) < OLDEST:
            return ""
    except InputError:
        if not protocol.questions[name].birth:
            return _("Check the number and its unit.")
    return _("Give a real day, month and four-digit year, not in the future.")


def _unit_of(typed: str) -> str:
    return typed.rpartition(" ")[2]


def _unit_doubt(visit: Visit, name: str) -> str:
    """2.4 mg/dL in the field for µmol/L would read as normal, so the laboratory's unit is confirmed once."""
    assert visit.manifest.protocol is not None
    number, _space, unit = visit.exam.signs.get(name, "").rpartition(" ")
    limits = visit.manifest.protocol.questions[name].limits
    if unit not in limits or unit == visit.history.setting(f"unit_{name}") or not number[0].isdecimal():
        return ""
    value = float(normalize("NFKC", number).replace(",", "."))
    others = [other for other, limit in limits.items() if limit < value <= limits[unit]]
    words = _("Check the unit. {number} is normal in {unit}, but raised in {other}.")
    return words.format(number=number, unit=unit, other=others[0]) if others else ""


def _unit_problem(visit: Visit, name: str) -> str:
    """A doubt stops the visit if the number has decimals, as the other unit's do, or if that unit was used before."""
    number = visit.exam.signs.get(name, "").rpartition(" ")[0]
    return _unit_doubt(visit, name) if not number.isdecimal() or visit.history.setting(f"unit_{name}") else ""


def _value_problem(visit: Visit, name: str) -> str:
    wanted = visit.manifest.clinical[name]
    try:
        read_value(name, visit.exam.values.get(name), wanted)
    except InputError:
        rule = _("Give a number from {low:g} to {high}, with a point for decimals. Check the unit.")
        return rule.format(low=wanted.low, high=f"{wanted.high:g} {wanted.unit}".strip())
    return ""
