"""Ids that cannot tell one patient from another. Rows with the same id are pooled, so such an id would mix patients."""

import re
from collections.abc import Iterable, Sequence

from sonoedge.errors import CasesError
from sonoedge.files import normalise_name

RESTORE = "Copy the ids again from their source, into a column formatted as Text."
SPREADSHEET_DIGITS = 15  # of a number. Any further digit becomes 0

# In lower case, with a space for any punctuation.
PLACEHOLDERS = frozenset(
    {
        *("na", "n a", "nan", "nat", "null", "nil", "none", "undefined", "inf", "true", "false", "xx", "xxx", "xxxx"),
        *("unknown", "unk", "not known", "missing", "blank", "empty", "not available", "unavailable", "not applicable"),
        *("not given", "not provided", "not recorded", "not specified", "unspecified", "unassigned", "unidentified"),
        *("no", "no id", "noid", "no data", "no name", "noname", "unnamed", "pending", "tbd", "tba", "tbc", "n k"),
        *("anon", "anonymous", "anonymised", "anonymized", "deidentified", "de identified", "redacted", "removed"),
        *("unknown patient", "patient", "baby", "infant", "newborn", "john doe", "jane doe", "baby doe", "n n"),
        *("same", "ditto", "same as above", "同上"),
        *("无", "無", "暂无", "暫無", "没有", "沒有", "空", "空白", "空值"),
        *("未知", "不详", "不詳", "不明", "缺失", "缺"),
        *("匿名", "无名", "無名", "无名氏", "無名氏", "未填", "未填写", "未提供", "待定", "待补", "无编号", "不适用"),
        *("なし", "無し", "該当なし", "없음", "미상", "익명", "알 수 없음"),
        *("unbekannt", "anonym", "keine", "keine angabe", "k a", "n v", "leer", "fehlt", "onbekend", "anoniem", "geen"),
        *("inconnu", "inconnue", "anonyme", "aucun", "aucune", "néant", "non renseigné", "non disponible", "n c"),
        *("desconocido", "desconocida", "anónimo", "anónima", "ninguno", "ninguna", "sin dato", "sin datos", "nulo"),
        *("no aplica", "no disponible", "n d", "s d", "s n", "desconhecido", "desconhecida", "anônimo", "nenhum"),
        *("não informado", "ignorado", "sconosciuto", "sconosciuta", "anonimo", "nessuno", "brak", "nieznany"),
        *("нет", "нет данных", "н д", "неизвестно", "неизвестный", "аноним", "bilinmiyor", "yok", "anonim"),
        *("tidak ada", "tidak diketahui", "không", "không có", "không rõ", "ไม่มี", "ไม่ทราบ", "अज्ञात"),
        *("مجهول", "غير معروف", "لا يوجد"),
    }
)
# With no digit beside them, these say "none" in any phrase.
NONE_WORDS = re.compile(
    r"\b(?:unknown|anonymous|missing|null|none|not|no (?:id|mrn|number|record|match))\b|未知|不详|匿名"
)
NO_NUMBER = re.compile(r"\\N|-\d+(?:[.,]0+)?")  # a database's NULL, and -1 or -999
ZERO = re.compile(r"0+(?:[.,]0+)?")
PUNCTUATION = re.compile(r"[\s!-/:-@\[-`{-~。、【】「」¿¡]+")

