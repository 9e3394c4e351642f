"""The values that a manifest's field may have. Each limit is stated once, and both checks and the schema read it."""

from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, get_origin, get_type_hints


@dataclass(frozen=True)
class Limits:
    """Bounds on a number, or on how many items a list or a dictionary has. Or else the allowed `choices`."""

    least: float | None = None
    above: float | None = None
    most: float | None = None
    below: float | None = None
    choices: tuple[Any, ...] = ()

    def check(self, name: str, value: Any) -> None:
        if self.choices:
            require(value in self.choices, f"{name} is {value!r:.40}; give {' or '.join(map(repr, self.choices))}")
            return
        is_count = isinstance(value, list | dict)
        number = len(value) if is_count else value
        if not (
            (self.least is None or number >= self.least)
            and (self.above is None or number > self.above)
            and (self.most is None or number <= self.most)
            and (self.below is None or number < self.below)
        ):
            bounds = {"at least": self.least, "above": self.above, "at most": self.most, "below": self.below}
            wanted = " and ".join(f"{words} {bound:g}" for words, bound in bounds.items() if bound is not None)
            raise ValueError(f"{'the number of ' * is_count}{name} is {number!r:.40}; it must be {wanted}")


Share = Annotated[float, Limits(least=0, most=1)]
Probability = Annotated[float, Limits(above=0, below=1)]


class Limited:
    """A dataclass that refuses a field outside the `Limits` in its annotation, with a ValueError that names both."""

    def __post_init__(self) -> None:
        kind: type = type(self)
        for name, limits in limits_of(kind).items():
            if (value := getattr(self, name)) is not None:
                limits.check(name, value)


@cache
def limits_of(kind: type) -> dict[str, Limits]:
    hints = get_type_hints(kind, include_extras=True)
    return {name: hint.__metadata__[0] for name, hint in hints.items() if get_origin(hint) is Annotated}


def require(holds: bool, problem: str) -> None:
    """For a rule that spans several fields."""
    if not holds:
        raise ValueError(problem)
