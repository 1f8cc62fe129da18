"""From a folder of files to a commented study."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from deadzone.errors import InputError
from deadzone.storage.atomic import atomic_write
from deadzone.storage.memory import Data, shown
from deadzone.storage.places import zone_column
from deadzone.storage.rasters.formats import read_rasters
from deadzone.storage.rasters.raster import Raster
from deadzone.tasks.evidence.extent import narrowest_box
from deadzone.tasks.evidence.grid import as_crs, crs_label, crs_text
from deadzone.tasks.evidence.shapes import single_parts, units_per_metre
from deadzone.tasks.geodesy import look_like_degrees
from deadzone.workflows.drafting.guesses import Dataset, datasets, looks_like_mask
from deadzone.workflows.drafting.lines import CHECK, OPENING, as_text, as_toml, equality, table_study
from deadzone.workflows.evidence.codes import looks_categorical
from deadzone.workflows.evidence.inventory import take_inventory
from deadzone.workflows.evidence.mosaics import common_name, tile_groups
from deadzone.workflows.evidence.sources import named_rasters, picture_remark
from deadzone.workflows.evidence.stacking import RESERVED
from deadzone.workflows.study.sections import as_path
from deadzone.workflows.summary import Location

CELLS_ACROSS = 1000
BACKGROUND = 2000
DOUBTS = {
    "encoding": "a guess, as the file is not UTF-8",
    "negatives": 'numbers such as -5 seem to mean "below 5". If they are measurements, write "values"',
}
LAYER_DOUBTS = {
    "column": f"  # {CHECK} the column that names the units",
    "columns": f"  # {CHECK} these are interpolated. Remove codes, and anything that is not evidence",
}
ENDING = """
[validation]
# radii = [0, "2 km", "5 km", "10 km"]  # of the dead zones; by default they follow the data

[[models]]
type = "ensemble"

[[models]]
type = "logistic"

# Others: weights-of-evidence, balanced-forest, ridge, svm, knn, forest, extra-trees, kernel-ridge, lightgbm, xgboost.

