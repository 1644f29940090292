"""Connects to a bucket, repeats the requests that may yet succeed, and explains the others."""

import logging
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING, TypeVar

from obstore import exceptions, store

from paratune.errors import InputError, ParatuneError

if TYPE_CHECKING:
    from obstore.store import ObjectStore

logger = logging.getLogger(__name__)
Answer = TypeVar("Answer")
# These are the schemes, each with the variables that hold its keys.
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


def request(root: str, place: object, send: Callable[["ObjectStore"], Answer]) -> Answer:
    """Calls `send` with the bucket's store. It must be safe to call it again.

    obstore retries server errors itself. It gives up on a stalled commit or upload and on two
    errors that S3 says to retry, and the docs promise that a command outlasts those too.
    """
    patience = float(os.environ.get("PARATUNE_RETRY_SECONDS", _RETRY_SECONDS))
    silence, pause, deadline = patience / 3, 0.1, None
    with explaining(root, place):
        while True:
            try:
                return send(connect(root, patience, silence))
            except exceptions.BaseError as error:
                stalled = _STALLED.search(str(error))
                deadline = deadline or time.monotonic() + patience
                if not (stalled or asks_again(error)) or time.monotonic() > deadline:
                    raise
            # An upload over a slow line looks like a stall, so the next attempt gets longer.
            silence *= 4 if stalled else 1
            time.sleep(pause := min(2 * pause, 5))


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


def asks_again(error: Exception) -> bool:
    """Tells whether the store has asked for the request to be sent again."""
    return bool(_TRY_AGAIN.search(str(error)))


@contextmanager
def explaining(root: str, place: object) -> Iterator[None]:
    """Turns a store's errors into messages. A missing object stays a FileNotFoundError."""
    try:
        yield
    except (exceptions.BaseError, FileNotFoundError) as error:
        text = str(error)
        if _NO_BUCKET.search(text):
            raise InputError(
                f"The bucket {root} does not exist. Create it, or check its name and the endpoint."
            ) from None
        if isinstance(error, FileNotFoundError):
            raise FileNotFoundError(f"{place} is not there any more.") from None
        if _REFUSED.search(text):
            keys = SCHEMES[root.partition(":")[0]]
            raise InputError(
                f"{place}: access was refused. Check {keys}, and what they may do in {root}."
            ) from None
        if kind := _UNKNOWN_CREDENTIALS.search(text):
            raise InputError(
                f"{place}: Google credentials of the type {kind[1]} are not supported. Set "
                "GOOGLE_SERVICE_ACCOUNT to a service account's key file, or use GKE's Workload "
                "Identity. For a run of under an hour, set GOOGLE_BEARER_TOKEN to the output of "
                "`gcloud auth application-default print-access-token`."
            ) from None
        if isinstance(error, exceptions.PreconditionError):
            raise ParatuneError(f"{place} changed while it was read. Run this again.") from None
        advice = " It timed out. On a slow line, raise PARATUNE_RETRY_SECONDS."
        raise ParatuneError(
            f"{place}: {_without_secrets(text)}.{advice if _STALLED.search(text) else ''}"
        ) from None


def _without_secrets(message: str) -> str:
    """Removes keys and URL queries, which may hold a token, from an error's text."""
    for name, value in os.environ.items():
        if value and _SECRET_VARIABLE.match(name):
            message = message.replace(value, f"<{name}>")
    message = re.sub(r"(://[^\s?]+)\?[^\s)]+", r"\1", message.partition("Debug source:")[0])
    return " ".join(message.split())
