"""Write and read the model file. docs/model-file.md describes it."""

import hashlib
import json
import os
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from statlin.errors import MissingFunctionError, StatlinError
from statlin.storage.values import decode, encode

FORMAT = "statlin model"
FORMAT_VERSION = 1
MOST_BYTES = 1_000_000_000
OPENING = 4_096  # bytes within which a large file must name its format
LARGE = 10_000_000


def write(fit: Any, path: Any) -> None:
    """Write a fit. The file appears whole or not at all."""
    target = _as_path(path).resolve()
    model = encode(fit)
    content = {"format": FORMAT, "format_version": FORMAT_VERSION, "sha256": checksum(model), "model": model}
    text = json.dumps(content, allow_nan=False, separators=(",", ":"))
    if len(text) > MOST_BYTES:
        raise StatlinError(f"This model would take {len(text):,} bytes, and a model file may have {MOST_BYTES:,}.")
    unfinished = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with unfinished.open("x", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(target)
    except OSError as error:
        raise StatlinError(f"Cannot write {str(path)!r}: {error.strerror}.") from None
    finally:
        if unfinished.exists():
            unfinished.unlink()


def read(path: Any, env: Mapping[str, Any]) -> Any:
    """The value in a model file."""
    name = repr(str(path))
    try:
        content = json.loads(_contents(_as_path(path), name), parse_constant=_refuse_constant)
    except StatlinError:
        raise
    except ValueError, RecursionError:
        raise StatlinError(f"{name} is damaged or is not a statlin model file: it is not valid JSON.") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise StatlinError(f"{name} is not a statlin model file. Those are written by fit.save(path).")
    version = content.get("format_version")
    if type(version) is int and version > FORMAT_VERSION:
        raise StatlinError(
            f"{name} has format version {version}, and this statlin reads {FORMAT_VERSION}. Upgrade to a newer one."
        )
    damaged = StatlinError(f"{name} is damaged: it has been changed since it was saved. Save the fit again.")
    try:
        if type(version) is not int or version < 1 or content["sha256"] != checksum(content["model"]):
            raise damaged
        return decode(content["model"], env)
    except MissingFunctionError:
        raise
    except ArithmeticError, AssertionError, AttributeError, LookupError, RecursionError, TypeError, ValueError:
        raise damaged from None


def checksum(model: Any) -> str:
    """The SHA-256 of a model's JSON, with sorted keys and no spaces, so that the file's own layout is free."""
    return hashlib.sha256(json.dumps(model, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _as_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise StatlinError(f'This needs the path of a file, such as "model.json"; got a {type(path).__name__}.')
    return Path(path).expanduser()


def _contents(path: Path, name: str) -> bytes:
    """A file's bytes. One that is too large, or is large and foreign, is refused before it is read."""
    try:
        size = path.stat().st_size
        if size > MOST_BYTES:
            raise StatlinError(f"{name} is too large: it has {size:,} bytes, and a model file at most {MOST_BYTES:,}.")
        with path.open("rb") as file:
            opening = file.read(OPENING)
            if size > LARGE and FORMAT.encode() not in opening:
                raise StatlinError(
                    f"{name} is large ({size:,} bytes), and does not begin as a statlin model file does."
                )
            return opening + file.read(max(size - OPENING, 0))
    except OSError as error:
        raise StatlinError(f"Cannot read {name}: {error.strerror}.") from None


def _refuse_constant(word: str) -> NoReturn:
    raise ValueError(word)
