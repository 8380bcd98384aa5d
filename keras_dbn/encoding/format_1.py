"""Opening a format 1 table encoder, so that it reads values as it was trained to."""

import dataclasses
import unicodedata
from typing import Any

from keras_dbn.columns import Column
from keras_dbn.columns.cells import PADDING
from keras_dbn.encoding.categories import Categories


def migrated(fields: dict[str, Any], zone: str) -> dict[str, Any]:
    """Returns today's fields. Format 1 read a file's zoned times as "utc", a frame's as "local"."""
    name_of = {column["key"]: str(column["name"]) for column in fields["columns"]}
    reading = {"full_percent": 1, "first_year": 1969, "zone": zone}
    categories = {}
    for key, old in fields["categories"].items():
        spellings = [unicodedata.normalize("NFC", text).strip(PADDING) for text in old["spellings"]]
        found = Categories.spelled(old["values"], spellings, loosely=False)
        categories[name_of[key]] = dataclasses.asdict(found)
    return fields | {
        "columns": {
            str(column["name"]): dataclasses.asdict(Column(column["kind"])) | reading
            for column in fields["columns"]
        },
        "calendars": {name_of[key]: calendar for key, calendar in fields["calendars"].items()},
        "categories": categories,
        "bounds": {},
        "effects": {},
        "time_parts": {},
    }
