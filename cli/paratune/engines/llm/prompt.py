"""Fills the user's prompt template."""

import logging
import re

from paratune.errors import InputError
from paratune.text.languages import Languages, language_name

logger = logging.getLogger(__name__)
_PLACEHOLDER = re.compile(r"\{(text|source_language|target_language)\}")


class Prompt:
    def __init__(self, template: str, languages: Languages | None) -> None:
        self._template, self._names = template, {}
        if languages:
            self._names["source_language"] = language_name(languages.source)
            self._names["target_language"] = language_name(languages.target)
        elif set(_PLACEHOLDER.findall(template)) != {"text"}:
            raise InputError("The prompt names the languages. Give --src-lang and --tgt-lang.")
        if other := re.search(r"\{\w+\}", _PLACEHOLDER.sub("", template)):
            logger.warning(
                "The prompt's %s is sent as it is. Only {text}, {source_language} and "
                "{target_language} are filled in.",
                other[0],
            )

    def for_line(self, text: str) -> str:
        """Replaces the placeholders in one pass, so that braces in the line stay as they are."""
        values = self._names | {"text": text}
        return _PLACEHOLDER.sub(lambda placeholder: values[placeholder[1]], self._template)