# As spreadsheets abbreviate them. None writes capitals, so MAR-01 was typed, and may be a site's code.
MONTH = (
    r"(?-i:(?![A-Z]{3}))(?:jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec|mrz|mär|mai|okt|dez|janv|févr|mars|avr|"
    r"juin|juil|août|déc|ene|abr|ago|dic|fev|set|out|gen|mag|giu|lug|ott|mrt|mei|"
    r"янв|фев|мар|апр|май|июн|июл|авг|сен|окт|ноя|дек)\.?"
)
DAY, YEAR, TIME = r"(?:0?\d|[12]\d|3[01])", r"(?:19|20)\d\d", r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: [AP]M)?"
DATES = (
    rf"{DAY}\.?[-/. ]{MONTH}(?:[-/ ]\d\d(?:\d\d)?)?",
    rf"{MONTH}[-/. ]\d\d(?:\d\d)?",
    rf"{YEAR}[-/.](?:0?[1-9]|1[0-2])[-/.]{DAY}",
    rf"{DAY}[-/.]{DAY}[-/.]{YEAR}",
    rf"{DAY}/{DAY}/\d\d",
    r"(?:\d+[年년] ?)?\d\d?[月월](?: ?\d\d?[日일])?",
)
DAMAGE = {
    "a number that a spreadsheet has shortened to scientific notation": r"-?\d[.,]\d+E[-+]?\d+|\d+E\+\d+|\dE-\d\d",
    "a date or time, which a spreadsheet makes of an id such as 3-12": rf"(?:{'|'.join(DATES)})(?:[ T]{TIME})?|{TIME}",
    "a spreadsheet's error value": r"#\D+|#.*[!?]|Err:\d{3}",
    "text that lost its letters when it was saved": r".*\ufffd.*|(?=.*\w).*\?\?.*",
}
DAMAGED = re.compile("|".join(f"({pattern})" for pattern in DAMAGE.values()), re.IGNORECASE)
LONG_NUMBER = re.compile(rf"([1-9]\d{{{SPREADSHEET_DIGITS},}})(?:[.,]0+)?")
THOUSANDS = re.compile(r"[,.'\s](?=\d{3})")


def id_fault(patient: str) -> str:
    """Why this id may stand for several patients, and what to do. Empty for a sound id.

    >>> sonoedge.id_fault("unknown")
    "the patient id 'unknown' is a placeholder, ..."
    >>> sonoedge.id_fault("007")
    ''
    """
    if found := DAMAGED.fullmatch(patient):
        return f"the patient id {patient!r} is {list(DAMAGE)[(found.lastindex or 1) - 1]}. {RESTORE}"
    words = PUNCTUATION.sub(" ", normalise_name(patient)).strip()
    says_none = NO_NUMBER.fullmatch(patient) or (NONE_WORDS.search(words) and not any(map(str.isdigit, words)))
    if says_none or words in PLACEHOLDERS or not any(map(str.isalnum, words)):
        return f"the patient id {patient!r} is a placeholder, which patients could share. Give each their own id."
    return ""


def check_zero(ids: Sequence[tuple[str, str]]) -> None:
    """A lookup of a blank cell gives 0. It passes on one row, or at the head of a table that counts from 0."""
    rows = [row for row, (_, patient) in enumerate(ids) if ZERO.fullmatch(patient)]
    counts_up = rows == list(range(len(rows))) and any(patient.lstrip("0") == "1" for _, patient in ids)
    if len(rows) > 1 and not counts_up:
        where, patient = ids[rows[1]]
        raise CasesError(
            f"{where}: the patient id {patient!r} is on several rows, and may stand for none. Give each patient their "
            "own id. If it is right, put a letter before it."
        )


def check_not_rounded(ids: Iterable[tuple[str, str]]) -> None:
    """`ids` are (row name, id). A real id may end in zeros too, so it refuses only if half of the long ids do."""
    long: dict[str, str] = {}
    for where, patient in ids:
        if len(patient) > SPREADSHEET_DIGITS and (found := LONG_NUMBER.fullmatch(THOUSANDS.sub("", patient))):
            long.setdefault(found[1], where)
    rounded = [digits for digits in long if not digits[SPREADSHEET_DIGITS:].strip("0")]
    if rounded and 2 * len(rounded) >= len(long):
        raise CasesError(
            f"{long[rounded[0]]}: the patient id {rounded[0]!r} ends in zeros, as when a spreadsheet has rounded it to "
            f"{SPREADSHEET_DIGITS} digits. {RESTORE} If it is right, put a letter before it."
        )
