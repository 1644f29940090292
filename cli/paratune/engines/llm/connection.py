"""Sends requests to the endpoint, and retries temporary failures.

The official client is not used, since importing it takes a second and one POST is all we need.
"""

import json
import logging
import random
import re
import threading
import time
import weakref
from collections.abc import Collection, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

from paratune.engines.breaker import BREAKER
from paratune.engines.endpoint import Endpoint
from paratune.errors import InputError, ParatuneError
from paratune.storage import usage

if TYPE_CHECKING:
    import ssl

    import httpx2

logger = logging.getLogger(__name__)
_HEADERS = {"Accept": "application/json", "Content-Type": "application/json"}
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_REJECTIONS = (400, 403, 413, 422)
_BROKEN_OFF = ("error", "abort")  # With these endings, the server failed in the middle of a reply.
_FIRST_WAIT, _LONGEST_BACKOFF, _LONGEST_RETRY_AFTER = 1.0, 60.0, 900.0  # All are in seconds.
_FIRST_CONTACT_RETRIES = 2  # A server that has never answered is most likely a mistyped URL.
_TIMEOUT_IN_A_POOL = 120  # By default, the other engines wait so many seconds for one that hangs.


class Choice(NamedTuple):
    content: str
    ending: str  # The finish_reason in lower case, which is empty if the server gave none.
    tokens: Mapping[str, int] = {}  # What its whole request used.


class Rejected(InputError):
    """The server will not take this request, though it may take another."""

    def __init__(self, message: str, words: Collection[str]) -> None:
        super().__init__(message)
        self.words = words  # Those of the server's reason, which may name a field of the request.


class Abandoned(Exception):
    """The command is ending, so the request was not sent."""


