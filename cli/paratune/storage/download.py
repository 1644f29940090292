"""Downloads public files."""

import http.client
import logging
import os
import sys
import urllib.request
from pathlib import Path

from platformdirs import user_cache_path

from paratune import progress
from paratune.errors import ParatuneError
from paratune.storage.local import LocalPath
from paratune.storage.location import sha256_of, temporary_path

logger = logging.getLogger(__name__)


def cache_folder() -> Path:
    return Path(os.environ.get("PARATUNE_CACHE") or user_cache_path("paratune"))


def cached_download(url: str, sha256: str, remedy: str) -> Path:
    """Returns the file from the environment's share/paratune or the cache, or downloads it."""
    path = cache_folder() / url.rpartition("/")[2]
    for known in (Path(sys.prefix, "share/paratune", path.name), path):
        if known.is_file() and sha256_of(known) == sha256:
            return known
    draft = temporary_path(path.name)
    download(url, draft, remedy)
    if sha256_of(draft) != sha256:
        raise ParatuneError(f"{url} does not match its known checksum. {remedy}")
    LocalPath(path).take(draft)
    return path


def download(url: str, path: Path, remedy: str) -> None:
    """Resumes an earlier download, and retries as long as each attempt brings more bytes.

    urllib3's retries would begin a corpus of many gigabytes anew, and `fetch` promises to resume.
    """
    part = path.with_name(f"{path.name}.part")
    part.touch()
    logger.info("Downloading %s", url)
    while not path.exists():
        before = part.stat().st_size
        try:
            _download_rest(url, part)
        except (OSError, http.client.HTTPException) as error:
            if part.stat().st_size <= before:
                raise ParatuneError(f"Cannot download {url}: {error}. {remedy}") from error
        else:
            part.replace(path)


def _download_rest(url: str, part: Path) -> None:
    version, have = part.with_suffix(".version"), part.stat().st_size
    # If the file has changed, If-Range makes the server send all of it. The last byte is requested
    # again, because an empty range would get the error 416 if the part is already whole.
    resuming = have and version.exists() and version.read_text()
    headers = {"Range": f"bytes={have - 1}-", "If-Range": resuming} if resuming else {}
    with urllib.request.urlopen(urllib.request.Request(url, headers=headers), timeout=60) as reply:
        with part.open("r+b") as file:
            start = file.seek(have - 1 if reply.status == 206 else 0)
            file.truncate()
            version.write_text(reply.headers["Last-Modified"] or reply.headers["ETag"] or "")
            total = reply.length and start + reply.length
            while block := reply.read1(1 << 20):
                file.write(block)
                progress.report("downloading MB", file.tell() >> 20, total and total >> 20)
        if reply.length:
            raise ConnectionError("the connection ended early")
    version.unlink()
