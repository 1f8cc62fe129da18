"""The scripts that a user would write without deadzone. Each imports only what it uses.

A script's first argument is a new folder for its outputs. One that would take minutes does a part of its work,
and returns the seconds that the rest would have taken.
"""

import time


def in_part(function, part, whole):
    """The seconds saved by calling `function(part)` where the job is `whole` units."""
    function(part)  # a first call may be slow, which the rest would not be
    began = time.perf_counter()
    function(part)
    return (time.perf_counter() - began) * (whole / part - 2)
