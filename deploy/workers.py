"""A Dask cluster as the executor sees it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from distributed import Client


@dataclass
class Workers:
    """A client, and what is known about the workers behind it."""

    client: Client
    on_this_machine: bool = False

    def threads(self) -> dict[str, int]:
        """The threads of each live worker. Raises `RunError` when none can be expected any more."""
        return self.client.nthreads()

    def expect(self, tasks: int, seconds: float | None) -> None:
        """Hear how much work is left: how many tasks could run at once, and their time on one worker."""
