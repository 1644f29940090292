"""A joint SentencePiece vocabulary with Marian's special ids."""

from collections.abc import Sequence

from sentencepiece import SentencePieceProcessor

from paratune.corpus.lines import one_line
from paratune.errors import InputError
from paratune.storage.location import File

EOS, UNK = 0, 1
_SENTENCE_ENDS = tuple(".!?;。！？；।؟")


class Subwords:
    def __init__(self, file: File) -> None:
        with file.open() as stream:
            self.serialised = stream.read()
        try:
            self._processor = SentencePieceProcessor()
            self._processor.LoadFromSerializedProto(self.serialised)
        except (RuntimeError, OSError, ValueError) as error:
            raise InputError(f"{file} is not a SentencePiece model. Check the path.") from error
        if (self._processor.eos_id(), self._processor.unk_id()) != (EOS, UNK):
            raise InputError(
                f"{file} must have </s> as id {EOS} and <unk> as id {UNK}. "
                "Make one with `paratune vocab`."
            )

    def __len__(self) -> int:
        return len(self._processor)

    def entries(self) -> list[str]:
        return list(self._processor.id_to_piece(list(range(len(self)))))

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """Each text's ids, with EOS at the end."""
        return list(self._processor.encode(list(map(one_line, texts)), add_eos=True, num_threads=1))

    def pieces(self, text: str) -> list[str]:
        return list(self._processor.encode(one_line(text), out_type=str))

    def decode(self, ids: Sequence[int]) -> str:
        return one_line(self._processor.decode(list(ids))).strip()

    def split_long(self, ids: list[int], limit: int) -> list[list[int]]:
        """Parts of at most `limit` ids before their EOS, cut after a sentence or else a word."""
        parts, start = [], 0
        while len(ids) - 1 - start > limit:
            pieces = self._processor.id_to_piece(ids[start : start + limit + 1])
            cuts = range(limit, 0, -1)
            sentence = next((c for c in cuts if pieces[c - 1].endswith(_SENTENCE_ENDS)), 0)
            cut = sentence or next((c for c in cuts if pieces[c].startswith("▁")), limit)
            parts.append([*ids[start : start + cut], EOS])
            start += cut
        return [*parts, ids[start:]]
