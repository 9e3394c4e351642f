"""A recipe: one TOML file that says what to train or export, and on which data.

A setting that goes into the bundle is checked by the manifest's own dataclass, which each section builds as it is read.
"""

from sonoedge_export.recipe.data import DataSection
from sonoedge_export.recipe.document import CardSection, GateSection, Recipe
from sonoedge_export.recipe.inputs import PREPROCESSING, ClinicalSection, LocatorSection, MixedView, ViewSection
from sonoedge_export.recipe.networks import Architecture, MemberSection, Network, NetworkIO
from sonoedge_export.recipe.training import Compact, Focal, Schedule, Training

__all__ = [
    "PREPROCESSING",
    "Architecture",
    "CardSection",
    "ClinicalSection",
    "Compact",
    "DataSection",
    "Focal",
    "GateSection",
    "LocatorSection",
    "MemberSection",
    "MixedView",
    "Network",
    "NetworkIO",
    "Recipe",
    "Schedule",
    "Training",
    "ViewSection",
]
