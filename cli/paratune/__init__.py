"""Score, combine and tune machine translations, and build the systems that write them.

The functions here take strings and return results. Each is imported when it is first used, so that
`import paratune` and the command line start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from paratune.api.cleaning import clean
    from paratune.api.reranking import combine, tune
    from paratune.api.scoring import compare, score
    from paratune.api.translating import load_model
    from paratune.errors import InputError

__version__ = "0.3.0"
__all__ = ["InputError", "clean", "combine", "compare", "load_model", "score", "tune"]

_MODULES = {
    "InputError": "errors",
    "clean": "api.cleaning",
    "combine": "api.reranking",
    "compare": "api.scoring",
    "load_model": "api.translating",
    "score": "api.scoring",
    "tune": "api.reranking",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'paratune' has no attribute '{name}'")
    return getattr(import_module(f"paratune.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
