"""Objects in S3 or a compatible store, GCS and Azure. Keys come from the usual variables."""

import hashlib
import io
import logging
import os
import re
import shutil
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, BinaryIO, Self, TypeVar, cast

import obstore
from obstore import exceptions, store

from paratune.errors import InputError, ParatuneError
from paratune.storage.location import Location, temporary_path

if TYPE_CHECKING:
    from obstore import ObjectMeta
    from obstore.store import ObjectStore

logger = logging.getLogger(__name__)
Answer = TypeVar("Answer")
# Each scheme, with the variables that hold its keys.
SCHEMES = {
    "s3": "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
    "gs": "GOOGLE_SERVICE_ACCOUNT",
    "az": "AZURE_STORAGE_ACCOUNT_NAME and AZURE_STORAGE_ACCOUNT_KEY",
}
_KEY_VARIABLES = {
    "s3": "AWS_(ACCESS_KEY|WEB_IDENTITY|CONTAINER|SKIP_SIGNATURE)",
    "gs": "GOOGLE_",
    "az": "AZURE_.*(KEY|TOKEN|SECRET)",
}
_NO_BUCKET = re.compile("NoSuchBucket|ContainerNotFound|bucket does not exist")
_REFUSED = re.compile(r"\b(401 Unauthorized|403 Forbidden)\b")
_SECRET_VARIABLE = re.compile("^(AWS|AZURE|GOOGLE)_.*(KEY|SECRET|TOKEN|SAS)")
_UNKNOWN_CREDENTIALS = re.compile(r"unknown variant `(\w+)`")
_STALLED = re.compile(r"\bkind: Timeout\b")
_TRY_AGAIN = re.compile(r"<Code>(RequestTimeout|ConditionalRequestConflict)</Code>")
_RETRY_SECONDS = "180"  # A request's signature is valid for five minutes, so this is shorter.
_BLOCK = 8 << 20  # The size of a ranged read, and the least size of an upload's part.
_MAX_PARTS = 9000  # S3 allows 10,000.
_MAX_COPY = 5 << 30  # S3 copies no larger object in one request.


