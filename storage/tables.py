"""The one table reader: CSV as people save it, Excel, Parquet and GIS files, in archives too."""

from __future__ import annotations

import io
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deadzone.errors import InputError
from deadzone.storage.archives import Member, members
from deadzone.storage.columns import ENCODING_REMEDY, Table
from deadzone.storage.delimited import read_delimited
from deadzone.storage.margins import ROWS_SEARCHED_FOR_HEADER, header_merit, header_position, table_of
from deadzone.storage.memory import Data, InMemory, shown
from deadzone.storage.suffixes import GIS_FILES, LAYERED, PARQUET, RASTERS, TABLES, WORKBOOKS

LARGEST_TABLE_BYTES = 2 * 2**30


def read_table(path: Data, wanted: Iterable[str] = (), layer: str | None = None, encoding: str | None = None) -> Table:
    """Read a table. The `wanted` column names, where known, help to tell the header from a title."""
    if isinstance(path, InMemory):
        return _held_table(path)
    if not path.exists():
        raise InputError(f"{path} does not exist. Paths in a study are relative to the study file.")
    names = {name.strip().casefold() for name in wanted}
    try:
        member, inner_layer = _chosen(path, layer)
        if member.suffix in GIS_FILES:
            table = _read_gis(member, inner_layer, encoding)
        elif member.suffix in WORKBOOKS:
            table = _read_workbook(member, names, layer if not member.inner else None)
        elif member.suffix in PARQUET:
            table = _read_parquet(member)
        else:
            table = read_delimited(path, _text(member, encoding), names)
    except (InputError, MemoryError):
        raise
    except UnicodeError:
        raise InputError(f"{path} is not in the encoding {encoding or 'that it states'}. {ENCODING_REMEDY}") from None
    except Exception as error:  # each library has its own errors for a damaged file
        raise InputError(
            f"{path} cannot be read as a table: {str(error).strip()}. Repair it, or save it again as CSV."
        ) from None
    if table.frame.empty:
        raise InputError(f"{path} has no rows of data. Give a header row, then one row a sample.")
    return table


def _held_table(source: InMemory) -> Table:
    """Its rows count from 0, as with `iloc`."""
    if source.is_grid:
        raise InputError(f"{source} is a grid. Give a DataFrame or a GeoDataFrame there.")
    frame = source.value.to_dataframe() if source.is_xarray else source.value
    frame = frame if isinstance(frame, pd.DataFrame) else frame.to_frame("geometry")
    if not len(frame):
        raise InputError(f"{source} has no rows. Give one row a sample.")
    table = _from_records(shown(source), frame, "row")
    return replace(table, frame=table.frame.reset_index(drop=True))


def layers_of(path: Path) -> dict[str, tuple[Member, str | None]]:
    """What `layer` can name: the layers with shapes in a GIS file, and the GIS files or else tables in an archive."""
    found: dict[str, tuple[Member, str | None]] = {}
    for member in members(path, GIS_FILES) or members(path, TABLES) or members(path, {".txt"}):
        inner: list[Any] = _gis_layers(member) if member.suffix in LAYERED else [None]
        for layer in inner:
            name = layer or member.name.stem
            found[f"{member.inner}/{name}" if name in found else name] = member, layer
    return found


def _gis_layers(member: Member) -> list[str]:
    import pyogrio

    try:
        return [name for name, shape in pyogrio.list_layers(member.address) if shape is not None]
    except pyogrio.errors.DataSourceError:  # reading it will say what is wrong
        return []


def _chosen(path: Path, layer: str | None) -> tuple[Member, str | None]:
    layers = layers_of(path)
    if not layers and not members(path, GIS_FILES):
        held = "grids" if members(path, RASTERS) else "no GIS file and no table"
        raise InputError(f"{path} holds {held}. Give a vector file or a table here.")
    if path.suffix.lower() in WORKBOOKS or not layers:
        return members(path, GIS_FILES)[0], None
    member, inner_layer = next(iter(layers.values()))
    if len(layers) == 1 and (layer is None or (member.suffix == ".kml" and layer not in layers)):
        return member, inner_layer or layer
    if layer not in layers:
        raise InputError(f'{path} holds the layers {list(layers)}. Name one of them, with layer = "...".')
    return layers[layer]


def _bytes(member: Member) -> bytes:
    too_large = InputError(f"{member.path} is over 2 GiB, the limit for a table. Keep fewer rows or columns.")
    if not member.inner and member.path.stat().st_size > LARGEST_TABLE_BYTES:
        raise too_large
    content = member.read(LARGEST_TABLE_BYTES + 1 if member.inner else -1)
    if len(content) > LARGEST_TABLE_BYTES:
        raise too_large
    return content


