"""A bundle's words."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Text:
    """The model's own words for the clinician.

    >>> sorted(model.manifest.text.advice)
    ['ba', 'non_ba']
    """

    title: str = ""
    use: str = ""  # whom and which scans it is for
    findings: dict[str, str] = field(default_factory=dict)  # by class
    advice: dict[str, str] = field(default_factory=dict)  # by class, when confident
    uncertain: str = "This is not a negative result. Get an expert's review."
    unusable: str = "No image could be judged. Take another, or get an expert's review."
    not_found: str = "An organ that cannot be found is not a negative result. Get an expert's review."
    keeps_failing: str = "Several images could not be judged. Do not keep trying: get an expert's review."
    names: dict[str, str] = field(default_factory=dict)  # of views, clinical values, questions and their choices
    guide: dict[str, str] = field(default_factory=dict)  # how to scan, by the name of the drawing that goes with it
    # The protocol's words.
    hints: dict[str, str] = field(default_factory=dict)  # by question
    actions: dict[str, str] = field(default_factory=dict)  # by rule. "{when}" stands for "today" or "within 3 days"
    explanations: dict[str, str] = field(default_factory=dict)  # by rule or note
    parents: dict[str, str] = field(default_factory=dict)  # by rule, for the patient's family
    deadline: str = ""  # what `best_before_day` means
    source: str = ""  # where the protocol comes from, and who has reviewed it
