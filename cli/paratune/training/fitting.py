"""`train` and `finetune`: prepares the settings, the vocabulary and the data, and runs."""

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from itertools import starmap

from paratune.engines.devices.hardware import Devices, visible_gpus
from paratune.engines.flaws import FlawTally
from paratune.engines.kinds.network import NetworkKind, choose_engine
from paratune.engines.learning import NewModel, Team
from paratune.engines.loading import open_codec
from paratune.engines.marian_format.checkpoint import read_architecture
from paratune.engines.marian_format.folder import VOCABULARY, VocabularyFiles
from paratune.engines.models import Model
from paratune.engines.vocabulary.codec import Codec
from paratune.engines.vocabulary.subwords import MarianCodec
from paratune.errors import InputError, ParatuneError
from paratune.storage.destination import Destination, current_result
from paratune.storage.locate import locate
from paratune.storage.location import Location
from paratune.storage.output import Out, contribute, produce
from paratune.storage.result import Result
from paratune.storage.workspace import Workspace
from paratune.training.encoded import (
    HASHES,
    IDS,
    INDEX,
    EncodedFiles,
    Encoder,
    Layout,
    numbered_chunks,
    restore_hashes,
    rows_among,
)
from paratune.training.encoding import local_file, open_encoded
from paratune.training.loop import saved_state
from paratune.training.run import TrainingRun, validator_for
from paratune.training.settings import PRESETS, Optimisation
from paratune.training.tasks import (
    ONLY_TORCH_SPANS_NODES,
    FinetuneTask,
    TrainTask,
    encoded_result,
)
from paratune.training.torchrun import run_on_nodes, run_with_torchrun
from paratune.training.vocabulary import VocabularyTask, learn_vocabulary

_FINETUNING_WARMUP = 10  # Adam starts afresh, and its first steps are its largest.
_UNKNOWN_PARENT = Optimisation(batch_tokens=4096, learning_rate=5e-5, warmup=0)


def train(task: TrainTask | FinetuneTask, out: Out) -> Result | None:
    """Trains a new model or fine-tunes one, resuming from the state that is saved in `out`.

    Returns None on every node but the first, which alone writes the model.
    """
    if task.nodes.rank == 0:
        return produce(task, out, lambda workspace: _run(task, workspace, lambda: False))
    destination, key = out if isinstance(out, Destination) else Destination(out), task.key()

    def is_finished() -> bool:
        return not destination.recompute and bool(current_result(locate(destination.path), key))

    def assist(workspace: Workspace) -> None:
        _run(task, workspace, is_finished)

    contribute(task, destination, f"node-{task.nodes.rank}", assist)
    return None


def _run(
    task: TrainTask | FinetuneTask, workspace: Workspace, is_finished: Callable[[], bool]
) -> None:
    """`is_finished` tells a node other than the first that the model has been published."""
    processes = _torch_processes(task)

    def prepare() -> TrainingRun:
        run = _new(task, workspace) if isinstance(task, TrainTask) else _finetuning(task)
        return replace(run, corpora=tuple(_encoded(run, workspace)))

    if task.nodes.count > 1:
        if not processes:
            raise InputError(ONLY_TORCH_SPANS_NODES)
        run_on_nodes(prepare, task.nodes, processes, workspace, is_finished)
        return
    try:
        if processes > 1:
            run_with_torchrun(prepare(), processes, workspace)
        else:
            validator = validator_for(task)  # A bad dev set should not wait for the corpus.
            prepare().fit(validator, Team(), workspace, saved_state(workspace))
    except ParatuneError:  # The remedy for divergence or a lack of memory is other options.
        workspace.discard_preparations()
        raise


def _torch_processes(task: TrainTask | FinetuneTask) -> int:
    """Returns one for each device, or 0 if another engine trains, which starts its own."""
    model = task.initial if isinstance(task, TrainTask) else task.model
    kind = model.kind() if model else None
    checks = [kind.require_engine] if isinstance(kind, NetworkKind) else []
    if choose_engine(checks, task.runtime, "train") != "torch":
        return 0
    return len(Devices.choose(task.runtime.device, len(visible_gpus())).indices)


