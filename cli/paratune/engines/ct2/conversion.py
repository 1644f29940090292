"""Converts a model once, and keeps the result in the cache."""

import logging
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import ctranslate2

from paratune.engines.model_path import ModelPath
from paratune.engines.vocabulary.codec import Codec
from paratune.storage.download import cache_folder
from paratune.storage.task import digest

logger = logging.getLogger(__name__)
_LAYOUT = 2  # Raise it when the conversion changes, so that cached models are converted again.


def converted(model: ModelPath, codec: Codec, build_spec: Callable[[], Any]) -> Path:
    """Returns the converted model's folder. Its tokens are the codec's ids, written as numbers."""
    identity = [_LAYOUT, ctranslate2.__version__, model.fingerprint()]
    folder = cache_folder() / "ctranslate2" / digest(identity)[:24]
    if folder.exists():
        return folder
    logger.info("Converting %s for CTranslate2", model)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as drafts:
        draft = Path(drafts, "model")
        _save(build_spec(), codec, draft)
        with suppress(OSError):  # Another process may have finished the same conversion.
            draft.rename(folder)
    return folder


def _save(spec: Any, codec: Codec, folder: Path) -> None:
    (source,), target = spec.get_source_vocabulary_size(), spec.get_target_vocabulary_size()
    # The converter's own vocabularies are replaced, since M2M100's lacks the language codes.
    spec._vocabularies = {"source": [], "target": []}
    spec.register_source_vocabulary(list(map(str, range(source))))
    spec.register_target_vocabulary(list(map(str, range(target))))
    config = spec.config
    config.bos_token = config.eos_token = str(codec.eos)
    config.unk_token = str(codec.unknown)
    config.decoder_start_token = str(codec.start[0])
    config.add_source_bos = config.add_source_eos = False
    spec.validate()
    spec.optimize()
    folder.mkdir()
    spec.save(str(folder))
