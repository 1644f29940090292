"""A prepared training run, which one process or each of several carries out."""

import json
import logging
from collections import Counter
from contextlib import closing
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from paratune.corpus.folders import HISTORY, record_languages
from paratune.corpus.lines import write_lines
from paratune.engines.learning import Learning, NewModel, Team
from paratune.engines.loading import open_codec, open_learner
from paratune.engines.models import Model
from paratune.engines.vocabulary.codec import Codec
from paratune.storage.workspace import Workspace
from paratune.training.dataset import Dataset, Updates, oversampled
from paratune.training.encoded import EncodedFiles, MappedCorpus
from paratune.training.loop import Loop, Validator
from paratune.training.settings import Optimisation
from paratune.training.tasks import TrainingTask

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingRun:
    task: TrainingTask
    start: Model | NewModel
    optimisation: Optimisation
    earlier_steps: int = 0
    corpora: tuple[EncodedFiles, ...] = ()

    def codec(self) -> Codec:
        if isinstance(self.start, NewModel):
            return self.start.codec
        return open_codec(self.start, self.task.direction.languages())

    def fit(
        self, validator: Validator | None, team: Team, workspace: Workspace, saved: Path | None
    ) -> None:
        """Trains from the `saved` state. The team's leader writes the best model."""
        task, optimisation = self.task, self.optimisation
        codec, learning = self.codec(), self._learning(team)
        updates = Updates(self._dataset(workspace), optimisation, task.duration.epochs)
        learner = open_learner(self.start, codec, learning, task.runtime, workspace.scratch)
        with closing(learner):
            loop = Loop(learner, team, updates, validator, task.duration, workspace)
            loop.run(saved, is_warm_start=isinstance(self.start, Model))
            if not team.leads:
                return
            parameters = learner.save_best(workspace.files)
        at = loop.position
        if not at.best_step:
            logger.warning(
                "No checkpoint beat %s on the dev set, so its weights are kept.", self.start
            )
        codec.save(workspace.files)
        write_lines(workspace.files / HISTORY, map(json.dumps, at.history))
        record_languages(workspace, task.direction.languages())
        workspace.engines.add(learner.use)
        workspace.details |= {
            "optimisation": asdict(optimisation),
            "steps": self.earlier_steps + at.best_step,
            "learning_rate": learning.rate_at(max(at.best_step, optimisation.warmup, 1)),
        }
        workspace.counts.update(
            steps=at.step,
            best_step=at.best_step,
            skipped_steps=at.skipped,
            target_tokens=at.target_tokens,
            parameters=parameters,
        )

    def _learning(self, team: Team) -> Learning:
        settings = vars(self.task) | asdict(self.optimisation)
        settings |= {"earlier_steps": self.earlier_steps, "team": team}
        return Learning(**{field.name: settings[field.name] for field in fields(Learning)})

    def _dataset(self, workspace: Workspace) -> Dataset:
        """Maps the corpora, and counts their pairs for the manifest."""
        corpora = [MappedCorpus(files, self.optimisation.max_length) for files in self.corpora]
        sizes, weights = list(map(len, corpora)), list(self.task.weights or [1.0] * len(corpora))
        if self.task.oversample:
            weights = oversampled(weights, sizes, [files.synthetic for files in self.corpora])
        dropped, flaws = Counter[str](), Counter[str]()
        for corpus, files in zip(corpora, self.corpora, strict=True):
            dropped.update(corpus.dropped)
            flaws.update(files.layout.flaws)
        read = sum(sizes) + dropped.total()
        workspace.counts.update(
            flaws, read=read, kept=sum(sizes), dropped=dict(dropped), weights=weights
        )
        return Dataset(corpora, weights, self.optimisation.batch_tokens, self.task.seed)


def validator_for(task: TrainingTask) -> Validator | None:
    if task.dev is None:
        return None
    return Validator(task.dev, task.dev_reference, task.duration.select_by, task.runtime)
