"""What every derived layer has, and what it may ask about the stack that it joins."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field

from deadzone.errors import InputError, suggestion
from deadzone.storage.exports import file_stem
from deadzone.storage.keys import GIS_LIBRARIES, content_key, versions
from deadzone.tasks.evidence.grid import Grid
from deadzone.workflows.evidence.windows import Compute, Recipe
from deadzone.workflows.study.sections import Length, Section
from deadzone.workflows.study.vectors import Selection

METHOD = 3, versions(*GIS_LIBRARIES)  # raised when any layer's values change, so that no stale chunk is used
Radius = Annotated[Length, Field(gt=0)]
Number = Annotated[float, Field(allow_inf_nan=False)]


@dataclass(frozen=True)
class Context:
    grid: Grid
    earlier: Mapping[str, Recipe]
    selections: Mapping[str, Selection]  # the vector file of each derived layer that has one
    preview: bool  # the grid is a coarser stand-in for the study's

    def layer(self, name: str) -> Recipe:
        if name not in self.earlier:
            raise InputError(f"no layer above it is named '{name}'. {suggestion(name, self.earlier)}")
        return self.earlier[name]

    def continuous(self, name: str) -> Recipe:
        if self.layer(name).legend is not None:
            raise InputError(f"'{name}' holds categories, which have no order. Use a layer of measurements.")
        return self.earlier[name]


def _fits_a_folder(name: str) -> str:
    if file_stem(name) != name:
        raise ValueError("this name is too long for a folder of the stack. Shorten it")
    return name


class Operation(Section):
    name: Annotated[str, Field(pattern=r"^\w[\w.+-]*$", max_length=100), AfterValidator(_fits_a_folder)]
    op: str

    def layers_made(self) -> list[Any]:
        """One block may stand for several layers."""
        return [self]

    def _one_of_several(self, suffix: str, **settings: Any) -> Any:
        name = file_stem("_".join([self.name, *re.findall(r"[\w.+-]+", suffix)]))
        return self.model_copy(update={"name": name, **settings})

    def recipe(self, context: Context) -> Recipe:
        raise NotImplementedError

    def _recipe(
        self, context: Context, compute: Compute, inputs: Sequence[Recipe] = (), data: Any = None, **options: Any
    ) -> Recipe:
        """`data` is what `compute` holds from a file. A file's path is no part of the key."""
        settings = self.model_dump(exclude={"name", "path"})
        key = content_key(METHOD, context.grid.identity, settings, [layer.key for layer in inputs], data)
        options = {"dtype": np.result_type(np.float32, *(layer.dtype for layer in inputs)), **options}
        return Recipe(self.name, key, compute, inputs=tuple(layer.name for layer in inputs), **options)
