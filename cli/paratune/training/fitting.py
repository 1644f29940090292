"""Sets a training run up on the torch engine, and writes the model that it ends with."""

import json
from dataclasses import asdict, replace

import torch

from paratune.corpus.folders import record_languages
from paratune.corpus.lines import write_lines
from paratune.engines.models import VOCABULARY, WEIGHTS, Model
from paratune.engines.subwords import Subwords
from paratune.engines.torch.conversion import load_network
from paratune.engines.torch.device import Placement
from paratune.engines.torch.learner import Learner
from paratune.engines.torch.transformer import Transformer
from paratune.errors import InputError
from paratune.storage.workspace import Workspace
from paratune.training.dataset import Dataset, oversampled
from paratune.training.loop import Loop
from paratune.training.settings import PRESETS, Optimisation
from paratune.training.tasks import FinetuneTask, TrainingTask, TrainTask
from paratune.training.validation import Validator
from paratune.training.vocabulary import VocabularyTask, learn_vocabulary

HISTORY = "history.jsonl"
_FINETUNING_WARMUP = 10  # Adam starts afresh, and its first steps are its largest
_UNKNOWN_PARENT = Optimisation(batch_tokens=4096, learning_rate=5e-5, warmup=0)


def run_training(task: TrainTask, workspace: Workspace) -> None:
    optimisation = replace(PRESETS[task.preset].optimisation, **task.optimisation)
    validator = _validator(task)
    torch.manual_seed(task.seed)
    if task.initial:
        network, subwords = load_network(task.initial, optimisation.dropout)
        _check_warm_start(task, task.initial, network, subwords)
    else:
        subwords = _vocabulary(task, workspace)
        network = Transformer(task.architecture(), len(subwords), optimisation.dropout)
        network.initialise()
    _fit(task, network, subwords, optimisation, validator, workspace)


def run_finetuning(task: FinetuneTask, workspace: Workspace) -> None:
    task.model.require_direction(task.direction.languages(), "the model to fine-tune")
    parent, validator = task.model.details(), _validator(task)
    inherited = Optimisation(**parent["optimisation"]) if parent else _UNKNOWN_PARENT
    rate = parent.get("learning_rate", inherited.learning_rate)
    optimisation = replace(
        inherited, **{"learning_rate": rate, "warmup": _FINETUNING_WARMUP, **task.optimisation}
    )
    torch.manual_seed(task.seed)
    network, subwords = load_network(task.model, optimisation.dropout)
    _fit(task, network, subwords, optimisation, validator, workspace, parent.get("steps", 100_000))


def _validator(task: TrainingTask) -> Validator | None:
    return Validator(task.dev, task.dev_reference, task.duration.select_by) if task.dev else None


def _vocabulary(task: TrainTask, workspace: Workspace) -> Subwords:
    if task.vocabulary:
        return Subwords(task.vocabulary.file())
    saved = workspace.state / VOCABULARY  # so that a resumed run need not learn it again
    if not saved.is_file():
        draft, size = workspace.scratch / VOCABULARY, PRESETS[task.preset].vocabulary_size
        learn_vocabulary(VocabularyTask(task.data, size=size), draft)
        saved.take(draft)
    return Subwords(saved)


def _check_warm_start(
    task: TrainTask, initial: Model, network: Transformer, subwords: Subwords
) -> None:
    if task.vocabulary and Subwords(task.vocabulary.file()).entries() != subwords.entries():
        raise InputError(
            f"{initial} and {task.vocabulary.path} have different vocabularies. "
            "Leave out --vocab: a warm start keeps the model's own."
        )
    if replace(network.shape, **task.shape) != network.shape:
        raise InputError(f"{initial} is an {network.shape}. A warm start cannot change that.")


def _fit(
    task: TrainingTask,
    network: Transformer,
    subwords: Subwords,
    optimisation: Optimisation,
    validator: Validator | None,
    workspace: Workspace,
    earlier_steps: int = 0,
) -> None:
    placement = Placement.choose(task.runtime)
    dataset = Dataset(task.data, subwords, optimisation.max_length, workspace.scratch / "ids")
    weights = list(task.weights or [1.0] * len(task.data))
    if task.oversample:
        weights = oversampled(weights, dataset.sizes, [c.is_synthetic() for c in task.data])
    loop = Loop(
        learner=Learner(network, subwords, placement),
        epoch_batches=lambda n: dataset.epoch(weights, optimisation.batch_tokens, [task.seed, n]),
        dataset=dataset,
        validator=validator,
        optimisation=optimisation,
        duration=task.duration,
        workspace=workspace,
        earlier_steps=earlier_steps,
    )
    loop.run()

    at = loop.position
    loop.learner.best_checkpoint().save(workspace.files / WEIGHTS)
    (workspace.files / VOCABULARY).write_bytes(subwords.serialised)
    write_lines(workspace.files / HISTORY, map(json.dumps, at.history))
    record_languages(workspace, task.direction.languages())
    workspace.details.update(
        architecture=asdict(network.shape),
        optimisation=asdict(optimisation),
        steps=earlier_steps + at.best_step,
        learning_rate=optimisation.rate_at(max(at.best_step, optimisation.warmup), earlier_steps),
    )
    workspace.counts.update(
        read=sum(dataset.sizes) + sum(dataset.dropped.values()),
        kept=sum(dataset.sizes),
        dropped=dataset.dropped,
        weights=weights,
        steps=at.step,
        best_step=at.best_step,
        target_tokens=at.target_tokens,
        parameters=sum(parameter.numel() for parameter in network.parameters()),
    )
