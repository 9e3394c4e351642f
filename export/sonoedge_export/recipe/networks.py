"""The sections that name a network: [network] and [[members]]."""

from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    Field,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from sonoedge import manifest
from sonoedge_export.recipe.section import Names, RecipePath, Section

Side = Annotated[int, Field(gt=0, le=manifest.MAX_VIEW_SIDE)]


class NetworkIO(NamedTuple):
    """What a network must take and give."""

    channels: list[int]  # of each view
    outputs: int
    clinical: int = 0  # how many values
    optional: bool = False  # they are followed by 1 if they are known, or else are all 0


class Architecture(Section):
    timm: str | None = None
    torchvision: str | None = Field(default=None, repr=False)
    design: Literal["capsule", "htnet", "multimodal"] | None = None
    factory: RecipePath | None = None  # file.py:function
    options: dict[str, Any] = {}
    blocks: Annotated[list[PositiveInt], Field(min_length=1, max_length=4)] | None = None
    enlarge: tuple[Side, Side] | None = None
    features: Names = []
    output: int | str | None = Field(default=None, repr=False)
    pretrained: bool = True

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if len(self._sources()) != 1:
            raise ValueError(
                'give either timm = "resnet18", torchvision = "resnet18" or factory = "nets.py:build" '
                "(a capsule design has none, and one of the [[members]] may give a file)"
            )
        if self.design not in (None, "capsule") and not self.timm:
            raise ValueError("a design is built in, and cannot go with factory or torchvision")
        if self.blocks and not self.timm:
            raise ValueError("blocks shortens a timm ResNet, and cannot go with factory or capsules")
        return self

    def _sources(self) -> list[str]:
        names = self.timm, self.torchvision, self.factory and self.factory.name, self.design == "capsule" and "capsule"
        return [str(name) for name in names if name]

    @property
    def title(self) -> str:
        return f"{self.design} on {self.timm}" if self.design and self.timm else self._sources()[0]


class Network(Architecture):
    checkpoints: list[RecipePath] = []
    rename: dict[str, str] = {}
    entry: str | None = None
    image_only: bool = False


class MemberSection(Architecture):
    """One of several unlike networks. Its preprocessing is checked once it is joined with the view's."""

    file: RecipePath | None = None
    checkpoint: RecipePath | None = None
    rename: dict[str, str] = {}
    entry: str | None = None
    weight: PositiveFloat = 1.0
    transform: RecipePath | None = None  # file.py:name
    size: tuple[int, int] | None = None
    resize: str | None = None
    short_side: int | None = None
    interpolation: str | None = None
    mean: float | list[float] | None = None
    std: float | list[float] | None = None
    bgr: bool | None = None
    grey: bool | None = None

    @model_validator(mode="after")
    def _no_enlarging(self) -> Self:
        if self.enlarge:
            raise ValueError("a member has its own size, and takes no enlarge")
        return self

    def _sources(self) -> list[str]:
        return [*super()._sources(), *([self.file.name] if self.file else [])]