class _Temporary(Exception):
    """A failure that waiting may mend. Its status is None if no answer came."""

    def __init__(self, reason: str, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(reason)
        self.status, self.retry_after = status, retry_after


class _TimedOut(_Temporary):
    """The server took the request, and never answered."""


class Connection:
    """Any number of threads may share it. Setting `closing` ends their waits."""

    def __init__(self, endpoint: Endpoint, model: str) -> None:
        import httpx2  # It is slow to import, and `--help` imports the judge.

        self._model = model  # The manifest has its usage under this name.
        self._endpoint, self._key = endpoint, endpoint.key()
        # A value as short as "on" is no secret, and hiding it would garble every message.
        self._secrets = [self._key, *(text for text in endpoint.secrets() if len(text) > 3)]
        self.closing = threading.Event()
        self._answers, self._paused_until, self._has_warned = 0, 0.0, False
        # A redirect or a proxy would take the text to a host that the user did not name.
        uses_proxy = urlsplit(endpoint.url).hostname not in _THIS_MACHINE
        self._client = httpx2.Client(
            base_url=endpoint.url,
            headers=_HEADERS | ({"Authorization": f"Bearer {self._key}"} if self._key else {}),
            limits=httpx2.Limits(max_connections=endpoint.concurrency),
            verify=_certificates(),
            follow_redirects=False,
            trust_env=uses_proxy,
        )
        weakref.finalize(self, self._client.close)

    def complete(self, request: dict[str, Any]) -> list[Choice]:
        """Returns at least one choice of the chat completion."""
        failures, wait = 0, 0.0
        while True:
            answers = self._answers
            if self.closing.wait(max(wait, self._paused_until - time.monotonic())):
                raise Abandoned
            try:
                return self._send(request)
            except _Temporary as failure:
                # While other requests get through, a rate limit only slows the work down.
                failures = 1 if failure.status == 429 and self._answers > answers else failures + 1
                wait = self._wait_after(failure, failures)

    def _send(self, request: dict[str, Any]) -> list[Choice]:
        import httpx2

        seconds = self._endpoint.timeout
        if _has_stand_in() and seconds == Endpoint.timeout:
            seconds = _TIMEOUT_IN_A_POOL
        timeout = httpx2.Timeout(seconds, connect=min(seconds, 30))
        # The library's errors are not chained, since they may quote the key.
        try:
            response = self._client.post(
                "/chat/completions", content=json.dumps(request), timeout=timeout
            )
        except httpx2.ReadTimeout:
            late = f"did not answer in {seconds:g} seconds, which --request-timeout can raise"
            raise _TimedOut(self._say(late)) from None
        except httpx2.RequestError as error:
            failure = _TimedOut if isinstance(error, httpx2.TimeoutException) else _Temporary
            raise failure(self._say(f"cannot be reached: {error}")) from None
        body: Any = response.text
        with suppress(ValueError):
            body = response.json()
        if not response.is_success:
            raise self._explain(response, body, several="n" in request)
        usage.record(self._model, requests=1, **(tokens := _tokens(body)))
        with suppress(KeyError, TypeError, AttributeError):
            if choices := [c for c in map(_choice, body["choices"]) if c.ending not in _BROKEN_OFF]:
                self._answers += 1
                return [choice._replace(tokens=tokens) for choice in choices]
        raise _Temporary(self._say(f"sent no chat completion, but {body}"))

    def _explain(self, response: "httpx2.Response", body: Any, several: bool) -> Exception:
        status = response.status_code
        error = body.get("error", body) if isinstance(body, dict) else body
        fields = error if isinstance(error, dict) else {}
        reason = fields.get("message", error)
        said = self._say(f"answered {status}: {reason or response.reason_phrase}")
        if status == 402 or fields.get("code") == "insufficient_quota":
            return ParatuneError(f"{said} Run the command again when the account has credit.")
        # Some servers report a request for several choices as an error of their own.
        if status in _REJECTIONS or (several and status == 500):
            return Rejected(said, re.findall(r"\w+", f"{reason} {fields.get('param')}"))
        if status in (408, 409, 429) or status >= 500:
            return _Temporary(said, status, _retry_after(response.headers))
        if status == 401:
            return InputError(f"{said} {self._endpoint.key_advice()}")
        return InputError(
            f"{said} Check the model's name, and --endpoint, which often ends in /v1."
        )

    def _wait_after(self, failure: _Temporary, failures: int) -> float:
        retries = self._endpoint.retries
        # Where a pool's other engines can serve, only a rate limit or --retries is worth a wait.
        if _has_stand_in() and retries == Endpoint.retries and failure.status != 429:
            retries = 0 if isinstance(failure, _TimedOut) else _FIRST_CONTACT_RETRIES
        if failure.status is None and not self._answers:
            retries = min(retries, _FIRST_CONTACT_RETRIES)
        if failures > retries or failure.retry_after > _LONGEST_RETRY_AFTER:
            raise ParatuneError(f"{failure} Run the same command again to go on.") from None
        if not self._has_warned:
            self._has_warned = True
            logger.warning("%s Waiting, and trying again.", failure)
        if failure.retry_after:  # The server means all of our requests, and not just this one.
            self._paused_until = max(self._paused_until, time.monotonic() + failure.retry_after)
            return failure.retry_after
        backoff = min(_FIRST_WAIT * 2.0 ** min(failures - 1, 20), _LONGEST_BACKOFF)
        return backoff * random.uniform(1, 1.25)  # Threads that failed together should spread out.

    def _say(self, what: str) -> str:
        """Makes a short sentence about the server, without any secret that the server quoted."""
        for secret in filter(None, self._secrets):
            what = what.replace(secret, "[key]")
        return f"{self._endpoint.url} {' '.join(what.split())[:300].rstrip('.')}."


def _has_stand_in() -> bool:
    return bool((breaker := BREAKER.get()) and breaker.has_stand_in)


@cache
def _certificates() -> "ssl.SSLContext":
    """They are slow to load, so all connections share them."""
    import httpx2

    return httpx2.create_ssl_context()


def _choice(choice: Any) -> Choice:
    ending = (choice.get("finish_reason") or "").lower()
    message = (choice.get("message") or {}) if ending else choice["message"]  # A filter sends none.
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part["type"] == "text")
    # JSON can spell half a character, which no file can hold.
    content = content.encode(errors="replace").decode()
    return Choice(content, "refusal" if message.get("refusal") else ending)


def _tokens(body: Any) -> dict[str, int]:
    """Some servers, such as Gemini's, count reasoning in the total but not in the completion."""
    with suppress(KeyError, TypeError, ValueError):
        reported = body["usage"]
        read, written = int(reported["prompt_tokens"]), int(reported["completion_tokens"])
        total = int(reported.get("total_tokens") or 0)
        return {"input_tokens": read, "output_tokens": max(written, total - read)}
    return {"requests_without_tokens": 1}


def _retry_after(headers: Any) -> float:
    """Returns the seconds that the server asks us to wait, given as a number or as a date."""
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(str(value)).timestamp() - time.time())
    return 0.0
