"""The note in a run folder that says how far its run is."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

STATUS = "status.json"


def write_status(folder: Path, status: dict[str, Any]) -> None:
    """Replace it in one step. It is rewritten every second, so it is not worth a sync."""
    draft = folder / f".{STATUS}.new"
    draft.write_text(json.dumps(status), "utf-8")
    with suppress(PermissionError):  # on Windows, while `deadzone status` reads it
        draft.replace(folder / STATUS)


def read_status(folder: Path) -> dict[str, Any] | None:
    try:
        return dict(json.loads((folder / STATUS).read_bytes()))
    except (FileNotFoundError, PermissionError, ValueError):
        return None


def clear_status(folder: Path) -> None:
    (folder / STATUS).unlink(missing_ok=True)
