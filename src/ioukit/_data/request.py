"""What the user has said about how to read one input."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ioukit._data.problems import Finding

SIDED = ("names", "fmt", "file_format", "normalized")
"""These also have a `gt_` and a `det_` form."""
SHARED = ("images", "image_sizes", "score_column", "class_map")


@dataclass
class Request:
    """An option applies only where the file leaves the matter open."""

    side: str
    """`gt` or `det`."""
    names: Any = None
    fmt: str | None = None
    file_format: str | None = None
    normalized: bool | None = None
    images: Any = None
    image_sizes: Any = None
    score_column: int | None = None
    for_both: frozenset[str] = frozenset()
    """The options that were not given for this side in particular."""
    meanwhile: Callable[[], object] = lambda: None
    """Other work, for a reader to call while it waits for helper processes."""
    findings: list[Finding] = field(default_factory=list)

    @property
    def scored(self) -> bool:
        return self.side == "det"

    @property
    def own_fmt(self) -> str | None:
        """The box format, if it was given for this side in particular."""
        return None if "fmt" in self.for_both else self.fmt

    def flag(self, option: str) -> str:
        return (
            f"--{self.side}-{option.replace('_', '-')}"
            if option in SIDED
            else f"--{option.replace('_', '-')}"
        )

    def note(self, code: str, message: str) -> None:
        self.findings.append(Finding(code, message))


def request_for(side: str, options: Mapping[str, Any]) -> Request:
    """One side's share of the options that `evaluate` takes."""
    known = [*SHARED, *SIDED, *(f"{prefix}_{name}" for prefix in ("gt", "det") for name in SIDED)]
    for name in options.keys() - known:
        raise TypeError(
            f"there is no option {name!r}. The options for reading are {', '.join(known)}"
        )
    own = {name: value for name in SIDED if (value := options.get(f"{side}_{name}")) is not None}
    general = {
        name: value
        for name in SIDED
        if name not in own and (value := options.get(name)) is not None
    }
    shared = ("score_column",) if side == "det" else ("images", "image_sizes")
    given: dict[str, Any] = {**own, **general, **{name: options.get(name) for name in shared}}
    return Request(side, **given, for_both=frozenset(general))
