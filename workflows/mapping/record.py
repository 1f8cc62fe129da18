"""What a finished run keeps so that its models can be fitted again, without the study's own files."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from deadzone.errors import InputError
from deadzone.storage.exports import write_csv
from deadzone.storage.runs import RunFolder
from deadzone.workflows.mapping.settings import MappingStudy
from deadzone.workflows.mapping.stack import Stack
from deadzone.workflows.mapping.stacking import STACK
from deadzone.workflows.study import read_toml

RECORD = "training.json"
SAMPLES = "samples.csv"


@dataclass(frozen=True)
class Record:
    study: MappingStudy
    stack: Stack
    table: pd.DataFrame
    features: list[str]
    known: np.ndarray  # points on the known deposits, in the stack's CRS


def write_record(folder: RunFolder, study: Path, table: pd.DataFrame, features: list[str], known: np.ndarray) -> None:
    """samples.csv is for people, who may sort it or save it from a spreadsheet; models are refitted from the JSON."""
    if folder.holds(SAMPLES, RECORD):
        return
    with folder.publish(SAMPLES) as draft:
        write_csv(table, draft)
    record = {
        "settings": read_toml(study),
        "features": features,
        "categorical": list(table.select_dtypes("category")),
        "samples": table.to_dict("list"),
        "known": known.tolist(),
    }
    with folder.publish(RECORD) as draft:
        draft.write_text(json.dumps(record, default=str), "utf-8")


def read_record(folder: RunFolder) -> Record:
    try:
        record = json.loads((folder.path / RECORD).read_text("utf-8"))
        table = pd.DataFrame(record["samples"]).astype(dict.fromkeys(record["categorical"], "category"))
        study = MappingStudy.model_validate(record["settings"])
    except (OSError, ValueError, KeyError):
        raise InputError(f"{folder.path / RECORD} is missing or damaged. Run the study again to restore it.") from None
    return Record(study, Stack.open(folder.path / STACK), table, record["features"], np.array(record["known"]))
