"""Saving the pieces of an RBM that have settings and no weights."""

import dataclasses
from typing import Any, Self


@dataclasses.dataclass(frozen=True)
class Configurable:
    """A frozen dataclass whose fields are its Keras config."""

    def get_config(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)
