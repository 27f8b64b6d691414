"""Values to and from JSON. Only the kinds in `statlin.records` are ever built, and no code is run."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from statlin.errors import StatlinError
from statlin.records import RECORDS

ELEMENTS = {"f": "float", "i": "integer", "u": "integer", "b": "boolean"}
DTYPES = {"float": np.float64, "integer": np.int64, "boolean": np.bool_}


def encode(value: Any) -> Any:
    """A value as strict JSON. What JSON has no form for becomes an object with a type."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "number", "value": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray):
        return _encode_array(value)
    for name, kind in RECORDS.items():
        if type(value) is kind:
            return {"type": name} | {field: encode(each) for field, each in fields_of(value).items()}
    if type(value) in (tuple, list):
        return [encode(each) for each in value]
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and key != "type" for key in value):
            return {key: encode(each) for key, each in value.items()}
        return {"type": "mapping", "items": [[encode(key), encode(each)] for key, each in value.items()]}
    raise StatlinError(f"This model holds a {type(value).__name__}, which a model file cannot.")


def fields_of(value: Any) -> Mapping[str, Any]:
    """What is stored of a record: its fields, unless its ``__record__`` says otherwise."""
    if hasattr(value, "__record__"):
        return value.__record__()
    if isinstance(value, tuple):
        return dict(zip(getattr(value, "_fields", ()), value))
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def _encode_array(array: np.ndarray) -> dict[str, Any]:
    values = array.ravel().tolist()
    for i in np.flatnonzero(~np.isfinite(array)):
        values[i] = str(values[i])
    return {"type": "array", "element": ELEMENTS[array.dtype.kind], "shape": list(array.shape), "values": values}


def decode(value: Any, env: Mapping[str, Any]) -> Any:
    """The reverse of `encode`, with every list as a tuple. ``env`` has the user's own functions."""
    if isinstance(value, list):
        return tuple([decode(each, env) for each in value])
    if not isinstance(value, dict):
        return value
    match value.get("type"):
        case None:
            return {key: decode(each, env) for key, each in value.items()}
        case "number":
            return float(value["value"])
        case "array":
            return np.array(value["values"], dtype=DTYPES[value["element"]]).reshape(value["shape"])
        case "mapping":
            return dict(decode(value["items"], env))
    kind = RECORDS[value["type"]]
    fields = {field: decode(each, env) for field, each in value.items() if field != "type"}
    return kind.__from_record__(fields, env) if hasattr(kind, "__from_record__") else kind(**fields)
