"""The error for a checkpoint from which training cannot go on."""

from pathlib import Path

from keras_dbn.errors import InputError


class AnotherRun(InputError):
    """The checkpoint at `path` has other data or settings, which `difference` names."""

    def __init__(self, path: Path, difference: str) -> None:
        super().__init__(path, difference)
        self.path, self.difference = path, difference

    def __str__(self) -> str:
        return (
            f"{self.path} belongs to another run: {self.difference}. Go back to what it had, or "
            "use another checkpoint folder."
        )
