"""Writes a model for CTranslate2 alone, so that a server needs neither paratune nor torch."""

import json
import shutil
from pathlib import Path
from typing import NamedTuple

from paratune.engines.vocabulary.codec import Codec
from paratune.engines.vocabulary.subwords import MarianCodec

_PROGRAM = '''"""Translates standard input, one sentence a line."""

import sys
from pathlib import Path

import ctranslate2
import {library}

folder = Path(__file__).parent
translator = ctranslate2.Translator(str(folder))
{load}
source_prefix, target_prefix = {source_prefix!r}, {target_prefix!r}

for line in map(str.strip, sys.stdin):
    if not line:
        print()
        continue
    pieces = source_prefix + {encode}
    (result,) = translator.translate_batch(
        [pieces],
        [target_prefix],
        beam_size=4,
        disable_unk=True,
        max_input_length=0,
        # This is the limit of `paratune decode`: about twice the source, plus ten.
        max_decoding_length=min(16 * (len(pieces) // 8 + 1) + 10, {positions}),
    )
    pieces = result.hypotheses[0][len(target_prefix) :]
    print({decode})
'''


class _Subwords(NamedTuple):
    """The parts of the program that depend on the kind of vocabulary."""

    library: str
    load: str
    encode: str
    decode: str


_SENTENCEPIECE = _Subwords(
    "sentencepiece",
    'source = sentencepiece.SentencePieceProcessor(str(folder / "source.spm"))\n'
    'target = sentencepiece.SentencePieceProcessor(str(folder / "target.spm"))',
    "source.encode(line, out_type=str)",
    'target.decode(pieces).replace("\\u2581", " ").strip()',
)
_TRANSFORMERS = _Subwords(
    "transformers",
    'tokenizer = transformers.AutoTokenizer.from_pretrained(folder / "tokenizer")',
    "tokenizer.tokenize(line)",
    "tokenizer.decode(tokenizer.convert_tokens_to_ids(pieces), skip_special_tokens=True)",
)


def write_standalone(converted: Path, codec: Codec, folder: Path) -> None:
    """`converted` is the cached conversion, whose tokens are numbers. Here they are subwords."""
    shutil.copytree(converted, folder, dirs_exist_ok=True)
    if isinstance(codec, MarianCodec):
        (folder / "source.spm").write_bytes(codec.source.serialised)
        (folder / "target.spm").write_bytes(codec.target.serialised)
        subwords, source, target = _SENTENCEPIECE, codec.source.entries, codec.target.entries
    else:
        codec.save(folder / "tokenizer")
        # A network may have more rows than its tokeniser has subwords, as T5's does.
        known = enumerate(codec.source_pieces(range(max(codec.sizes))))
        source = target = [piece or f"<unused {number}>" for number, piece in known]
        subwords = _TRANSFORMERS
    _name_tokens(folder, codec, source, target)
    program = _PROGRAM.format(
        **subwords._asdict(),
        positions=codec.positions - len(codec.start),
        source_prefix=[source[index] for index in codec.source_prefix()],
        target_prefix=[target[index] for index in codec.start[1:]],
    )
    (folder / "translate.py").write_text(program, encoding="utf-8")


def _name_tokens(folder: Path, codec: Codec, source: list[str], target: list[str]) -> None:
    # CTranslate2 keeps one file for two vocabularies of the same size, though their words differ.
    files = {path.name.partition("_")[0]: path for path in folder.glob("*_vocabulary.json")}
    sizes = {side: len(json.loads(path.read_bytes())) for side, path in files.items()}
    for path in files.values():
        path.unlink()
    for side, pieces in (("source", source), ("target", target)):
        size = sizes.get(side) or sizes["shared"]
        (folder / f"{side}_vocabulary.json").write_text(json.dumps(pieces[:size]))
    config = json.loads((folder / "config.json").read_bytes())
    config.update(
        bos_token=target[codec.eos],
        eos_token=target[codec.eos],
        unk_token=target[codec.unknown],
        decoder_start_token=target[int(config["decoder_start_token"])],
        add_source_eos=True,
    )
    (folder / "config.json").write_text(json.dumps(config, indent=2))