def _new(task: TrainTask, workspace: Workspace) -> TrainingRun:
    optimisation = replace(PRESETS[task.preset].optimisation, **task.optimisation)
    if task.initial:
        _check_warm_start(task, task.initial, open_codec(task.initial, task.direction.languages()))
    start = task.initial or NewModel(task.architecture(), _vocabulary(task, workspace))
    return TrainingRun(task, start, optimisation)


def _finetuning(task: FinetuneTask) -> TrainingRun:
    parent = task.model.details()
    task.model.require_direction(task.direction.languages(), "the model to fine-tune")
    inherited = Optimisation(**parent["optimisation"]) if parent else _UNKNOWN_PARENT
    rate = parent.get("learning_rate", inherited.learning_rate)
    optimisation = replace(
        inherited, **{"learning_rate": rate, "warmup": _FINETUNING_WARMUP, **task.optimisation}
    )
    return TrainingRun(task, task.model, optimisation, parent.get("steps", 100_000))


def _vocabulary(task: TrainTask, workspace: Workspace) -> MarianCodec:
    if task.vocabulary:
        return MarianCodec.open(VocabularyFiles(task.vocabulary.file()))
    if encoded := next(filter(encoded_result, task.data), None):
        raise InputError(f"{encoded.path} holds ids. Give the --vocab that it was encoded with.")
    saved = workspace.state / VOCABULARY  # It is saved, so that a resumed run need not learn it.
    workspace.preparations.add(VOCABULARY)
    if not saved.is_file():
        draft, size = workspace.scratch / VOCABULARY, PRESETS[task.preset].vocabulary_size
        learn_vocabulary(VocabularyTask(task.data, size=size, held_out=task.unseen()), draft)
        saved.take(draft)
    return MarianCodec.open(VocabularyFiles(saved))


def _check_warm_start(task: TrainTask, initial: Model, codec: Codec) -> None:
    given = task.vocabulary and MarianCodec.open(VocabularyFiles(task.vocabulary.file()))
    if task.vocabulary and given and given.identity() != codec.identity():
        raise InputError(
            f"{initial} and {task.vocabulary.path} have different vocabularies. "
            "Leave out --vocab: a warm start keeps the model's own."
        )
    if task.shape:
        shape = read_architecture(initial.marian_files().weights)
        if replace(shape, **task.shape) != shape:
            raise InputError(f"{initial} is an {shape}. A warm start cannot change that.")


def _encoded(run: TrainingRun, workspace: Workspace) -> Iterator[EncodedFiles]:
    """Yields each corpus's ids, and which of its pairs hold a dev or test sentence."""
    codec, unseen = run.codec(), run.task.unseen().hashes()
    tally = FlawTally(run.start if isinstance(run.start, Model) else "The vocabulary")

    def prepared(name: str) -> Location:
        """What is saved with the state need not be computed again at a restart."""
        workspace.preparations.add(name)
        return workspace.state / name

    for number, corpus in enumerate(run.task.data):
        result = encoded_result(corpus)
        record = prepared(f"{number}-{'ids' if result else 'text'}.json")  # A restart may switch.
        ids, index = prepared(f"{number}-{IDS}"), prepared(f"{number}-{INDEX}")
        stored = open_encoded(result, corpus, codec) if result else None
        if not (content := record.read_if_present()):
            hashes = workspace.scratch / HASHES
            if result and stored:
                layout = stored.layout
                if unseen and HASHES in result.manifest.files:
                    hashes = local_file(result, HASHES)
                elif unseen:
                    restore_hashes(stored, codec, hashes)
            else:
                encoder, limit = Encoder(codec), run.optimisation.max_length
                chunks = starmap(encoder.encode, numbered_chunks(corpus.pairs()))
                layout = encoder.write(chunks, workspace.scratch, limit, corpus.path, tally)
                ids.take(workspace.scratch / IDS)
                index.take(workspace.scratch / INDEX)
            rows = rows_among(hashes, unseen) if unseen else []
            record.write(content := json.dumps([asdict(layout), rows]).encode())
        fields, rows = json.loads(content)
        files = stored or EncodedFiles(
            corpus.path, ids.local(), index.local(), Layout(**fields), corpus.is_synthetic()
        )
        yield replace(files, held_out=rows)
    tally.report()
