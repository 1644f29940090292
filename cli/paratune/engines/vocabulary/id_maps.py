"""Reads and writes Marian's tables of ids, which are YAML, JSON or a plain list."""

import json
from pathlib import Path
from typing import Any

import yaml

from paratune.corpus.lines import format_of, read_lines
from paratune.errors import InputError
from paratune.storage.location import File

# OPUS-MT's pieces hold control characters, which Marian reads as any other. PyYAML refuses them or
# takes them for line breaks, so private-use characters stand in for them while it parses.
_CONTROLS = [*range(9), *range(11, 32), *range(0x7F, 0xA0), 0x2028, 0x2029, 0xFEFF, 0xFFFE, 0xFFFF]
_HIDE = {code: 0x100000 + code for code in _CONTROLS}
_RESTORE = {stand_in: code for code, stand_in in _HIDE.items()}


def read_table(file: File) -> dict[str, int]:
    """Returns each piece's id. As in Marian, a repeated piece counts once, and ids may skip."""
    ids: dict[str, int] = {}
    if format_of(file.name) not in (".yml", ".yaml", ".json"):
        for piece in read_lines(file):
            ids.setdefault(piece, len(ids))
        return ids
    text = "\n".join(line.translate(_HIDE) for line in read_lines(file, limit=-1))
    try:
        # The nodes keep pieces such as "no", "null" and "1" as text.
        root: Any = yaml.compose(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        for key, index in root.value:
            ids.setdefault(key.value.translate(_RESTORE), int(index.value))
    except yaml.YAMLError as error:
        raise InputError(f"{file} is not a Marian vocabulary: {error}") from error
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"{file} is not a Marian vocabulary of `piece: id` lines.") from error
    # Gaps are rare, so a much larger id is a mistake, and would only fill the memory.
    if len(set(ids.values()) & set(range(2 * len(ids)))) < len(ids):
        raise InputError(f"{file} is not a Marian vocabulary: its ids do not count up from 0.")
    return ids


def write_table(path: Path, ids: dict[str, int]) -> None:
    lines = (f"{json.dumps(piece, ensure_ascii=False)}: {ids[piece]}\n" for piece in ids)
    path.write_bytes("".join(lines).encode())
