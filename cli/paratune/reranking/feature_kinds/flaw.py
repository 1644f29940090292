"""1 for a candidate that fails one of the output checks, and otherwise 0."""

from collections.abc import Sequence

from paratune.corpus.nbest.candidates import Entry
from paratune.engines.flaws import CHECKS, CUT_OFF, EMPTY, LOOPING
from paratune.engines.wrappers.checks import OutputChecks
from paratune.errors import InputError, unknown_name
from paratune.reranking.feature_kinds.kind import FeatureContext, FeatureKind


class HasFlaw(FeatureKind):
    argument_name = "CHECK"

    def __init__(self, argument: str = "") -> None:
        if argument not in CHECKS:
            raise InputError(unknown_name("check", argument, CHECKS))
        super().__init__(argument)

    def values(self, entries: Sequence[Entry], context: FeatureContext) -> list[float]:
        if self.argument not in (CUT_OFF, EMPTY, LOOPING):
            for entry in entries:
                entry.require_source()
        checks = OutputChecks.of(context.languages)
        return [len(own) for entry in entries for own in checks.each(entry, [self.argument])]
