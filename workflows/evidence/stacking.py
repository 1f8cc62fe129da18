"""From [evidence] to `stack.zarr`: everything is read and checked first, then built layer by layer."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from deadzone.errors import InputError
from deadzone.storage.keys import content_key, file_key
from deadzone.storage.rasters.formats import is_raster, read_rasters
from deadzone.storage.rasters.raster import Raster
from deadzone.storage.rasters.store import MASK, Layer, write_store
from deadzone.storage.runs import RunFolder
from deadzone.tasks.evidence.alignment import align
from deadzone.tasks.evidence.areas import Areas
from deadzone.tasks.evidence.grid import Grid, Window, check_datum, reproject
from deadzone.tasks.evidence.interpolation import InverseDistance
from deadzone.tasks.evidence.masks import valid_ground
from deadzone.workflows.evidence.coverage import Places, measure_gaps
from deadzone.workflows.evidence.gridding import choose_grid
from deadzone.workflows.evidence.operation import METHOD, Context
from deadzone.workflows.evidence.settings import Evidence, Mosaic
from deadzone.workflows.evidence.sources import (
    check_names,
    declared,
    matching_files,
    mosaic_of,
    named_rasters,
    picture_remark,
    refuse_tiles,
)
from deadzone.workflows.evidence.stack import STACK, Stack
from deadzone.workflows.evidence.vector_ops import Idw, VectorOperation
from deadzone.workflows.evidence.windows import STRIP, Recipe, aligned, fill, forget_others, grid_of
from deadzone.workflows.study.vectors import Selection, Source, SourceKeys
from deadzone.workflows.wording import disk_size

if TYPE_CHECKING:
    from deadzone.workflows.engine.executor import Executor

LAYERS = "cache/layers"
RESERVED = ("x", "y", "label", "group", "spatial_ref", MASK)
MAP_BYTES_PER_CELL = 14  # the cached scores, and two bands with their overviews
MAP_DRAFT_BYTES_PER_CELL = 11


@dataclass(frozen=True)
class StackPlan:
    study: Path  # for messages
    evidence: Evidence
    rasters: list[Raster]
    selections: dict[str, Selection]
    boundary: Selection | Raster | None
    grid: Grid
    recipes: dict[str, Recipe]  # in an order that can be built, the mask last

    @classmethod
    def of(
        cls, evidence: Evidence, study: Path, rasters: Sequence[Raster] | None = None, sites: Places | None = None
    ) -> StackPlan:
        """Read and check the files that `evidence` names, relative to the study; or take these `rasters`."""
        if rasters is None:
            rasters = named_rasters(matching_files(evidence.layers, study.parent))
            _check_declarations(evidence, rasters, study)
        _check_unique([*((r.name, r.path) for r in rasters), *((op.name, study) for op in evidence.derived)])
        rasters = [declared(raster, evidence) for raster in rasters]
        for raster in rasters:
            raster.probe()
        refuse_tiles([raster for raster in rasters if raster.name not in evidence.exclude], study)
        rasters += [
            mosaic_of(op, matching_files(op.path, study.parent), evidence)
            for op in evidence.derived
            if isinstance(op, Mosaic)
        ]
        selections = _selections(evidence)
        if not rasters and not selections:
            raise InputError(f"{study}: [evidence] names no file. Give layers, or derived layers from vectors.")
        settings = evidence.grid
        boundary = _read_boundary(settings.boundary, evidence) if settings.boundary else None
        like = declared(read_rasters(settings.like)[0], evidence) if settings.like else None
        grid = choose_grid(evidence, rasters, like, boundary, selections.values(), sites)
        return cls(study, evidence, rasters, selections, boundary, grid, {}).on(grid)

    def on(self, grid: Grid) -> StackPlan:
        """The same layers on another grid."""
        digest = cache(file_key)
        recipes = {raster.name: _raster_recipe(raster, digest, grid) for raster in self.rasters}
        for operation in (operation for operation in self.evidence.derived if not isinstance(operation, Mosaic)):
            try:
                recipes[operation.name] = operation.recipe(Context(grid, recipes, self.selections, grid != self.grid))
            except InputError as error:
                raise InputError(f"{self.study}, derived layer '{operation.name}': {error}") from None
        masking = [recipe for name, recipe in recipes.items() if name not in self.evidence.exclude]
        mask = _mask_recipe(masking, self.boundary, digest, grid)
        recipes[MASK] = replace(mask, key=content_key(mask.key, self.evidence.partial))
        return replace(self, grid=grid, recipes=recipes)

    @property
    def names(self) -> list[str]:
        return [name for name in self.recipes if name != MASK]

    @property
    def features(self) -> list[str]:
        """The layers that models may use."""
        return list(self.recipes[MASK].inputs)

    @property
    def interpolated(self) -> dict[str, InverseDistance]:
        """The samples behind each layer that has some."""
        return {name: each.compute for name, each in self.recipes.items() if isinstance(each.compute, InverseDistance)}

    @property
    def logarithms(self) -> list[str]:
        return [each.name for each in self.evidence.derived if isinstance(each, Idw) and each.is_logarithm]

    @property
    def inputs(self) -> list[Path]:
        sources = [*self.rasters, *self.selections.values(), *filter(None, [self.boundary])]
        return [path for each in sources for path in (each.paths if isinstance(each, Raster) else [each.table.path])]

    @property
    def remarks(self) -> list[str]:
        """On pictures, and on rows of vector files that are not used."""
        pictures = [tile.path for raster in self.rasters for tile in raster.tiles or [raster] if tile.is_picture]
        vectors = [op for op in self.evidence.derived if isinstance(op, VectorOperation)]
        remarks = [remark for op in vectors for remark in op.remarks(self.selections[op.name])]
        return list(dict.fromkeys([*map(picture_remark, pictures), *remarks]))

    @property
    def key(self) -> str:
        return content_key([(name, recipe.key) for name, recipe in self.recipes.items()])

    def build(self, folder: RunFolder, executor: Executor, maps: int = 0) -> Stack:
        """Write `stack.zarr`, unless it is there. `maps` is how many will need room on the disk too."""
        if not folder.holds(STACK):
            stack = self.compute(folder.path / LAYERS, executor, maps)
            with folder.publish(STACK) as draft:
                write_store(draft, self.grid.crs, self.grid.transform, stack.layers)
        return Stack.open(folder.path / STACK)

    def compute(self, cache: Path, executor: Executor, maps: int = 0) -> Stack:
        """Make every layer in `cache`, but no store."""
        self._check_disk(cache, maps)
        layers: dict[str, Layer] = {}
        while waiting := [self.recipes[name] for name in self.names if name not in layers]:
            ready = [recipe for recipe in waiting if layers.keys() >= set(recipe.inputs)]
            layers |= fill(ready, layers, self.grid, cache, executor, "Derived layers" if layers else "Layers")
            for recipe in ready:
                if not layers[recipe.name].cells:
                    raise InputError(
                        f"{self.study}: layer '{recipe.name}' has no value anywhere on the grid. "
                        "Check its CRS and its settings, or leave it out."
                    )
        mask = self.recipes[MASK]
        gaps = self._gaps(layers)
        with_gaps = tuple(
            name for name in mask.inputs if layers[name].cells < self.grid.size and name not in gaps["partial"]
        )
        optional = gaps["partial"] if gaps.get("needs_one") else []
        mask = replace(mask, inputs=(*optional, *with_gaps), compute=partial(mask.compute, optional=len(optional)))
        valid = fill([mask], layers, self.grid, cache, executor, "Valid ground")[MASK]
        layers[MASK] = replace(valid, from_data=gaps)
        if not layers[MASK].cells:
            raise InputError(
                f"{self.study}: no cell{(' inside the boundary' if self.boundary else '')} has a value in every one of "
                f"{', '.join(with_gaps or mask.inputs)}, so they do not overlap. Check their CRSs, or leave one out."
            )
        forget_others(cache, {recipe.key for recipe in self.recipes.values()})
        return Stack(self.grid, {name: layers[name] for name in self.recipes})

    def _gaps(self, layers: dict[str, Layer]) -> dict[str, Any]:
        files = {raster.name: raster.path for raster in self.rasters}
        everything = files | {name: selection.table.path for name, selection in self.selections.items()}
        inside = partial(_inside, self.boundary) if self.boundary else None
        return measure_gaps(layers, self.features, everything, files, self.grid, inside, self.evidence.partial)

    def _check_disk(self, cache: Path, maps: int) -> None:
        cache.mkdir(parents=True, exist_ok=True)
        cell_bytes = sum(recipe.dtype.itemsize for recipe in self.recipes.values())
        needed = self.grid.size * (cell_bytes + maps * MAP_BYTES_PER_CELL + bool(maps) * MAP_DRAFT_BYTES_PER_CELL)
        room = shutil.disk_usage(cache).free + sum(file.stat().st_size for file in cache.parent.glob("*/*/*"))
        if needed > room:
            raise InputError(
                f"{self.study}: a grid of {self.grid.shape[0]:,} x {self.grid.shape[1]:,} cells needs up to "
                f"{disk_size(needed)}, and the disk has {disk_size(room)} free. Give [evidence.grid] a coarser "
                "resolution or a boundary, or choose another disk with --out."
            )


def _selections(evidence: Evidence) -> dict[str, Selection]:
    """The layers of one block read their file once."""
    read: dict[Any, Selection] = {}
    selections = {}
    for operation in (each for each in evidence.derived if isinstance(each, VectorOperation)):
        keys = operation.path, operation.wanted, repr([getattr(operation, key) for key in SourceKeys.model_fields])
        if keys not in read:
            read[keys] = operation.read(evidence.default_crs, operation.wanted)
        selections[operation.name] = read[keys]
    return selections


def _read_boundary(source: Source, evidence: Evidence) -> Selection | Raster:
    """Polygons, or a grid whose cells with a value other than 0 are inside."""
    if not is_raster(source.path):
        return source.read(evidence.default_crs)
    mask = read_rasters(source.path)[0]
    own = evidence.model_copy(update={"crs": {mask.name: source.crs}}) if source.crs else evidence
    return declared(mask, own)


def _raster_recipe(raster: Raster, digest: Callable[[Path], str], grid: Grid) -> Recipe:
    for tile in raster.tiles or [raster]:
        try:
            check_datum(str(tile.crs), grid)
        except InputError as error:
            raise InputError(f"{tile.path}: {error}") from None
    # Where the grid's corners lie in the file changes with the datum grids that PROJ has.
    corners = reproject(np.reshape(grid.bounds, (2, 2)), grid.crs, str(raster.crs))
    key = content_key(METHOD, grid.identity, corners, raster.key(digest))
    compute = partial(aligned, raster)
    return Recipe(
        raster.name, key, compute, raster.dtype, window=STRIP, legend=raster.legend, files=tuple(raster.paths)
    )


def _mask_recipe(
    layers: Sequence[Recipe], boundary: Selection | Raster | None, digest: Callable[[Path], str], grid: Grid
) -> Recipe:
    cover: Any = None
    about: Any = None
    files: tuple[Path, ...] = ()
    if isinstance(boundary, Raster):
        cover, about, files = (
            partial(_unmasked, boundary, grid),
            _raster_recipe(boundary, digest, grid).key,
            (boundary.path,),
        )
    elif boundary:
        if not len((areas := Areas.of(boundary.on(grid), grid)).values):
            raise InputError(f"{boundary.table.path} holds no polygon. Give the boundary as an area.")
        cover, about = areas.cover, vars(areas)
    key = content_key(METHOD, MASK, grid.identity, sorted(layer.key for layer in layers), about)
    inputs = tuple(layer.name for layer in layers)
    return Recipe(MASK, key, partial(valid_ground, cover), np.dtype(np.uint8), inputs, files=files)


def _inside(boundary: Selection | Raster, grid: Grid) -> np.ndarray:
    return _mask_recipe([], boundary, str, grid).compute(grid, grid.full_window)


def _unmasked(mask: Raster, grid: Grid, window: Window) -> np.ndarray:
    with mask.opened() as read:
        return np.nan_to_num(align(read, grid_of(mask), grid, window, mask.dtype, categorical=True)) != 0


def _check_declarations(evidence: Evidence, rasters: Sequence[Raster], study: Path) -> None:
    read = [raster.name for raster in rasters] + [op.name for op in evidence.derived if isinstance(op, Mosaic)]
    coded = [operation.name for operation in evidence.derived if operation.op == "categories"]
    check_names("evidence.categorical", evidence.categorical, read + coded, study)
    check_names("evidence.nodata", evidence.nodata, read, study)
    check_names("evidence.crs", evidence.crs if isinstance(evidence.crs, dict) else (), read, study)
    every = read + [operation.name for operation in evidence.derived]
    check_names("evidence.exclude", evidence.exclude, every, study)
    check_names("evidence.partial", evidence.partial or (), every, study)


def _check_unique(names: Sequence[tuple[str, Path]]) -> None:
    seen: dict[str, Path] = {}
    for name, path in names:
        if name.casefold() in RESERVED:
            raise InputError(f"{path}: a layer cannot be named '{name}', which the outputs use. Rename it.")
        if name.casefold() in seen:
            raise InputError(f"{seen[name.casefold()]} and {path} both give a layer named '{name}'. Rename one.")
        seen[name.casefold()] = path
