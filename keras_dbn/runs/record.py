"""`run.json`: which run a folder holds, and what was chosen for it."""

import dataclasses
import json
from pathlib import Path
from typing import Any, Self

from keras_dbn.encoding import Encoder, encoder_from_config
from keras_dbn.errors import InputError
from keras_dbn.files import written_whole
from keras_dbn.formats import FORMAT, require_format
from keras_dbn_settings import Settings

RECORD_FILE = "run.json"


@dataclasses.dataclass(frozen=True)
class Identity:
    """What makes a run that run: its flags, as they would be typed, and its data's fingerprint."""

    flags: dict[str, str]
    data: str

    @property
    def flagfile(self) -> str:
        return "".join(f"--{name}={value}\n" for name, value in self.flags.items())


@dataclasses.dataclass(frozen=True)
class Choices:
    """What the defaults came to when a run began. It keeps them, whatever they are by now.

    Attributes:
        encoder: None for a recommender.
        notes: The sentences that told the user of these choices.
    """

    settings: Settings
    encoder: Encoder | None
    notes: list[str]

    def get_config(self) -> dict[str, Any]:
        return {
            "settings": dataclasses.asdict(self.settings),
            "encoder": self.encoder.get_config() if self.encoder else None,
            "notes": self.notes,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        encoder = encoder_from_config(config["encoder"]) if config["encoder"] else None
        return cls(Settings(**config["settings"]), encoder, list(config["notes"]))


@dataclasses.dataclass(frozen=True)
class Record:
    """The file's contents. Format 1 has no choices."""

    identity: Identity
    choices: Choices | None
    format: int = FORMAT

    @property
    def is_of_earlier_format(self) -> bool:
        return self.format < FORMAT

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """Returns None if no run has begun in the folder."""
        path = folder / RECORD_FILE
        if not path.exists():
            return None
        try:
            stored = json.loads(path.read_bytes())
            number = require_format(stored["format"], path)
            choices = Choices.from_config(stored) if number > 1 else None
            return cls(Identity(dict(stored["flags"]), stored["data"]), choices, number)
        except InputError:
            raise
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} is damaged. Choose another `run_dir`.") from error

    def write(self, folder: Path) -> None:
        stored = {"format": self.format, **dataclasses.asdict(self.identity)}
        if self.choices:
            stored |= self.choices.get_config()
        write_json(folder / RECORD_FILE, stored)


def write_json(path: Path, content: Any) -> None:
    with written_whole(path) as scratch:
        scratch.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")
