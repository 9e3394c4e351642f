"""An answer in the clinician's words, for the result screen, the history and the referral."""

from dataclasses import dataclass
from typing import Literal

from sonoedge.manifest import Manifest
from sonoedge.render.wording import percent
from sonoedge_app.exam import Answer, Exam
from sonoedge_app.language import _, capital, name_of, reason, translation_note, words_of
from sonoedge_app.store import reading
from sonoedge_app.typeset import sentences

Tone = Literal["urgent", "doubt", "clear", "neutral"]


@dataclass(frozen=True)
class Gauge:
    name: str
    share: float
    figure: str


@dataclass(frozen=True)
class Verdict:
    tone: Tone
    kind: str  # of result, so that the tone is also said in words
    headline: str
    steps: list[str]  # what to do next, most pressing first
    reasons: list[str]
    cautions: list[str]  # what the answer did not rest on, and what it replaced
    gauges: list[Gauge]


def verdict_of(exam: Exam, manifest: Manifest) -> Verdict:
    answer = exam.answer
    assert answer is not None
    tone, kind, headline, advice = _ending(answer, manifest)
    reasons = [reason(code) for code in answer.reasons]
    # Adding images must not make a positive, or an organ that was not found, vanish from the record.
    earlier = dict.fromkeys(_ending(each, manifest)[2] for each in exam.earlier)
    changed = [_("An earlier result of this exam: {result}").format(result=was) for was in earlier if was != headline]
    cautions = changed + _cautions(exam, answer, manifest)
    with reading("An exam"):  # damage may have left an answer that does not fit its model
        gauges = _gauges(answer, manifest)
    return Verdict(tone, kind, headline, sentences(advice), reasons, cautions, gauges)


def values_of(exam: Exam, manifest: Manifest) -> list[tuple[str, str]]:
    """Each clinical value that was given, by name and with its unit."""
    text = words_of(manifest)
    return [
        (capital(name_of(name, text)), name_of(typed, text) if wanted.choices else f"{typed} {wanted.unit}".strip())
        for name, wanted in manifest.clinical.items()
        if (typed := exam.values.get(name, "").strip())
    ]


def small_print(exam: Exam, manifest: Manifest) -> list[str]:
    model = _("Model: {name}, version {version}").format(name=manifest.name, version=manifest.version)
    return [*translation_note(), model, f"SHA-256 {exam.model}"]


def _ending(answer: Answer, manifest: Manifest) -> tuple[Tone, str, str, str]:
    """Its tone, kind, headline and advice."""
    text = words_of(manifest)
    if answer.ending == "not_found":
        headline = _("The {organ} was not found").format(organ=name_of(answer.view, text))
        return "urgent", _("Needs referral"), headline, text.not_found
    if answer.ending == "keeps_failing":
        return "doubt", _("No usable image"), _("Get an expert's review"), text.keeps_failing
    if answer.label is None:
        return "doubt", _("Uncertain"), _("Get an expert's review"), text.uncertain
    headline = capital(text.findings.get(answer.label) or name_of(answer.label, text))
    advice = text.advice.get(answer.label, "")
    if answer.label == manifest.positive:
        return "urgent", _("Positive screen"), headline, advice
    if manifest.positive and len(manifest.classes) == 2:  # with more classes, another finding may be as grave
        return "clear", _("Negative screen"), headline, advice
    return "neutral", _("Finding"), headline, advice


def _cautions(exam: Exam, answer: Answer, manifest: Manifest) -> list[str]:
    cautions = [_("This is the sample: a simulated photo of a generated scan, not a patient.")] * exam.sample
    if answer.missing:
        names = _(", ").join(name_of(name, words_of(manifest)) for name in answer.missing)
        cautions.append(
            _("From the images alone. No clinical value was used, as these are missing: {names}.").format(names=names)
        )
    return cautions + [_("An image was left out. {reason}").format(reason=reason(code)) for code in answer.left_out]


def _gauges(answer: Answer, manifest: Manifest) -> list[Gauge]:
    if answer.probabilities is None or answer.uncertainty is None:
        return []
    shares, text = answer.probabilities, words_of(manifest)
    # The chance of the disease, even when it is small: a large figure for health would read as a negative.
    likeliest = [] if manifest.positive and len(shares) == 2 else sorted(shares, key=shares.__getitem__, reverse=True)
    shown = dict.fromkeys(name for name in (manifest.positive, *likeliest[:3]) if name)
    gauges = [
        Gauge(_("Probability: {finding}").format(finding=name_of(name, text)), shares[name], percent(shares[name]))
        for name in shown
    ]
    return [*gauges, Gauge(_("Uncertainty, from 0 to 1"), answer.uncertainty, f"{answer.uncertainty:.2f}")]
