"""`vocab` learns one SentencePiece vocabulary for both languages."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, filterfalse
from pathlib import Path
from typing import Any, ClassVar

from paratune.cleaning.held_out import HeldOut
from paratune.corpus.assembling import sample
from paratune.corpus.lines import one_line
from paratune.corpus.pairs import usable
from paratune.corpus.parallel import Corpus
from paratune.corpus.texts import Text
from paratune.engines.marian_format.folder import VOCABULARY
from paratune.errors import InputError
from paratune.storage.output import Out, produce
from paratune.storage.result import Result
from paratune.storage.task import Task
from paratune.storage.workspace import Workspace


@dataclass(frozen=True)
class VocabularyTask(Task):
    command: ClassVar[str] = "vocab"
    kind: ClassVar[str] = "vocabulary"
    revision: ClassVar[int] = 2

    data: tuple[Corpus, ...]
    texts: tuple[Text, ...] = ()
    size: int = 32000  # This is an upper limit, since a small corpus has fewer subwords.
    symbols: tuple[str, ...] = ("<BT>",)  # They are never split, so that they can serve as tags.
    sample: int = 2_000_000
    seed: int = 1
    held_out: HeldOut = field(default_factory=HeldOut)


def build_vocabulary(task: VocabularyTask, out: Out) -> Result:
    def work(workspace: Workspace) -> None:
        workspace.counts.update(learn_vocabulary(task, workspace.files / VOCABULARY))

    return produce(task, out, work)


def learn_vocabulary(task: VocabularyTask, path: Path) -> dict[str, Any]:
    from sentencepiece import SentencePieceProcessor

    left_out: dict[str, int] = {}
    sides = (side for c in task.data for pair in usable(c.pairs(), left_out) for side in pair)
    lines: Iterable[str] = chain(sides, *(text.lines() for text in task.texts))
    lines = filterfalse(task.held_out.matcher(), lines)
    sentences = sample(filter(str.strip, map(one_line, lines)), task.sample, task.seed)
    if not sentences:
        raise InputError(
            "There is no text to learn a vocabulary from. Check --data, and any --dev."
        )
    path.write_bytes(_train(sentences, task.size, task.symbols))
    size = len(SentencePieceProcessor(str(path)))
    return {"sentences": len(sentences), "size": size, "dropped": left_out}


def _train(sentences: list[str], size: int, symbols: Sequence[str]) -> bytes:
    from sentencepiece import SentencePieceTrainer

    from paratune.engines.vocabulary.subwords import EOS, UNK

    model = io.BytesIO()
    try:
        SentencePieceTrainer.train(
            sentence_iterator=(sentence.strip(" ") for sentence in sentences),
            model_writer=model,
            vocab_size=size,
            hard_vocab_limit=False,
            byte_fallback=True,  # A character that was never seen can still be spelt in bytes.
            # The default would rewrite the text, and turn 10⁶ into 106, for example.
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            user_defined_symbols=list(symbols),
            eos_id=EOS,
            unk_id=UNK,
            bos_id=-1,
            minloglevel=2,
        )
    except (RuntimeError, ValueError) as error:
        reason = str(error).rpartition("] ")[2].split(" Increase")[0]
        raise InputError(
            f"No vocabulary of {size} entries can be learnt: {reason} "
            "It needs 256 entries for bytes and one for each character. Try a larger size."
        ) from error
    return model.getvalue()