[targets]
# top = 2  # percent of the ground
"""


def draft_study(files: Location | Sequence[Location], out: Location | None = None) -> str:
    """A commented study of these files, with each one's role guessed.

    Paths are absolute, so it runs wherever it is saved.

    Parameters
    ----------
    files : path or list of paths
        Files, folders or patterns.
    out : path, optional
        A new file to write it to.

    Returns
    -------
    str

    Examples
    --------
    After `deadzone demo`:

    >>> import deadzone
    >>> "[occurrences]" in deadzone.draft_study("runs/demo-prospectivity/demo-inputs")
    True
    """
    if out is not None and Path(out).exists():
        raise InputError(f"{out} exists. Move it, or give another --out.")
    text = _draft([files] if isinstance(files, str | PathLike) else files)
    if out is not None:
        with atomic_write(Path(out)) as draft:
            draft.write_text(text, "utf-8")
    return text


def _draft(paths: Sequence[Location]) -> str:
    inventory, skipped = take_inventory([as_path(file, "files").resolve() for file in paths]), []
    grids: list[Data] = []
    vectors: list[Dataset] = []
    for path, is_grid in [*((path, True) for path in inventory.rasters), *((path, False) for path in inventory.others)]:
        try:
            if not is_grid:
                vectors += [found for found in datasets(shown(path)) if found.dimension >= 0]
            elif read_rasters(path)[0].is_picture:
                skipped.append(f"# Left out: {picture_remark(shown(path))}")
            else:
                grids.append(path)
        except InputError as error:
            skipped.append(f"# Left out {shown(path).name}: {error}")
    rasters = named_rasters(grids)
    mask = next((raster for raster in rasters if len(grids) > 1 and looks_like_mask(raster)), None)
    rasters = [raster for raster in rasters if raster is not mask]
    sites = _sites(vectors)
    if sites and not rasters and len(vectors) == 1 and sites.dimension == 0 and not sites.named_as_deposits:
        in_degrees = look_like_degrees(shapely.get_coordinates(sites.features.shapes))
        if not in_degrees and (zone := zone_column(sites.table)) and zone.casefold() != "zone":
            skipped.append(
                f"# {CHECK} column '{zone}' names zones. Set crs below to one of them, such as \"EPSG:32735\"."
            )
        source = _table_lines(sites, "EPSG:4326" if in_degrees else "local")
        coordinates = [sites.keys.get(axis) for axis in "xy"]
        return as_text([OPENING, *skipped, *table_study(sites.table, source, coordinates, sites.label())])
    if sites is None or not (rasters or len(vectors) > 1):
        lacking = "deposits (points, or a table with coordinates)" if sites is None else "evidence (grids or vectors)"
        raise InputError("\n".join([f"These files hold no {lacking}. Add them to the command.", *skipped]))
    boundary = next((found for found in vectors if found.is_boundary and found is not sites), None)
    licences = next((found for found in vectors if found.is_licences), None)
    barren = next((found for found in vectors if found.is_barren and found is not sites), None)
    boundary = None if boundary is licences else boundary
    evidence = [found for found in vectors if all(found is not each for each in (sites, boundary, licences, barren))]
    rivals = [
        f"# {CHECK} other deposits, which `path` could name: {found.table.path}"
        for found in evidence
        if found.named_as_deposits
    ]
    evidence = [found for found in evidence if not found.named_as_deposits]
    stated = [
        crs_text(crs)
        for crs in [*(raster.crs for raster in rasters), *(found.features.crs for found in vectors)]
        if crs
    ]
    usual = _usual_crs(stated) if stated or not _all_in_degrees(rasters, vectors) else "EPSG:4326"
    mosaics = _mosaics(rasters, usual)
    layers = [
        *_evidence_lines(rasters, mosaics, usual),
        *_grid_lines(rasters, boundary or mask, evidence, usual),
        *_mosaic_lines(mosaics),
        *_derived_lines(evidence, {raster.name.casefold() for raster in rasters} | {*RESERVED, *mosaics}, usual),
    ]
    if sites.is_measured:
        doubt = (
            f"# {CHECK} {sites.title} seems to hold measurements. If they are deposits, rename it so, and draft again."
        )
        study = table_study(
            sites.table, _table_lines(sites, usual), [sites.keys.get(axis) for axis in "xy"], None, False
        )
        return as_text([OPENING, *skipped, doubt, *study, *layers])
    lines = [
        OPENING,
        *skipped,
        'kind = "prospectivity"',
        "seed = 0",
        *layers,
        *_site_lines(sites, barren, usual),
        *rivals,
    ]
    within = [f"within = {_inline(licences, usual)}  # {CHECK} targets are ranked inside these"] if licences else []
    return as_text(lines) + ENDING + as_text(within)


def _sites(vectors: list[Dataset]) -> Dataset | None:
    """The largest file that is named like deposits; else a labelled table; else the fewest points."""
    if named := [found for found in vectors if found.named_as_deposits and not found.is_barren]:
        return max(named, key=lambda found: len(found.features.shapes))
    points = [found for found in vectors if found.dimension == 0 and not found.is_barren]
    return min(points, key=lambda found: (found.label() is None, len(found.features.shapes)), default=None)


def _mosaics(rasters: list[Raster], usual: str) -> dict[str, list[Raster]]:
    """The tiles of each layer that has some, by a name for it."""
    placed = [replace(raster, crs=crs_text(raster.crs or usual)) for raster in rasters]
    by_name, found = {raster.name: raster for raster in rasters}, {}
    for tiles in tile_groups(placed):
        name = common_name(tiles)
        while name in found or name in by_name or name in RESERVED:
            name += "_"
        found[name] = [by_name[tile.name] for tile in tiles]
    return found


def _mosaic_lines(mosaics: dict[str, list[Raster]]) -> Iterator[str]:
    for name, tiles in mosaics.items():
        yield from ("", "[[evidence.derived]]", f"name = {as_toml(name)}")
        yield f'op = "mosaic"  # {CHECK} these files seem to be tiles of one layer'
        yield from (
            "path = [",
            *(f"    {as_toml(str(path))}," for path in dict.fromkeys(tile.path for tile in tiles)),
            "]",
        )
        if len(bands := [band.band for band in read_rasters(tiles[0].path)]) > 1 and "/" not in tiles[0].band:
            yield f"band = {bands.index(tiles[0].band) + 1}"


def _evidence_lines(rasters: list[Raster], mosaics: dict[str, list[Raster]], usual: str) -> Iterator[str]:
    yield from ("", "[evidence]")
    tiled = {tile.path for tiles in mosaics.values() for tile in tiles}
    rasters = [raster for raster in rasters if raster.path not in tiled]
    if rasters:
        yield "layers = ["
        for path in dict.fromkeys(raster.path for raster in rasters):
            yield f"    {as_toml(str(path))},  # {', '.join(raster.name for raster in rasters if raster.path == path)}"
        yield "]"
    if not (rasters := rasters + [replace(tiles[0], name=name) for name, tiles in mosaics.items()]):
        return
    coded = [raster.name for raster in rasters if raster.legend is None and looks_categorical(raster)]
    yield f"categorical = {as_toml(coded)}  # {CHECK} every layer of codes, such as rock units, and no other"
    if unplaced := {r.name: _guess_crs(np.array([r.transform @ (0.5, 0.5)]), usual) for r in rasters if r.crs is None}:
        yield f"crs = {as_toml(unplaced)}  # {CHECK} a guess, as these files state none"
    if sentinels := {raster.name: code for raster in rasters if (code := raster.survey.sentinel) is not None}:
        yield f"nodata = {as_toml(sentinels)}  # {CHECK} these look like no-data codes that the files do not declare"


def _grid_lines(
    rasters: list[Raster], boundary: Dataset | Raster | None, evidence: list[Dataset], usual: str
) -> Iterator[str]:
    yield from ("", "[evidence.grid]")
    if isinstance(boundary, Raster):
        yield f"boundary = {as_toml(str(boundary.path))}  # {CHECK} a mask: cells with 0 or no data are outside"
        boundary = None
    elif boundary:
        yield f"boundary = {_inline(boundary, usual)}"
    if rasters:
        yield '# resolution = "100 m"  # by default, the cells and the CRS of the finest layer'
    elif area := boundary or next(iter(evidence), None):
        boxes = shapely.bounds(single_parts(area.features.shapes))
        west, south, east, north = narrowest_box(boxes, crs_text(_crs_of(area, usual)))
        rough = max(east - west, north - south) / units_per_metre(crs_text(_crs_of(area, usual))) / CELLS_ACROSS
        sides = 10 ** np.floor(np.log10(rough or 1)) * np.array([1, 2, 2.5, 5, 10])
        side = sides[np.abs(sides - rough).argmin()]
        yield f'resolution = "{side:g} m"  # {CHECK} about {CELLS_ACROSS:,} cells across'


def _derived_lines(evidence: list[Dataset], taken: set[str], usual: str) -> Iterator[str]:
    for found in evidence:
        layers: dict[str, dict[str, Any]] = {"distance": {"op": "distance"}}
        if found.dimension == 2 and (column := found.unit_column()):
            layers = {"units": {"op": "categories", "column": column}}
            layers["contact_distance"] = {"op": "contact-distance", "column": column}
        elif found.dimension == 0 and (assays := found.assays).columns:
            layers = {"": {"op": "idw", "columns": assays.columns, "log": assays.skewed}}
        for suffix, settings in layers.items():
            name = re.sub(r"\W+", "_", f"{found.title}_{suffix}".rstrip("_"))[-60:]
            while name.casefold() in taken:
                name += "_"
            taken.add(name.casefold())
            yield from ("", "[[evidence.derived]]", f"name = {as_toml(name)}")
            yield from (f"{key} = {as_toml(value)}{LAYER_DOUBTS.get(key, '')}" for key, value in settings.items())
            yield from _source_lines(found, usual)
        for reason, columns in found.assays.left_out.items() if found.dimension == 0 else ():
            yield f"# Columns left out, as {reason}: {', '.join(columns)}"


def _is_labelled(sites: Dataset) -> bool:
    return not sites.named_as_deposits and sites.label() is not None


def _site_lines(sites: Dataset, barren: Dataset | None, usual: str) -> Iterator[str]:
    if _is_labelled(sites):
        yield from ("", f"[samples]  # {CHECK} presences and true absences")
        yield from _table_lines(sites, usual)
        yield f"label = {as_toml(sites.label())}"
        return
    yield from ("", f"[occurrences]  # {CHECK} the known deposits", *_source_lines(sites, usual))
    if found := sites.commodities():
        column, counts = found
        yield f"# {CHECK} '{column}' holds {', '.join(f'{name} ({count})' for name, count in counts.head(12).items())}."
        yield "# To map one of them, with the others showing where people looked, use these two lines:"
        yield f"# where = {as_toml(equality(column, str(counts.index[0])))}"
        yield f"# effort = {_inline(sites, usual)}"
    elif columns := [name for name in sites.table.names if name not in (sites.keys.get("x"), sites.keys.get("y"))]:
        yield f"""# where = "Status = 'Mine'"  # a filter on the columns {", ".join(columns[:15])}"""
    if barren:
        yield f"absences = {_inline(barren, usual)}  # {CHECK} places where nothing was found"
    yield '# footprint = "200 m"  # the radius of a deposit; by default it is one cell'
    yield f"background = {BACKGROUND}  # random cells that stand for ordinary ground"


