"""The vocabulary of a Marian model: for each side a SentencePiece file, and perhaps a table.

SentencePiece splits text into pieces. The table, which OPUS-MT models have, gives them other ids.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self
from unicodedata import is_normalized, normalize

import yaml
from sentencepiece import SentencePieceProcessor

from paratune.corpus.lines import UNDECODABLE, format_of, one_line, read_lines
from paratune.engines.marian_format.folder import VOCABULARY, VocabularyFiles
from paratune.engines.vocabulary.codec import LANGUAGE_TAG, Codec, TargetTags
from paratune.errors import InputError
from paratune.storage.location import File
from paratune.text.languages import Languages

EOS, UNK = 0, 1  # `vocab` and Marian choose these ids. OPUS-MT's vocabularies may have others.
_SPACE_MARK = "▁"  # SentencePiece writes a space as this character.
# OPUS-MT's pieces hold control characters, which Marian reads as any other. PyYAML refuses them or
# takes them for line breaks, so private-use characters stand in for them while it parses.
_CONTROLS = [*range(9), *range(11, 32), *range(0x7F, 0xA0), 0x2028, 0x2029, 0xFEFF, 0xFFFE, 0xFFFF]
_HIDE = {code: 0x100000 + code for code in _CONTROLS}
_RESTORE = {stand_in: code for code, stand_in in _HIDE.items()}


class Subwords:
    """One side's vocabulary. `entries` has its pieces, in the order of their ids."""

    def __init__(self, file: File, table: dict[str, int] | None = None) -> None:
        with file.open() as stream:
            self.serialised = stream.read()
        try:
            self._processor = SentencePieceProcessor()
            self._processor.LoadFromSerializedProto(self.serialised)
        except (RuntimeError, OSError, ValueError) as error:
            raise InputError(f"{file} is not a SentencePiece model. Check the path.") from error
        self.table = table or {}  # Without one, SentencePiece's ids count.
        self.entries: list[str] = self._processor.id_to_piece(list(range(len(self._processor))))
        if table is not None:
            pieces = {index: piece for piece, index in self.table.items()}
            self.entries = [pieces.get(index, "") for index in range(max(pieces, default=0) + 1)]
        if not {"</s>", "<unk>"} <= set(self.entries):
            raise InputError(
                f"The vocabulary of {file} must have the entries </s> and <unk>. "
                "Make one with `paratune vocab`, or put the model's vocab.yml beside it."
            )
        self.eos, self.unknown = self.entries.index("</s>"), self.entries.index("<unk>")
        # Only a vocabulary that normalises nothing, and has byte fallback, gives this text back.
        probe = "\U0010fffd²  ²"
        self._keeps_text = self._processor.decode(self._processor.encode(probe)) == probe

    def has_common_pieces(self) -> bool:
        """Tells whether the table has most of SentencePiece's first 1,000 pieces."""
        common = self._processor.id_to_piece(list(range(min(1000, len(self._processor)))))
        return 2 * sum(piece in self.table for piece in common) >= len(common)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        if self.table:
            return [[self.table.get(p, self.unknown) for p in self.pieces(text)] for text in texts]
        rows = self._processor.encode(list(map(_trimmed, texts)), num_threads=1)
        return [
            self._processor.piece_to_id(self.pieces(text)) if _SPACE_MARK in text else ids
            for text, ids in zip(texts, rows, strict=True)
        ]

    def pieces(self, text: str) -> list[str]:
        if self.table and (tag := LANGUAGE_TAG.match(text)):
            return [tag[0], *self._split(text[tag.end() :])]
        if self._keeps_text and _SPACE_MARK in text:
            # SentencePiece would read the user's own mark as a space, so it is spelt in bytes. A
            # character that no vocabulary has holds its place while the rest is split.
            pieces = " ".join(self._split(text.replace(_SPACE_MARK, UNDECODABLE)))
            return pieces.replace(_byte_pieces(UNDECODABLE), _byte_pieces(_SPACE_MARK)).split(" ")
        return self._split(text)

    def decode(self, ids: Sequence[int]) -> str:
        if not self.table:
            return _trimmed(self._processor.decode(list(ids)))
        # A joint table also has the other side's pieces, which SentencePiece leaves as they are.
        text = self._processor.decode([self.entries[index] for index in ids])
        return _trimmed(text.replace(_SPACE_MARK, " "))

    def _split(self, text: str) -> list[str]:
        return list(self._processor.encode(_trimmed(text), out_type=str))


def _trimmed(text: str) -> str:
    """Spaces around a line are no part of its text, and a blank line has no text at all."""
    return "" if text.isspace() else one_line(text).strip(" ")


def _byte_pieces(character: str) -> str:
    return " ".join(f"<0x{byte:02X}>" for byte in character.encode())


class MarianCodec(Codec):
    def __init__(self, source: Subwords, target: Subwords, tags: TargetTags) -> None:
        self.source, self.target, self._tags = source, target, tags
        self.source_eos, self.source_unknown = source.eos, source.unknown
        self.eos, self.unknown = target.eos, target.unknown
        self.start, self.banned = [self.eos], [self.unknown]
        self.sizes = len(source.entries), len(target.entries)

    @classmethod
    def open(
        cls,
        source: VocabularyFiles,
        target: VocabularyFiles | None = None,
        languages: Languages | None = None,
        model: object = "The model",
    ) -> Self:
        def read(files: VocabularyFiles) -> Subwords:
            return Subwords(files.subwords, _read_table(files.table) if files.table else None)

        first = read(source)
        second = read(target) if target and target.names() != source.names() else first
        return cls(first, second, TargetTags(first.table, languages, model))

    def source_words(self, texts: Sequence[str]) -> list[list[int]]:
        """Reads decomposed accents as composed ones, if the vocabulary knows those better."""
        return [
            ids if is_normalized("NFC", text) else self._shorter_form(text, ids)
            for text, ids in zip(texts, self.source.encode(texts), strict=True)
        ]

    def target_words(self, texts: Sequence[str]) -> list[list[int]]:
        return self.target.encode(texts)

    def source_pieces(self, ids: Sequence[int]) -> list[str]:
        return [self.source.entries[index] for index in ids]

    def source_prefix(self) -> list[int]:
        return self._tags.prefix

    def prefix_for(self, ids: list[int]) -> list[int]:
        return self._tags.before(ids)

    def identity(self) -> object:
        return self.source.entries, self.target.entries, self._tags.prefix, self.start

    def decode(self, ids: Sequence[int]) -> str:
        return self.target.decode(ids)

    def save(self, folder: Path) -> None:
        if self.source is self.target and not self.source.table:
            (folder / VOCABULARY).write_bytes(self.source.serialised)
            return
        for name, side in (("source", self.source), ("target", self.target)):
            (folder / f"{name}.spm").write_bytes(side.serialised)
            if side.table:
                _write_table(folder / f"{name}.vocab.yml", side.table)

    def _shorter_form(self, source: str, ids: list[int]) -> list[int]:
        return min(ids, *self.source.encode([normalize("NFC", source)]), key=len)


def _read_table(file: File) -> dict[str, int]:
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


def _write_table(path: Path, ids: dict[str, int]) -> None:
    lines = (f"{json.dumps(piece, ensure_ascii=False)}: {ids[piece]}\n" for piece in ids)
    path.write_bytes("".join(lines).encode())
