"""Model files: JSON with a version and a checksum. Loading one runs no code."""

import hashlib
import json
import types
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from tunedinia_power.errors import InputError
from tunedinia_power.files.atomic import FilePath, write_gzipped_by_name
from tunedinia_power.predict.models.regressors.forest import Integers
from tunedinia_power.predict.models.tables.table import Floats
from tunedinia_power.store.jsonfiles import canonical, check_version, read_json_text

FORMAT_VERSION = 5
"""Each version added fields, which are None where an earlier file lacks them."""

_MARK = "tunedinia_power_model"
Stored = TypeVar("Stored")


def write_document(path: FilePath, content: object) -> None:
    """`content` is a dataclass. The file is gzipped if its name ends in .gz."""
    plain = _encode(content)
    text = canonical({_MARK: FORMAT_VERSION, "sha256": _checksum(plain), "model": plain}) + "\n"
    write_gzipped_by_name(path, text)


def read_document(path: FilePath) -> dict[str, Any]:
    try:
        document = json.loads(read_json_text(path))
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a model file, or was cut short: {error}") from error
    if not isinstance(document, dict) or _MARK not in document:
        raise InputError(f"{path} is not a model file; `model fit` writes one")
    if document[_MARK] not in range(1, FORMAT_VERSION):
        check_version(document[_MARK], FORMAT_VERSION, path)
    content = document.get("model")
    if not isinstance(content, dict) or document.get("sha256") != _checksum(content):
        raise InputError(f"{path} is damaged or was edited: its checksum is wrong. Fit the model again")
    return content


def decode(kind: type[Stored], content: Any, **ready: object) -> Stored:
    """A dataclass from its plain form, led by its annotations. Fields in `ready` are taken as they are."""
    hints = get_type_hints(kind)
    absent = [name for name in hints if name not in content and getattr(kind, name, "required") is None]
    stored = {name: _decode(hint, content[name]) for name, hint in hints.items() if name not in (*ready, *absent)}
    return kind(**stored, **ready)


def _decode(hint: Any, content: Any) -> Any:
    if hint in (Floats, Integers):
        return np.array(content, dtype=np.float64 if hint == Floats else np.int64)
    if get_origin(hint) is types.UnionType:
        return None if content is None else _decode(get_args(hint)[0], content)
    if get_origin(hint) is list:
        return [_decode(get_args(hint)[0], item) for item in content]
    if get_origin(hint) is dict:
        return {str(name): _decode(get_args(hint)[1], item) for name, item in content}
    return decode(hint, content) if is_dataclass(hint) else hint(content)  # type: ignore[arg-type]


def _encode(value: Any) -> Any:
    if is_dataclass(value):
        return {field.name: _encode(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, dict):
        return [[name, _encode(item)] for name, item in value.items()]  # as pairs, to keep the order
    return [_encode(item) for item in value] if isinstance(value, list) else value


def _checksum(plain: object) -> str:
    return hashlib.sha256(canonical(plain).encode()).hexdigest()