@dataclass(frozen=True)
class BucketPath(Location):
    root: str  # Such as s3://bucket.
    key: str

    @classmethod
    def parse(cls, url: str) -> Self:
        scheme, _, rest = url.partition("://")
        bucket, _, key = rest.partition("/")
        if scheme not in SCHEMES:
            raise InputError(f"{scheme}:// is not supported. Use a path, s3://, gs:// or az://.")
        if "@" in rest and (":" in bucket or "@" in bucket):  # The message must not repeat the URL.
            raise InputError(f"A {scheme}:// URL holds credentials. Put them in the environment.")
        parts = [part for part in key.split("/") if part]
        if not bucket or {".", ".."} & set(parts) or not rest.isprintable():
            raise InputError(f"{url!r} is not a valid URL. Write {scheme}://BUCKET/PATH.")
        return cls(f"{scheme}://{bucket}", "/".join(parts))

    def __str__(self) -> str:
        return f"{self.root}/{self.key}".removesuffix("/")

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]

    @property
    def parent(self) -> Self:
        return replace(self, key=self.key.rpartition("/")[0])

    def __truediv__(self, name: str) -> Self:
        return replace(self, key=f"{self.key}/{name}".removeprefix("/"))

    def size(self) -> int | None:
        found = self._describe()
        return found["size"] if found else None

    def modified(self) -> float:
        return self._require()["last_modified"].timestamp()

    def identity(self) -> Hashable:
        return self

    def resolved(self) -> PurePosixPath:
        return PurePosixPath(str(self))

    def sha256(self) -> str:
        return _checksum(self, self.fingerprint())

    def names(self) -> list[str]:
        listed = self._request(lambda store: obstore.list_with_delimiter(store, self.key))
        # Stores that are built on a file system go on listing a folder that has been emptied.
        folders = filter(self._has_objects, listed["common_prefixes"])
        keys = [*folders, *(item["path"] for item in listed["objects"])]
        return sorted({key.rpartition("/")[2] for key in keys if key != self.key})

    def open(self) -> BinaryIO:
        return io.BufferedReader(_RangeReader(self, self._require()), 1 << 20)

    def local(self) -> Path:
        return _downloaded(self, self.fingerprint())

    def fingerprint(self) -> str:
        found = self._require()
        return f"etag:{found['e_tag'] or found['last_modified']} {found['size']}".replace('"', "")

    def read_if_present(self) -> bytes | None:
        with suppress(FileNotFoundError):
            return bytes(self._request(lambda store: obstore.get(store, self.key).bytes()))
        return None

    def read_range(self, start: int, end: int, e_tag: str | None) -> memoryview:
        """Fails if the object is no longer the one with this tag."""
        options: Any = {"range": (start, end)} | ({"if_match": e_tag} if e_tag else {})
        return memoryview(
            self._request(lambda store: obstore.get(store, self.key, options=options).bytes())
        )

    def write(self, content: bytes) -> None:
        self._request(lambda store: obstore.put(store, self.key, content))

    def create(self, content: bytes) -> bool:
        def send(store: "ObjectStore") -> bool:
            try:
                obstore.put(store, self.key, content, mode="create")
            except exceptions.AlreadyExistsError as error:
                # obstore also raises this when two writes collide, though both may have failed.
                if _TRY_AGAIN.search(str(error)):
                    raise
                # An earlier attempt may have succeeded, and only its answer been lost.
                return self.read_if_present() == content
            return True

        return self._request(send)

    def take(self, path: Path) -> None:
        part = max(_BLOCK, path.stat().st_size // _MAX_PARTS)
        self._request(
            lambda store: obstore.put(store, self.key, path, chunk_size=part, max_concurrency=4)
        )
        path.unlink()

    def adopt(self, other: Self) -> None:
        try:
            if (other.size() or 0) > _MAX_COPY:
                self.take(other.download())
                return
            self._request(lambda store: obstore.copy(store, other.key, self.key))
        except (FileNotFoundError, ParatuneError):  # A missing source gives either 404 or 400.
            if other.is_file():
                raise

    def delete(self) -> None:
        keys = [self.key]
        if not self.is_file():
            listed = self._request(lambda store: obstore.list(store, self.key).collect())
            keys = [item["path"] for item in listed]
        for key in keys:
            with suppress(FileNotFoundError):
                self._request(partial(obstore.delete, paths=key))

    def download(self) -> Path:
        path = temporary_path(self.name)
        with self.open() as source, path.open("wb") as target:
            shutil.copyfileobj(source, target, _BLOCK)
        return path

    def _request(self, send: Callable[["ObjectStore"], Answer]) -> Answer:
        """Calls `send` with the bucket's store. It must be safe to call it again.

        obstore retries server errors itself. It gives up on a stalled commit or upload and on two
        errors that S3 says to retry, and the docs promise that a command outlasts those too.
        """
        patience = float(os.environ.get("PARATUNE_RETRY_SECONDS", _RETRY_SECONDS))
        silence, pause, deadline = patience / 3, 0.1, None
        while True:
            try:
                return send(connect(self.root, patience, silence))
            except (exceptions.BaseError, FileNotFoundError) as error:
                text, deadline = str(error), deadline or time.monotonic() + patience
                stalled = _STALLED.search(text)
                if not (stalled or _TRY_AGAIN.search(text)) or time.monotonic() > deadline:
                    raise self._explained(error) from None
            # An upload over a slow line looks like a stall, so the next attempt gets longer.
            silence *= 4 if stalled else 1
            time.sleep(pause := min(2 * pause, 5))

    def _explained(self, error: Exception) -> Exception:
        """Turns a store's error into a message. A missing object stays a FileNotFoundError."""
        text, root = str(error), self.root
        if _NO_BUCKET.search(text):
            return InputError(
                f"The bucket {root} does not exist. Create it, or check its name and the endpoint."
            )
        if isinstance(error, FileNotFoundError):
            return FileNotFoundError(f"{self} is not there any more.")
        if _REFUSED.search(text):
            keys = SCHEMES[root.partition(":")[0]]
            return InputError(
                f"{self}: access was refused. Check {keys}, and what they may do in {root}."
            )
        if kind := _UNKNOWN_CREDENTIALS.search(text):
            return InputError(
                f"{self}: Google credentials of the type {kind[1]} are not supported. Use "
                "GOOGLE_SERVICE_ACCOUNT, GOOGLE_BEARER_TOKEN or GKE's Workload Identity."
            )
        if isinstance(error, exceptions.PreconditionError):
            return ParatuneError(f"{self} changed while it was read. Run this again.")
        if _STALLED.search(text):
            return ParatuneError(f"{self} timed out. On a slow line, raise PARATUNE_RETRY_SECONDS.")
        return ParatuneError(f"{self}: {_without_secrets(text)}.")

    def _has_objects(self, prefix: str) -> bool:
        return self._request(lambda store: any(obstore.list(store, prefix, chunk_size=1)))

    def _describe(self) -> "ObjectMeta | None":
        with suppress(FileNotFoundError):
            return self._request(lambda store: obstore.head(store, self.key)) if self.key else None
        return None

    def _require(self) -> "ObjectMeta":
        if found := self._describe():
            return found
        self.names()  # Unlike HEAD, a listing tells us if the bucket itself is missing.
        raise InputError(f"{self}: no such object. Check the path.")


@cache
def connect(root: str, patience: float, silence: float) -> "ObjectStore":
    """A request counts as stalled once the server has sent nothing for `silence` seconds."""
    scheme = root.partition(":")[0]
    if not any(re.match(_KEY_VARIABLES[scheme], name) for name in os.environ):
        logger.info("Without %s, trying this machine's cloud identity", SCHEMES[scheme])
    return store.from_url(
        root,
        client_options={
            "allow_http": True,  # Only an endpoint that the user has set can be http://.
            "read_timeout": timedelta(seconds=silence),
            "timeout": timedelta(seconds=10 * silence),
            # MinIO closes a connection after a refused conditional put, and its next use fails.
            "pool_max_idle_per_host": "0",
        },
        retry_config={
            "max_retries": 1000,
            "retry_timeout": timedelta(seconds=patience),
            "backoff": {"max_backoff": timedelta(seconds=5)},
        },
    )


def _without_secrets(message: str) -> str:
    """Removes keys and URL queries, which may hold a token, from an error's text."""
    for name, value in os.environ.items():
        if value and _SECRET_VARIABLE.match(name):
            message = message.replace(value, f"<{name}>")
    message = re.sub(r"(://[^\s?]+)\?[^\s)]+", r"\1", message.partition("Debug source:")[0])
    return " ".join(message.split())


@cache
def _downloaded(location: BucketPath, _fingerprint: str) -> Path:
    return location.download()


@cache
def _checksum(location: BucketPath, _fingerprint: str) -> str:
    with location.open() as file:
        return hashlib.file_digest(cast(io.BufferedReader, file), "sha256").hexdigest()


class _RangeReader(io.RawIOBase):
    """Requests each block apart, so a slow reader holds no connection and a retry is cheap."""

    def __init__(self, location: BucketPath, description: "ObjectMeta") -> None:
        self._location, self._description, self._position = location, description, 0
        self._block = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        start = self._position
        if not self._block and start < (size := self._description["size"]):
            end = min(start + _BLOCK, size)
            self._block = self._location.read_range(start, end, self._description["e_tag"])
        count = min(len(buffer), len(self._block))
        buffer[:count], self._block = self._block[:count], self._block[count:]
        self._position += count
        return count
