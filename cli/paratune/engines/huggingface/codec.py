"""A Hugging Face tokeniser, with the prefix or language codes that its family of models needs."""

import re
from collections.abc import Sequence
from pathlib import Path

from paratune.corpus.lines import one_line
from paratune.engines.huggingface.pretrained import Pretrained
from paratune.engines.model_path import ModelPath
from paratune.engines.vocabulary.codec import Codec, TargetTags, own_code
from paratune.engines.vocabulary.subwords import MarianCodec, Subwords
from paratune.errors import InputError
from paratune.storage.local import LocalPath
from paratune.text.languages import Languages, language_name, primary_language

_NLLB_CODE = re.compile(r"[a-z]{3}_[A-Z][a-z]{3}")
# MADLAD also has tags for countries, scripts and tasks, such as <2NL>, <2Thai> and <2translate>.
_MADLAD_TAG = re.compile(r"<2([a-z]{2,3}(_\w+)?)>")


def open_codec(model: ModelPath, languages: Languages | None) -> Codec:
    pretrained = Pretrained(model)
    family = pretrained.config.model_type
    if family == "marian":
        return OpusMtCodec(pretrained, languages)
    if family not in ("m2m_100", "mbart", "t5", "mt5"):
        raise InputError(
            f"{model} is of the type {family}. OPUS-MT, T5, MADLAD, M2M100, NLLB and mBART-50 "
            "models can translate, and a causal language model can be an --lm."
        )
    if languages is None:
        raise InputError(f"{model} knows several languages. Give --src-lang and --tgt-lang.")
    return MultilingualCodec(pretrained, languages)


class MultilingualCodec(Codec):
    """Serves the models that have one vocabulary for all their languages."""

    def __init__(self, pretrained: Pretrained, languages: Languages) -> None:
        self._model, self._tokenizer = pretrained.model, pretrained.tokenizer()
        self._vocabulary: dict[str, int] = self._tokenizer.get_vocab()
        config = pretrained.config
        self.eos, self.start = self._tokenizer.eos_token_id, [config.decoder_start_token_id]
        self.unknown = self._tokenizer.unk_token_id
        self.source_eos, self.source_unknown = self.eos, self.unknown
        self.banned = [self.unknown, self._tokenizer.pad_token_id]
        self.sizes = config.vocab_size, config.vocab_size
        self.positions = getattr(config, "max_position_embeddings", self.positions)
        if config.model_type == "mbart" and not self._tokenizer.prefix_tokens:
            raise InputError(
                f"{self._model} is a first-generation mBART. Only mBART-50 can translate."
            )
        if config.model_type in ("m2m_100", "mbart"):
            self._prefix = [self._language_token(languages.source)]
            self.start.append(self._language_token(languages.target))
        else:
            task = [self._t5_task(languages)]
            (self._prefix,) = self._tokenizer(task, add_special_tokens=False)["input_ids"]

    def source_words(self, texts: Sequence[str]) -> list[list[int]]:
        if not texts:
            return []
        # If the user's text spells a special token, such as </s>, that stays text.
        options = {"add_special_tokens": False, "split_special_tokens": True}
        rows = self._tokenizer(list(map(one_line, texts)), **options)["input_ids"]
        # T5's tokeniser gives an unknown character the id 2, which in MADLAD ends the sentence.
        return [[self.unknown if i == self.eos else i for i in ids] for ids in rows]

    def target_words(self, texts: Sequence[str]) -> list[list[int]]:
        """The tokeniser's mode for targets would only add a language, which M2M100 leaves unset."""
        return self.source_words(texts)

    def source_pieces(self, ids: Sequence[int]) -> list[str]:
        return list(self._tokenizer.convert_ids_to_tokens(ids))

    def source_prefix(self) -> list[int]:
        return self._prefix

    def decode(self, ids: Sequence[int]) -> str:
        options = {"skip_special_tokens": True, "clean_up_tokenization_spaces": False}
        return one_line(self._tokenizer.decode(list(ids), **options)).strip()

    def identity(self) -> object:
        return self._vocabulary, self._prefix, self.start, self.sizes

    def save(self, folder: Path) -> None:
        self._tokenizer.save_pretrained(folder)

    def _language_token(self, language: str) -> int:
        nllb = {token: i for token, i in self._vocabulary.items() if _NLLB_CODE.fullmatch(token)}
        known: dict[str, int] = nllb or getattr(self._tokenizer, "lang_code_to_id", {})
        return known[own_code(language, known, self._model)]

    def _t5_task(self, languages: Languages) -> str:
        if codes := [tag[1] for tag in map(_MADLAD_TAG.fullmatch, self._vocabulary) if tag]:
            return f"<2{own_code(languages.target, codes, self._model)}>"
        return f"translate {_name(languages.source)} to {_name(languages.target)}:"


def _name(code: str) -> str:
    """T5 was trained on the names of languages, without their regions."""
    return language_name(primary_language(code))


class OpusMtCodec(MarianCodec):
    """The vocabularies of an OPUS-MT model that has been converted from Marian to transformers.

    transformers' tokeniser only loads and saves them. With a vocabulary for each side, it would
    look up the source's pieces in the target's, and the target's EOS in the source's.
    """

    def __init__(self, pretrained: Pretrained, languages: Languages | None) -> None:
        config, folder = pretrained.config, LocalPath(pretrained.folder)
        self._tokenizer = tokenizer = pretrained.tokenizer()
        source = Subwords(folder / "source.spm", tokenizer.get_vocab())
        target_table = tokenizer.target_encoder if tokenizer.separate_vocabs else source.table
        target = Subwords(folder / "target.spm", target_table)
        # The network may have more rows than the tables have pieces.
        is_shared = config.share_encoder_decoder_embeddings
        sizes = config.vocab_size, config.vocab_size if is_shared else config.decoder_vocab_size
        for side, size in zip((source, target), sizes, strict=True):
            side.entries = [*side.entries, *[""] * size][:size]
        if not (source.has_common_pieces() and target.has_common_pieces()):
            raise InputError(
                f"{pretrained.model}: vocab.json lacks most of the subwords of source.spm or "
                "target.spm, so the model would read or write nonsense. Use the model's original "
                "Marian folder, which has the vocabularies of both sides."
            )
        super().__init__(source, target, TargetTags(source.table, languages, pretrained.model))
        self.start, self.positions = [config.decoder_start_token_id], config.max_position_embeddings
        self._pad = target.table.get("<pad>", self.unknown)
        self.banned = [index for index in (self.unknown, self._pad) if index < self.outputs]

    @property
    def outputs(self) -> int:
        """The conversion appends <pad>. Marian never learnt to give it a probability of zero."""
        return self._pad if self._pad == self.sizes[1] - 1 else self.sizes[1]

    def decode(self, ids: Sequence[int]) -> str:
        return super().decode([index for index in ids if index != self.unknown])

    def save(self, folder: Path) -> None:
        self._tokenizer.save_pretrained(folder)
