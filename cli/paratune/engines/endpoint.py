"""The settings for models behind OpenAI-compatible endpoints. A key is never among them."""

import json
import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self
from urllib.parse import urlsplit

from paratune.errors import InputError, unknown_name
from paratune.storage.task import INCIDENTAL, digest

JUDGE = "judge"  # `--endpoint judge=URL` serves the metric judge:NAME.
_OWN_FIELDS = ("model", "messages", "n", "stream")
# Text in these request fields is a setting. Text in any other may be a secret.
_PUBLIC_FIELDS = (
    "chat_template_kwargs", "generation_config", "reasoning", "reasoning_effort",
    "response_format", "service_tier", "stop", "thinking", "verbosity",
)  # fmt: skip
_VARIABLE = re.compile(r"\$[A-Z_][A-Z0-9_]*")
_HIDDEN = re.compile(r"\[hidden [0-9a-f]{8}\]")
_URL_ADVICE = "--endpoint is a URL such as http://localhost:8000/v1."
_VARIABLE_ADVICE = (
    "--key-variable is the name of an environment variable in capitals, such as OPENAI_API_KEY, "
    "and not the key itself."
)
# A URL and a JSON object may hold "=" themselves, so no name begins as they do.
_NAMED = re.compile(r"(?!https?://|\s*\{)([^=]+)=(.*)", re.DOTALL)
# An option that is written [NAME=]VALUE. A program may map the names to their values instead.
ByName = str | Sequence[str] | Mapping[str, str] | None


class _RequestFields(str):
    """The JSON without its secrets, so that whatever records an endpoint cannot leak one."""

    given: str


