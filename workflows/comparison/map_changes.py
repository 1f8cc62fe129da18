"""How one model's map and targets changed between two runs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from deadzone.errors import InputError
from deadzone.storage.exports import file_stem
from deadzone.storage.rasters.cog import Tile, map_file, read_window
from deadzone.storage.stored_run import StoredRun
from deadzone.tasks.evidence.distribution import Distribution
from deadzone.tasks.evidence.extent import cell_size, describe_bounds
from deadzone.tasks.evidence.grid import Grid, Window, crs_label, transformer
from deadzone.tasks.mapping.targets import target_id
from deadzone.workflows.comparison.seasons import Seasons
from deadzone.workflows.evidence.windows import TILE

BANDS = ("score_change", "percentile_change", "percentile_on_old_scale")
LEAST_SHARED = 0.8  # of each run's ground
PROBES = 20_000


def refuse_other_ground(seasons: Seasons) -> None:
    """A percentile is a rank among one area's cells, so those of two areas do not compare."""
    (old, new), both = seasons.stacks, f"{seasons.old.path} and {seasons.new.path}"
    remedy = "Run both with the same [evidence.grid]."
    corner = np.array(old.grid.positions(np.array(new.grid.transform @ (0, 0))))
    same_cells = np.allclose(old.grid.transform[:5:4], new.grid.transform[:5:4], rtol=1e-9, atol=0)
    if crs_label(old.grid.crs) != crs_label(new.grid.crs) and transformer(old.grid.crs, new.grid.crs):
        raise InputError(
            f"{both} have different grids: in {crs_label(old.grid.crs)} and {crs_label(new.grid.crs)}. {remedy}"
        )
    for own, other in (old, new), (new, old):
        if np.mean(other.mask.chunks.at(*other.cells(own.grid.xy(*own.random_cells(PROBES)))) > 0) < LEAST_SHARED:
            raise InputError(
                f"{both} map different areas ({describe_bounds(old.grid.bounds)}, and "
                f"{describe_bounds(new.grid.bounds)}): they share under {LEAST_SHARED:.0%} of their ground, so their "
                f"ranks do not compare. {remedy}"
            )
    if not (same_cells and np.allclose(corner, corner.round(), atol=1e-3)):
        sizes = " and ".join(f"{max(cell_size(stack.grid)):.4g} m" for stack in (old, new))
        raise InputError(f"{both} have different grids: their cells, of {sizes}, do not coincide. {remedy}")


