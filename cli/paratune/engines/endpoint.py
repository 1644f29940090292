"""The settings for a model behind an OpenAI-compatible endpoint. The key is never among them."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self
from urllib.parse import urlsplit

from paratune.errors import InputError
from paratune.storage.task import INCIDENTAL, digest

_OWN_FIELDS = ("model", "messages", "n", "stream")
# Text in these request fields is a setting. Text in any other may be a secret.
_PUBLIC_FIELDS = (
    "chat_template_kwargs", "generation_config", "reasoning", "reasoning_effort",
    "response_format", "service_tier", "stop", "thinking", "verbosity",
)  # fmt: skip
_VARIABLE = re.compile(r"\$[A-Z_][A-Z0-9_]*")
_HIDDEN = re.compile(r"\[hidden [0-9a-f]{8}\]")


class _RequestFields(str):
    """The JSON without its secrets, so that whatever records an endpoint cannot leak one."""

    given: str


@dataclass(frozen=True)
class Endpoint:
    url: str
    prompt: str = (
        "Translate this text from {source_language} to {target_language}. "
        "Reply with the translation only.\n\n{text}"
    )
    request_fields: str = "{}"  # A JSON object that is merged into each request.
    key_variable: str = field(default="OPENAI_API_KEY", metadata=INCIDENTAL)
    concurrency: int = field(default=8, metadata=INCIDENTAL)
    retries: int = field(default=6, metadata=INCIDENTAL)
    timeout: float = field(default=600, metadata=INCIDENTAL)  # In seconds, for one request.

    @classmethod
    def of(
        cls, url: str | None, prompt: str | None, request_fields: str | None, **others: Any
    ) -> Self | None:
        """Returns the endpoint that a user's options describe, or None if they name no URL."""
        if url is not None:
            texts = prompt or cls.prompt, request_fields or cls.request_fields
            return cls(url.rstrip("/"), *texts, **others)
        if prompt or request_fields:
            raise InputError("--prompt and --request-fields are for an LLM. Add --endpoint.")
        return None

    def __post_init__(self) -> None:
        # These messages repeat no value, since a key may have been pasted into it.
        if re.search("[@?#]", self.url):
            raise InputError(
                "--endpoint must hold no user name, password or query, since it is recorded with "
                "the result. Put the key in the environment variable OPENAI_API_KEY."
            )
        if not _is_web_address(self.url):
            raise InputError("--endpoint is a URL such as http://localhost:8000/v1.")
        if not re.fullmatch("[A-Z_][A-Z0-9_]*", self.key_variable):
            raise InputError(
                "--key-variable is the name of an environment variable in capitals, such as "
                "OPENAI_API_KEY, and not the key itself."
            )
        if "{text}" not in self.prompt:
            raise InputError("--prompt must contain {text}, where the line to translate goes.")
        given = self._given_fields()
        hidden = json.dumps(_replace_private(given, _hide))
        shown = _RequestFields(hidden if literal_secrets(given) else given)
        shown.given = given
        object.__setattr__(self, "request_fields", shown)

    def fields(self) -> dict[str, Any]:
        """Returns the fields to send. A text such as "$TOKEN" is read from the environment."""
        return _replace_private(self._given_fields(), _expand)

    def secrets(self) -> list[str]:
        """Returns the texts among `fields` that no message may quote."""
        return list(map(_expand, _private_texts(self._given_fields())))

    def tuned_as(self, prompt: str, request_fields: str) -> Self:
        """Returns this endpoint with a tuned system's recorded prompt and request fields.

        A system holds no secret and may read no variable, so the user gives such fields again.
        """
        given, texts = self._given_fields(), _private_texts(request_fields)
        fits = _replace_private(given, lambda _: "") == _replace_private(
            request_fields, lambda _: ""
        )
        if not fits and any(_HIDDEN.fullmatch(t) or _VARIABLE.fullmatch(t) for t in texts):
            raise InputError(
                "A tuned system stores no secrets. Give this with your own values: "
                f"--request-fields '{request_fields}'"
            )
        if self.prompt not in (Endpoint.prompt, prompt) or not (fits or given == "{}"):
            raise InputError(
                "A tuned system brings its own prompt. Leave out --prompt and --request-fields."
            )
        return replace(self, prompt=prompt, request_fields=given if fits else request_fields)

    def _given_fields(self) -> str:
        return getattr(self.request_fields, "given", self.request_fields)


def literal_secrets(request_fields: str) -> list[str]:
    """Names the fields that spell out a possible secret, rather than name a variable."""
    given, hidden = _parse(request_fields), _replace_private(request_fields, _hide)
    return sorted(name for name in given if json.dumps(given[name]) != json.dumps(hidden[name]))


def _private_texts(request_fields: str) -> list[str]:
    found: list[str] = []
    _replace_private(request_fields, found.append)
    return found


def _replace_private(request_fields: str, change: Callable[[str], object]) -> dict[str, Any]:
    """Returns the fields, with `change` applied to each text that may be a secret."""
    return {
        name: value if name in _PUBLIC_FIELDS else _replace_texts(value, change)
        for name, value in _parse(request_fields).items()
    }


def _replace_texts(value: Any, change: Callable[[str], object]) -> Any:
    if isinstance(value, dict):
        return {name: _replace_texts(item, change) for name, item in value.items()}
    if isinstance(value, list):
        return [_replace_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _hide(text: str) -> str:
    """The digest makes another value another task, since the value may change the replies."""
    is_safe = _VARIABLE.fullmatch(text) or _HIDDEN.fullmatch(text)
    return text if is_safe else f"[hidden {digest(text)[:8]}]"


def _expand(text: str) -> str:
    if _HIDDEN.fullmatch(text):
        raise InputError(f"--request-fields holds {text}. Put the real value in its place.")
    if not _VARIABLE.fullmatch(text):
        return text
    if text[1:] not in os.environ:
        raise InputError(f"--request-fields names {text}, which is not set in the environment.")
    return os.environ[text[1:]]


def _parse(request_fields: str) -> dict[str, Any]:
    try:
        fields = json.loads(request_fields)
    except ValueError:
        fields = None
    if not isinstance(fields, dict):
        raise InputError('--request-fields is a JSON object, such as {"top_p": 0.9}.')
    if own := [name for name in _OWN_FIELDS if name in fields]:
        raise InputError(f"--request-fields cannot set '{own[0]}', which paratune sets itself.")
    return fields


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        complete = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return complete and url.isprintable() and " " not in url
