"""Folders with one subfolder for each class, and perhaps one for each split above those."""

import os
from pathlib import Path

import numpy as np

_TEST_FOLDERS = ("test", "validation", "valid", "val")


def split_folders(folder: Path) -> tuple[Path, Path | None]:
    """Returns the subfolders `train` and `test` (or `validation`), or else the folder alone."""
    inside = {path.name.lower(): path for path in folder.iterdir() if path.is_dir()}
    tests = [inside[split] for split in _TEST_FOLDERS if split in inside and "train" in inside]
    return (inside["train"], tests[0]) if tests else (folder, None)


def visible_files(folder: Path) -> list[str]:
    """Returns the relative paths of the files that are not hidden, folder by folder."""
    files = []
    for root, _, names in sorted(os.walk(folder, followlinks=True)):
        for name in sorted(names):
            parts = (*Path(root).relative_to(folder).parts, name)
            if not any(part.startswith(".") or part == "__MACOSX" for part in parts):
                files.append("/".join(parts))
    return files


def folder_labels(files: list[str]) -> np.ndarray | None:
    """Returns each file's top folder, with None for a file that has none; or None if none has."""
    labels = [file.split("/")[0] if "/" in file else None for file in files]
    return np.array(labels, object) if any(labels) else None
