"""The vocabulary of a Marian model is a SentencePiece file, and perhaps a table of ids."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self
from unicodedata import is_normalized, normalize

from sentencepiece import SentencePieceProcessor

from paratune.corpus.lines import UNDECODABLE, one_line
from paratune.engines.marian_format.folder import VOCABULARY, VocabularyFiles
from paratune.engines.vocabulary.codec import LANGUAGE_TAG
from paratune.engines.vocabulary.id_maps import read_table, write_table
from paratune.engines.vocabulary.language_codes import TargetTags
from paratune.engines.vocabulary.sided_codec import SidedCodec
from paratune.errors import InputError
from paratune.storage.location import File
from paratune.text.languages import Languages

EOS, UNK = 0, 1  # `vocab` and Marian choose these ids. OPUS-MT's vocabularies may have others.
_SPACE_MARK = "▁"  # SentencePiece writes a space as this character.


class Subwords:
    def __init__(self, file: File, table: File | None = None) -> None:
        with file.open() as stream:
            self.serialised = stream.read()
        try:
            self._processor = SentencePieceProcessor()
            self._processor.LoadFromSerializedProto(self.serialised)
        except (RuntimeError, OSError, ValueError) as error:
            raise InputError(f"{file} is not a SentencePiece model. Check the path.") from error
        self.table = read_table(table) if table else {}  # Without one, SentencePiece's ids count.
        self.entries: list[str] = self._processor.id_to_piece(list(range(len(self._processor))))
        if table:
            pieces = {index: piece for piece, index in self.table.items()}
            self.entries = [pieces.get(index, "") for index in range(max(pieces, default=0) + 1)]
        if not {"</s>", "<unk>"} <= set(self.entries):
            raise InputError(
                f"{table or file} must have the entries </s> and <unk>. "
                "Make one with `paratune vocab`, or put the model's vocab.yml beside it."
            )
        self.eos, self.unknown = self.entries.index("</s>"), self.entries.index("<unk>")
        # Only a vocabulary that normalises nothing, and has byte fallback, gives this text back.
        probe = "\U0010fffd²  ²"
        self._keeps_text = self._processor.decode(self._processor.encode(probe)) == probe

    def __len__(self) -> int:
        return len(self.entries)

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


class MarianCodec(SidedCodec[Subwords]):
    @classmethod
    def open(
        cls,
        source: VocabularyFiles,
        target: VocabularyFiles | None = None,
        languages: Languages | None = None,
        model: object = "The model",
    ) -> Self:
        first = Subwords(*source)
        second = Subwords(*target) if target and target.names() != source.names() else first
        return cls(first, second, TargetTags(first.table, languages, model))

    def source_words(self, texts: Sequence[str]) -> list[list[int]]:
        """Reads decomposed accents as composed ones, if the vocabulary knows those better."""
        return [
            ids if is_normalized("NFC", text) else self._shorter_form(text, ids)
            for text, ids in zip(texts, self.source.encode(texts), strict=True)
        ]

    def decode(self, ids: Sequence[int]) -> str:
        return self.target.decode(ids)

    def save(self, folder: Path) -> None:
        if self.source is self.target and not self.source.table:
            (folder / VOCABULARY).write_bytes(self.source.serialised)
            return
        for name, side in (("source", self.source), ("target", self.target)):
            (folder / f"{name}.spm").write_bytes(side.serialised)
            if side.table:
                write_table(folder / f"{name}.vocab.yml", side.table)

    def _shorter_form(self, source: str, ids: list[int]) -> list[int]:
        return min(ids, *self.source.encode([normalize("NFC", source)]), key=len)
