"""The table of feature kinds."""

from paratune.errors import InputError
from paratune.registry import Registry
from paratune.reranking.feature_kinds.kind import FeatureKind

FEATURES = Registry[type[FeatureKind]](
    "feature kind",
    "paratune.features",
    {
        "length": "paratune.reranking.feature_kinds.length:Length",
        "forward": "paratune.reranking.feature_kinds.forward:Forward",
        "backward": "paratune.reranking.feature_kinds.forward:Backward",
        "lm": "paratune.reranking.feature_kinds.fluency:Fluency",
        "consensus": "paratune.reranking.feature_kinds.by_metric:Consensus",
        "quality": "paratune.reranking.feature_kinds.by_metric:Quality",
        "flaw": "paratune.reranking.feature_kinds.flaw:HasFlaw",
    },
)


def build_feature_kind(row: str, argument: str) -> FeatureKind:
    found = FEATURES.load(row)
    if found.argument_name and not argument:
        raise InputError(f"The feature kind {row} needs an argument. Write {_spelling(row)}.")
    if argument and not found.argument_name:
        raise InputError(f"The feature kind {row} takes no argument. Write just {row}.")
    return found(argument)


def feature_spellings() -> str:
    return ", ".join(map(_spelling, FEATURES))


def _spelling(row: str) -> str:
    return ":".join(filter(None, [row, FEATURES.load(row).argument_name]))