def _text(member: Member, encoding: str | None) -> str:
    """A byte that does not decode matters only in a column that is used, where `Table` refuses it."""
    text = io.TextIOWrapper(io.BytesIO(_bytes(member)), encoding or "utf-8", "replace").read().removeprefix("\ufeff")
    if "\0" in text and member.suffix in RASTERS:
        raise InputError(f"{member.path} is a grid. Give a vector file or a table here.")
    if "\0" in text:
        raise InputError(
            f'{member.path} is not UTF-8 text. Save it as "CSV UTF-8"; or, if it is "Unicode text", add '
            'encoding = "utf-16" beside its path in the study.'
        )
    return text


def _read_gis(member: Member, layer: str | None, encoding: str | None) -> Table:
    import geopandas
    import pyogrio

    if member.suffix == ".kml":
        return _from_records(member.path, _kml_folders(member, layer), "feature")
    frame = pyogrio.read_dataframe(member.address, layer=layer, encoding=encoding)
    if member.suffix == ".shp" and not encoding and pyogrio.read_info(member.address)["encoding"] != "UTF-8":
        frame = _as_utf8(frame)
    if isinstance(frame, geopandas.GeoDataFrame) and member.suffix == ".shp":
        _refuse_cut_shapefile(member)
    return _from_records(member.path, frame, "feature")


def _kml_folders(member: Member, only: str | None) -> pd.DataFrame:
    """All placemarks, as Google Earth shows them, with a column `folder`."""
    import pyogrio

    folders = [name for name, _ in pyogrio.list_layers(member.address)]
    if only is not None and only not in folders:
        raise InputError(f"{member.path} holds the folders {folders}. Name one of them as its layer, or none for all.")
    chosen = [(at, name) for at, name in enumerate(folders) if only in (None, name)]
    frames = [pyogrio.read_dataframe(member.address, layer=at).assign(folder=name) for at, name in chosen]
    return pd.concat([frame for frame in frames if len(frame)] or frames)


def _as_utf8(frame: pd.DataFrame) -> pd.DataFrame:
    """A shapefile that states no encoding arrives as Latin-1, a letter for each byte. Like all text, it is UTF-8."""
    for name in frame.select_dtypes(["object", "str"]):
        if frame[name].notna().any():
            frame[name] = frame[name].astype("str").str.encode("latin-1").str.decode("utf-8", "replace")
    return frame.rename(columns=lambda name: name.encode("latin-1").decode("utf-8", "replace"))


def _refuse_cut_shapefile(member: Member) -> None:
    """GDAL reads the lost shapes as empty ones. An archive has checksums of its own."""
    if not member.inner:
        words = int.from_bytes(member.read(28)[24:], "big")
        if member.path.stat().st_size < 2 * words:
            raise InputError(f"{member.path} is cut short. Copy or export it again.")


def _read_workbook(member: Member, wanted: set[str], sheet: str | None) -> Table:
    """The sheet that is named, or else the first that has the most of the wanted columns."""
    content = io.BytesIO(_bytes(member))
    sheets = pd.read_excel(content, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine")
    if sheet is not None and sheet not in sheets:
        raise InputError(f'{member.path} holds the sheets {list(sheets)}. Name one of them, with layer = "...".')
    found = []
    for cells in sheets.values() if sheet is None else [sheets[sheet]]:
        if top := cells.head(ROWS_SEARCHED_FOR_HEADER).fillna("").to_numpy().tolist():
            above = header_position(top, wanted)
            found.append((header_merit(top[above], wanted)[0], cells.set_axis(cells.index + 1).iloc[above:]))
    if not found:
        return Table(member.path, pd.DataFrame())
    return table_of(member.path, max(found, key=lambda each: each[0])[1], "row", None)


def _read_parquet(member: Member) -> Table:
    import pyarrow.parquet

    content = io.BytesIO(_bytes(member))
    if b"geo" not in (pyarrow.parquet.read_schema(content).metadata or {}):
        return _from_records(member.path, pd.read_parquet(content), "row")
    import geopandas

    return _from_records(member.path, geopandas.read_parquet(content), "row")


def _from_records(path: Path, frame: pd.DataFrame, row_word: str) -> Table:
    if any(name is not None and name not in frame for name in frame.index.names):
        frame = frame.reset_index()
    frame = frame.set_axis(np.arange(len(frame)) + 1).rename(columns=lambda name: str(name).strip())
    return Table(path, frame, row_word)
