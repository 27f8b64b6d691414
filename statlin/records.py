"""The kinds of value that a model file may hold, each under a name that never changes."""

from collections.abc import Callable

RECORDS: dict[str, type] = {}


def record[Kind: type](name: str) -> Callable[[Kind], Kind]:
    """Let a frozen dataclass or a named tuple be stored, field by field.

    Its fields may hold None, booleans, numbers, text, tuples, lists, dicts, arrays of numbers and other records.
    The name and the fields' names are part of the file's format, which docs/model-file.md lists. A later
    release may add a field with a default, and nothing else.
    """

    def register(kind: Kind) -> Kind:
        RECORDS[name] = kind
        return kind

    return register
