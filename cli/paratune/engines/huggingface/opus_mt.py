"""The vocabularies of an OPUS-MT model that has been converted from Marian to transformers.

transformers' tokeniser loads and saves them. It does not apply them, because with a vocabulary for
each side it looks up the source's pieces in the target's, and the target's EOS in the source's.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from paratune.corpus.lines import one_line
from paratune.engines.huggingface.pretrained import Pretrained
from paratune.engines.vocabulary.codec import LANGUAGE_TAG
from paratune.engines.vocabulary.language_codes import TargetTags
from paratune.engines.vocabulary.sided_codec import SidedCodec
from paratune.errors import InputError
from paratune.text.languages import Languages


class _Side:
    def __init__(self, subwords: Any, ids: dict[str, int], size: int) -> None:
        self.subwords, self.ids = subwords, ids
        self.serialised: bytes = subwords.serialized_model_proto()
        pieces = {index: piece for piece, index in ids.items()}
        self.entries = [pieces.get(index, "") for index in range(size)]
        self.eos, self.unknown = ids["</s>"], ids["<unk>"]

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return [[self.ids.get(p, self.unknown) for p in self._pieces(text)] for text in texts]

    def has_common_pieces(self) -> bool:
        common = self.subwords.id_to_piece(list(range(min(1000, len(self.subwords)))))
        return 2 * sum(piece in self.ids for piece in common) >= len(common)

    def _pieces(self, text: str) -> list[str]:
        tag = LANGUAGE_TAG.match(text)
        pieces = self.subwords.encode(one_line(text[tag.end() :] if tag else text), out_type=str)
        return [tag[0], *pieces] if tag else list(pieces)


class OpusMtCodec(SidedCodec[_Side]):
    def __init__(self, pretrained: Pretrained, languages: Languages | None) -> None:
        config, tokenizer = pretrained.config, pretrained.tokenizer()
        self._tokenizer, ids = tokenizer, tokenizer.get_vocab()
        source = _Side(tokenizer.spm_source, ids, config.vocab_size)
        target = _Side(
            tokenizer.spm_target,
            tokenizer.target_encoder if tokenizer.separate_vocabs else ids,
            config.vocab_size
            if config.share_encoder_decoder_embeddings
            else config.decoder_vocab_size,
        )
        if not (source.has_common_pieces() and target.has_common_pieces()):
            raise InputError(
                f"{pretrained.model}: vocab.json lacks most of the subwords of source.spm or "
                "target.spm, so the model would read or write nonsense. Use the model's original "
                "Marian folder, which has the vocabularies of both sides."
            )
        super().__init__(source, target, TargetTags(ids, languages, pretrained.model))
        self.start, self.positions = [config.decoder_start_token_id], config.max_position_embeddings
        self._pad = target.ids.get("<pad>", self.unknown)
        self.banned = [index for index in (self.unknown, self._pad) if index < self.outputs]

    @property
    def outputs(self) -> int:
        """The conversion appends <pad>. Marian never learnt to give it a probability of zero."""
        return self._pad if self._pad == self.sizes[1] - 1 else self.sizes[1]

    def decode(self, ids: Sequence[int]) -> str:
        pieces = [self.target.entries[index] for index in ids if index != self.unknown]
        # A joint vocabulary also has the source's pieces, which SentencePiece leaves as they are.
        return one_line(self.target.subwords.decode_pieces(pieces).replace("▁", " ")).strip()

    def save(self, folder: Path) -> None:
        self._tokenizer.save_pretrained(folder)