@dataclass(frozen=True, eq=False)
class MapChange:
    seasons: Seasons
    old_model: str
    model: str

    @property
    def grid(self) -> Grid:
        return self.seasons.stacks[1].grid

    @property
    def file(self) -> str:
        return f"maps/change_{file_stem(self.model)}.tif"

    def tiles(self) -> Iterator[Tile]:
        for window in self.grid.windows(*TILE):
            before, after = self._old(window), read_window(self.seasons.new.path / map_file(self.model), window)
            yield window, [*(after - before), self._old_scale.percentiles(after[0])]

    def shares(self, top: float) -> dict[str, float]:
        """Means over the ground in both. The top is this percentage of it."""
        sums, least = np.zeros(7), 100 - top
        for window, (change, shift, on_old_scale) in self.tiles():
            before, both = self._old(window)[1], ~np.isnan(change)
            parts = [both, before >= least, (before >= least) & (before + shift >= least), on_old_scale >= least]
            sums += np.sum(
                np.where(both, [*parts, change, np.abs(shift), np.abs(change)], 0), axis=2
            ) @ self.grid.row_areas(window[0])
        names = ["old_top", "still_top", "reaches_old_top", "mean_score_change", "mean_rank_shift", "mean_size"]
        return dict(zip(names, sums[1:] / sums[0], strict=True))

    @cached_property
    def blind_test(self) -> pd.DataFrame:
        """Each deposit that was found since, with its percentile on the old map and the old target that holds it."""
        cells, targets = self.seasons.found_since, _new_targets(self.seasons.old, self.old_model)
        rows, cols = self.grid.cells(cells[["x", "y"]].to_numpy())
        ranks = [
            self._old((slice(row, row + 1), slice(col, col + 1)))[1, 0, 0] for row, col in zip(rows, cols, strict=True)
        ]
        held, holders = shapely.STRtree(targets["geometry"]).query(
            shapely.points(cells[["x", "y"]].to_numpy()), "intersects"
        )
        cells = cells.assign(old_percentile=ranks, old_target=None, old_target_rank=np.nan).reset_index(drop=True)
        cells.loc[held, "old_target"] = targets["id"].to_numpy()[holders]
        cells.loc[held, "old_target_rank"] = targets["rank"].to_numpy()[holders]
        how = {
            "name": "first",
            "x": "mean",
            "y": "mean",
            "old_percentile": "mean",
            "old_target": "first",
            "old_target_rank": "min",
        }
        table = cells.groupby("group").agg(how).astype({"old_target_rank": "Int64"})
        return table.assign(nearest_old_deposit_m=cells.groupby("group")["gap"].min().round()) if len(cells) else table

    @cached_property
    def targets(self) -> pd.DataFrame:
        """A target is kept, with its id, if a new one touches it or has its peak within a target's radius."""
        old, new = _new_targets(self.seasons.old, self.old_model), _new_targets(self.seasons.new, self.model)
        peaks = [self.grid.ruler.points(each[["peak_x", "peak_y"]].to_numpy()) for each in (old, new)]
        radius = np.sqrt((self.seasons.new.rules or self.seasons.old.rules).get("max_area", 0) / np.pi)
        close = KDTree(peaks[0]).sparse_distance_matrix(
            KDTree(peaks[1]), self.grid.ruler.chord(radius), output_type="ndarray"
        )
        pairs = np.c_[shapely.STRtree(new["geometry"]).query(old["geometry"], "intersects"), [close["i"], close["j"]]]
        earlier: dict[int, int] = {}
        for before, after in pairs.T[
            np.argsort(np.linalg.norm(peaks[0][pairs[0]] - peaks[1][pairs[1]], axis=1), kind="stable")
        ]:
            if after not in earlier and before not in earlier.values():
                earlier[after] = before
        matched = old.reindex([earlier.get(at, -1) for at in range(len(new))]).reset_index(drop=True)
        status = np.where(matched["id"].isna(), "new", "kept")
        now = new.assign(status=status, new_id=new["id"], id=matched["id"].fillna(new["id"]), old_rank=matched["rank"])
        gone = old.drop(index=list(earlier.values())).rename(columns={"rank": "old_rank"}).assign(status="gone")
        table = pd.concat([now.rename(columns={"rank": "new_rank"}), gone], ignore_index=True).assign(model=self.model)
        columns = [
            "model",
            "id",
            "status",
            "old_rank",
            "new_rank",
            "new_id",
            "peak_x",
            "peak_y",
            "area_km2",
            "geometry",
        ]
        return table[columns].astype(dict.fromkeys(["old_rank", "new_rank"], "Int64"))

    def _old(self, window: Window) -> np.ndarray:
        """The old map's bands, in a window of the new grid."""
        corner = self.seasons.stacks[0].grid.cells(self.grid.xy(0, 0))
        rows, cols = (
            slice(span.start + int(shift), span.stop + int(shift)) for span, shift in zip(window, corner, strict=True)
        )
        return read_window(self.seasons.old.path / map_file(self.old_model), (rows, cols))

    @cached_property
    def _old_scale(self) -> Distribution:
        stack, file = self.seasons.stacks[0], self.seasons.old.path / map_file(self.old_model)
        return Distribution.of(
            stack.grid, stack.grid.windows(*TILE), lambda *window: read_window(file, window)[0], stack.mask.cells
        )


def _new_targets(run: StoredRun, model: str) -> pd.DataFrame:
    assert run.targets is not None
    own = run.targets[(run.targets["model"] == model) & (run.targets["status"] == "new")].reset_index(drop=True)
    return own if "id" in own else own.assign(id=list(map(target_id, own["peak_x"], own["peak_y"])))