@dataclass(frozen=True)
class Endpoint:
    """The server of every LLM, except those that have one of their own in `named`."""

    url: str  # It is empty if there are only named endpoints.
    prompt: str = (
        "Translate this text from {source_language} to {target_language}. "
        "Reply with the translation only.\n\n{text}"
    )
    request_fields: str = "{}"  # A JSON object that is merged into each request.
    key_variable: str = field(default="OPENAI_API_KEY", metadata=INCIDENTAL)  # Empty for no key.
    concurrency: int = field(default=8, metadata=INCIDENTAL)
    retries: int = field(default=6, metadata=INCIDENTAL)
    timeout: float = field(default=600, metadata=INCIDENTAL)  # In seconds, for one request.
    name: str = ""  # The engine or judge that it serves, if it is one of `named`.
    named: tuple["Endpoint", ...] = ()

    @classmethod
    def of(
        cls,
        url: ByName,
        prompt: str | None,
        request_fields: ByName,
        key_variable: ByName = None,
        **others: Any,
    ) -> "Endpoint | None":
        """Returns the endpoints that a user's options describe, or None if they name no URL.

        A key or request field without a name goes to the URL without a name, or else to the only
        server. OPENAI_API_KEY, which the user has not chosen, never goes to a named URL.
        """
        urls = {name: each.rstrip("/") for name, each in _by_name(url, "--endpoint").items()}
        keys = _by_name(key_variable, "--key-variable")
        fields = _by_name(request_fields, "--request-fields")
        if not urls:
            if prompt or fields:
                raise InputError("--prompt and --request-fields are for an LLM. Add --endpoint.")
            return None
        if not all(urls.values()):
            raise InputError(_URL_ADVICE)
        if not all(keys[name] for name in keys if name):  # A pasted key may end in "=".
            raise InputError(_VARIABLE_ADVICE)
        shared = urls.get("")
        for option, values in (("--key-variable", keys), ("--request-fields", fields)):
            if shared is None and values.keys() - {"", *urls}:
                raise InputError(f"{option} has a NAME= that no --endpoint has: {', '.join(urls)}.")
            if shared is None and "" in values and len(set(urls.values())) > 1:
                raise InputError(f"Several servers are named, so write NAME= in each {option}.")

        def one(name: str) -> Endpoint:
            owner = "" if shared is None or name not in urls else name
            usual_key = "" if name and name in urls else cls.key_variable
            return cls(
                urls.get(name, shared or ""),
                prompt or cls.prompt,
                fields.get(name) or fields.get(owner) or cls.request_fields,
                keys.get(name, keys.get(owner, usual_key)),
                name=name,
                **others,
            )

        return replace(one(""), named=tuple(map(one, sorted({*urls, *keys, *fields} - {""}))))

    def __post_init__(self) -> None:
        # These messages repeat no value, since a key may have been pasted into it.
        if re.search("[@?#]", self.url):
            raise InputError(
                "--endpoint must hold no user name, password or query, since it is recorded with "
                "the result. Put the key in OPENAI_API_KEY, or in the --key-variable."
            )
        if self.url and not _is_web_address(self.url):
            raise InputError(_URL_ADVICE)
        if not re.fullmatch("([A-Z_][A-Z0-9_]*)?", self.key_variable):
            raise InputError(_VARIABLE_ADVICE)
        if "{text}" not in self.prompt:
            raise InputError("--prompt must contain {text}, where the line to translate goes.")
        given = self._given_fields()
        hidden = json.dumps(_replace_private(given, _hide))
        shown = _RequestFields(hidden if literal_secrets(given) else given)
        shown.given = given
        object.__setattr__(self, "request_fields", shown)

    def serving(self, *names: str) -> "Endpoint | None":
        """Returns the one endpoint of an LLM that goes by these names, if the user gave it any."""
        own = (each for name in names for each in self.named if each.name == name)
        return next(own, replace(self, named=()) if self.url else None)

    def require_names(self, known: Collection[str]) -> None:
        """A misspelt name would send its engine's text to the endpoint without a name.

        A judge's name always passes, since the command may also have a metric.
        """
        for name in (each.name for each in self.named):
            if name not in known and name.partition(":")[0] != JUDGE:
                raise InputError(f"NAME= in an LLM's option: {unknown_name('LLM', name, known)}")

    def key(self) -> str:
        """Returns the key to send, which is empty if there is none."""
        key = os.environ.get(self.key_variable, "").strip()
        if not key and self.key_variable not in ("", Endpoint.key_variable):
            whose = f" for {self.name}" if self.name else ""
            raise InputError(
                f"The environment variable that --key-variable names{whose} is not set."
            )
        if not (key.isascii() and key.isprintable()):
            raise InputError(
                f"{self.key_variable} holds a character that no key has. Set it again."
            )
        return key

    def key_advice(self) -> str:
        """Says what to do when the server refuses the key."""
        if self.key_variable:
            return f"Check the key in {self.key_variable}."
        return f"No key was sent. Name its variable: --key-variable {self._prefix()}VARIABLE."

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
                f"--request-fields '{self._prefix()}{request_fields}'"
            )
        if self.prompt not in (Endpoint.prompt, prompt) or not (fits or given == "{}"):
            raise InputError(
                "A tuned system brings its own prompt. Leave out --prompt and --request-fields."
            )
        return replace(self, prompt=prompt, request_fields=given if fits else request_fields)

    def _prefix(self) -> str:
        return f"{self.name}=" if self.name else ""

    def _given_fields(self) -> str:
        return getattr(self.request_fields, "given", self.request_fields)


def _by_name(given: ByName, option: str) -> dict[str, str]:
    """Reads each [NAME=]VALUE. The value without a name is found under ""."""
    if isinstance(given, Mapping):
        return dict(given)
    found: dict[str, str] = {}
    for spec in [given] if isinstance(given, str) else given or ():
        name, value = _split_name(spec)
        if found.setdefault(name, value) != value:
            raise InputError(f"{option} is given twice for one LLM. Give each its own NAME=.")
    return found


def _split_name(spec: str) -> tuple[str, str]:
    named = _NAMED.fullmatch(spec)
    return (named[1], named[2]) if named else ("", spec)


def literal_secrets(spec: str) -> list[str]:
    """Names the fields of [NAME=]JSON that spell out a possible secret, not name a variable."""
    request_fields = _split_name(spec)[1]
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
