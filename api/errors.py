"""The two failures that users see as a message. Every layer may import this module."""

import difflib
from collections.abc import Iterable, Sequence
from typing import Any


class InputError(ValueError):
    """The input is at fault. The message names the place, the cause and the remedy.

    Examples
    --------
    >>> import deadzone
    >>> try:
    ...     deadzone.check("absent.toml")
    ... except deadzone.InputError as error:
    ...     print(error)
    Cannot read absent.toml: No such file or directory. Check the path.
    """


class RunError(RuntimeError):
    """The work could not be finished, as when a model fails or the disk is full. What was finished is kept.

    Examples
    --------
    >>> import deadzone
    >>> issubclass(deadzone.RunError, RuntimeError)
    True
    """


def first_few(things: Sequence[Any]) -> str:
    return ", ".join(map(str, things[:5])) + (f" and {len(things) - 5:,} more" if len(things) > 5 else "")


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to a misspelt one, or else lists them."""
    names = {str(option).casefold(): str(option) for option in known}
    if nearest := difflib.get_close_matches(name.casefold(), names, n=1):
        return f"Did you mean '{names[nearest[0]]}'?"
    listed = list(names.values())
    return f"Choose from: {', '.join(listed[:25])}{', ...' if len(listed) > 25 else '.'}"
