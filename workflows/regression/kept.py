"""What a run folder keeps so that its models can be fitted again: their settings and the rows."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from deadzone.errors import InputError, suggestion
from deadzone.storage.runs import RunFolder
from deadzone.workflows.regression.fits import Predictor
from deadzone.workflows.regression.models import ModelRecipe
from deadzone.workflows.regression.observations import Rows

SETTINGS, TRAINING, ALL_ROWS = "models.json", "training.parquet", "rows.parquet"
TARGET, TIME = " target", " time"  # no column read from a table starts with a space


@dataclass(frozen=True)
class KeptModels:
    recipes: dict[str, ModelRecipe]
    train: Rows
    layers: list[str]  # the columns that come from the stack
    time: str | None  # the column of dates
    date_order: Any
    usual_gap: float  # metres to the nearest training row, that few test rows exceed
    covered: dict[str, float]  # the share of the test rows that each model's intervals held
    encoding: str | None = None  # with `negatives`, how the study's table was read
    negatives: Any = None

    @property
    def crs(self) -> str:
        return next(iter(self.recipes.values())).crs

    def write(self, folder: RunFolder, every: Rows) -> None:
        settings = {name: value for name, value in vars(self).items() if name != "train"}
        settings["categories"] = list(self.train.columns.select_dtypes("category"))  # Parquet forgets numeric ones
        with folder.publish(SETTINGS) as draft:
            draft.write_text(json.dumps(settings, indent=1, default=asdict), "utf-8")
        for name, rows in (TRAINING, self.train), (ALL_ROWS, every):
            times = {} if rows.times is None else {TIME: rows.times}
            with folder.publish(name) as draft:
                rows.columns.assign(**{TARGET: rows.y}, **times).to_parquet(draft)

    @classmethod
    def read(cls, folder: RunFolder, all_rows: bool = False) -> KeptModels:
        """With `all_rows`, the validation and test rows train too."""
        if not folder.holds(SETTINGS, rows := ALL_ROWS if all_rows else TRAINING):
            raise InputError(f"{folder.path} lacks {SETTINGS} or {rows}. Run its study again to write them.")
        settings = json.loads((folder.path / SETTINGS).read_text("utf-8"))
        recipes = {name: ModelRecipe(**recipe) for name, recipe in settings.pop("recipes").items()}
        columns = pd.read_parquet(folder.path / rows).astype(dict.fromkeys(settings.pop("categories"), "category"))
        y, times = columns.pop(TARGET).to_numpy(), columns.pop(TIME).to_numpy() if TIME in columns else None
        return cls(recipes, Rows(columns, y, times), **settings)

    def predictors(self, only: str | None = None) -> dict[str, Predictor]:
        if only is not None and only not in self.recipes:
            raise InputError(f"The study has no model '{only}'. {suggestion(only, self.recipes)}")
        chosen = {name: recipe for name, recipe in self.recipes.items() if only in (None, name)}
        return {name: Predictor.of(recipe, self.train) for name, recipe in chosen.items()}