def _inline(found: Dataset, usual: str) -> str:
    keys = found.keys | found.doubts() | ({} if found.features.crs else {"crs": _crs_of(found, usual)})
    return as_toml(keys if len(keys) > 1 else keys["path"])


def _table_lines(found: Dataset, usual: str) -> Iterator[str]:
    return (re.sub("^path", "table", line) for line in _source_lines(found, usual))


def _source_lines(found: Dataset, usual: str) -> Iterator[str]:
    yield from (f"{key} = {as_toml(value)}" for key, value in found.keys.items())
    for key, value in found.doubts().items():
        yield f"{key} = {as_toml(value)}  # {CHECK} {DOUBTS[key]}"
    if found.features.crs is None:
        yield f"crs = {as_toml(_crs_of(found, usual))}  # {CHECK} a guess, as the file states none"


def _crs_of(found: Dataset, usual: str) -> Any:
    return found.features.crs or _guess_crs(shapely.get_coordinates(found.features.shapes), usual)


def _usual_crs(stated: list[str]) -> str:
    """The likeliest CRS of coordinates that are not degrees: the projection that most files state."""
    projected = Counter(crs_label(crs) if ":" in crs_label(crs) else crs for crs in stated if as_crs(crs).is_projected)
    return projected.most_common(1)[0][0] if projected else "EPSG:4326" if stated else "local"


def _all_in_degrees(rasters: list[Raster], vectors: list[Dataset]) -> bool:
    places = [shapely.get_coordinates(found.features.shapes) for found in vectors]
    return all(abs(raster.transform.a) < 1 for raster in rasters) and look_like_degrees(np.vstack(places))


def _guess_crs(xy: np.ndarray, usual: str) -> str:
    return "EPSG:4326" if usual != "local" and look_like_degrees(xy) else usual
