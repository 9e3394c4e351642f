"""The numbers by which a model decides, and what they were fitted for."""

from dataclasses import dataclass
from typing import Annotated

from sonoedge.manifest.limits import Limited, Limits, Probability, Share

MIN_TEMPERATURE = 0.001  # far smaller ones overflow


@dataclass(frozen=True)
class Calibration(Limited):
    """The numbers that turn pooled probabilities into a decision."""

    temperature_single: Annotated[float, Limits(least=MIN_TEMPERATURE)]  # it serves any number of images
    offsets: list[float]
    max_uncertainty: Share
    clear_below: Share  # a confident negative needs the positive class's probability under this
    inherited: "Calibration | None" = None  # a confident negative must be one by these numbers too
    clear_photos_below: Share = 1.0  # a further limit like `clear_below`, if any image is a photo of a screen
    box_moves: bool = False  # whether a confident negative must survive small moves of the box

    def limit(self, from_photo: bool) -> float:
        return min(self.clear_below, self.clear_photos_below) if from_photo else self.clear_below


@dataclass(frozen=True)
class Vote(Limited):
    """The share of a patient's images, or of a clip's chosen frames, that makes their vote positive."""

    stills: Annotated[float | None, Limits(above=0, most=1)] = None
    clips: Annotated[float | None, Limits(above=0, most=1)] = None


@dataclass(frozen=True)
class Targets(Limited):
    """What the thresholds were fitted for. A new site's are fitted for the same."""

    sensitivity: Probability = 0.97
    accuracy: Share = 0.95
    max_uncertainty: Share = 0.8
    threshold: Annotated[str, Limits(choices=("accuracy", "youden"))] = "accuracy"
    fit_on_test: bool = False  # the test split helped to set the numbers, so it cannot test them
    # An owner's validated numbers. With either, the temperature and offsets were not fitted.
    temperature: Annotated[float | None, Limits(least=MIN_TEMPERATURE)] = None
    cutoff: Annotated[float | None, Limits(above=0, below=1)] = None  # above this probability, the call is positive
