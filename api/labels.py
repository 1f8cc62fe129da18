"""How two classes are usually spelt, in a file or in an array. Every layer may import this module."""

import re
from collections.abc import Collection
from typing import Any

NEGATIVES_OF = {"1": {"0", "-1"}, "true": {"false"}, "yes": {"no"}, "y": {"n"}, "t": {"f"}}


def class_name(label: Any) -> str:
    """One spelling for TRUE and true, and for 1 and 1.0."""
    return re.sub(r"^\+?(-?\d+)(?:[.,]0+)?$", r"\1", str(label).strip().casefold())


def usual_positive(names: Collection[str]) -> str | None:
    return next((name for name in names if NEGATIVES_OF.get(name, set()).intersection(names)), None)
