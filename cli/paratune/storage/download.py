"""Public files that are downloaded once and kept."""

import http.client
import logging
import os
import shutil
import urllib.request
from pathlib import Path

from platformdirs import user_cache_path

from paratune.errors import ParatuneError
from paratune.storage.local import LocalPath
from paratune.storage.location import sha256_of, temporary_path

logger = logging.getLogger(__name__)


def cache_folder() -> Path:
    return Path(os.environ.get("PARATUNE_CACHE") or user_cache_path("paratune"))


def cached_download(url: str, sha256: str, remedy: str) -> Path:
    path = cache_folder() / url.rpartition("/")[2]
    if path.is_file() and sha256_of(path) == sha256:
        return path
    logger.info("Downloading %s", url)
    draft = temporary_path(path.name)
    try:
        with urllib.request.urlopen(url, timeout=60) as response, draft.open("wb") as file:
            shutil.copyfileobj(response, file)
    except (OSError, http.client.HTTPException) as error:
        raise ParatuneError(f"Cannot download {url}: {error}. {remedy}") from error
    if sha256_of(draft) != sha256:
        raise ParatuneError(f"{url} does not match its known checksum. {remedy}")
    LocalPath(path).take(draft)
    return path
