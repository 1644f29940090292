"""A language model behind an OpenAI-compatible endpoint, which the user must name."""

from paratune.engines.kinds.kind import ModelKind
from paratune.engines.protocols import Runtime, Search, Translator, TranslatorSetup
from paratune.errors import InputError


class OpenAiKind(ModelKind):
    reads_paragraphs = True
    takes_instructions = True

    @classmethod
    def check_options(cls, search: Search, runtime: Runtime) -> None:
        if runtime.endpoint is None:
            raise _no_endpoint()
        if search.nbest == 1:  # A longer list is always sampled, with or without --sampling.
            search.require_one_sample_or_beam()

    def translator(self, setup: TranslatorSetup) -> Translator:
        from paratune.engines.llm.translator import LlmTranslator

        if not self.model.name:
            raise InputError(
                "Write openai:NAME, with the name by which the server knows the model."
            )
        given, names = setup.runtime.endpoint, (self.model.path, self.model.name)
        if given:
            given.require_names(names)
        if not (endpoint := given and given.serving(*names)):
            raise _no_endpoint()
        return LlmTranslator(self.model.path, endpoint, setup)


def _no_endpoint() -> InputError:
    return InputError(
        "An openai: model needs --endpoint, such as http://localhost:8000/v1. There is no "
        "default, so that your text goes only to a server that you have named."
    )
