"""Takes the maker's paths out of the files that an export hands to other people."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from paratune.storage.local import LocalPath
from paratune.storage.result import MANIFEST, readable_result

# The files in which Marian, transformers and COMET note where a model and its data were.
_SETTINGS = re.compile(r".*(config|state).*\.json|.*decoder\.yml|hparams\.yaml|README.*")
_ROOT = r"(?:(?:s3|gs|az)://|~?/|\.\./)"
# Matches the folders in /home/me/model.npz. Only a path in quotes can be known to hold spaces.
_FOLDERS = re.compile(
    rf"""(?<=name_or_path":\ ") [^"]*/ (?=[^"])
    | (?<=["']) {_ROOT} (?:[^\s"'/][^"'\n/]*/)+
    | (?<![^\s\[(,=`]) {_ROOT} (?:[^\s"'/\])]+/)+""".encode(),
    re.VERBOSE,
)


def remove_paths(folder: Path) -> None:
    """Edits the copied models in this folder. Their translations and scores stay the same."""
    from paratune.storage.manifest import StoredFile

    for file in filter(Path.is_file, folder.rglob("*")):
        if _SETTINGS.fullmatch(file.name):
            file.write_bytes(_FOLDERS.sub(b"", file.read_bytes()))
        elif file.suffix in (".spm", ".model") and file.stat().st_size < 1 << 26:
            file.write_bytes(_without_training_paths(file.read_bytes()))
    # A manifest holds the checksums of those below it, so the deepest comes first.
    for file in sorted(folder.rglob(MANIFEST), key=lambda path: -len(path.parts)):
        if result := readable_result(LocalPath(file.parent)):
            manifest = result.manifest.shareable()
            manifest.files = {name: StoredFile.of(file.parent / name) for name in manifest.files}
            file.write_bytes(manifest.serialised())


def without_paths(value: Any, paths: Iterable[str]) -> Any:
    """Cuts each of these paths to its last part, in all strings of a JSON value.

    A metric that was spelt comet:/home/me/kiwi becomes comet:kiwi.
    """
    longest_first = sorted((p for p in paths if "/" in p.rstrip("/")), key=len, reverse=True)
    if isinstance(value, dict):
        items = (without_paths(list(item), longest_first) for item in value.items())
        return dict(items)
    if isinstance(value, list):
        return [without_paths(item, longest_first) for item in value]
    for path in longest_first if isinstance(value, str) else ():
        value = value.replace(path, PurePosixPath(path).name)
    return value


def _without_training_paths(model: bytes) -> bytes:
    """Blanks the `input` and `model_prefix` that SentencePiece keeps in a vocabulary.

    Its own module cannot edit them without the protobuf library. They are the first fields of
    `trainer_spec`, which is field 2. Bytes that are no such model have no such fields.
    """
    edited = bytearray(model)
    for number, spec in _string_fields(model, 0, len(model)):
        for inner, text in _string_fields(model, spec.start, spec.stop) if number == 2 else ():
            if inner in (1, 2):
                edited[text] = b"-" * (text.stop - text.start)
    return bytes(edited)


def _string_fields(data: bytes, at: int, end: int) -> Iterator[tuple[int, slice]]:
    """Yields the number and place of the length-delimited fields that open a protobuf message."""
    while at < end and data[at] in (0x0A, 0x12):
        number, size, shift = data[at] >> 3, 0, 0
        while (at := at + 1) < end:
            size, shift = size | (data[at] & 0x7F) << shift, shift + 7
            if data[at] < 0x80:
                break
        if (at := at + 1 + size) <= end:
            yield number, slice(at - size, at)
