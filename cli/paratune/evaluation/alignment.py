"""Refuses texts whose lines do not belong together."""

from collections.abc import Mapping, Sequence

from paratune.corpus.references import AlignedReference


def require_aligned(
    outputs: Mapping[str, Sequence[str]],
    references: Sequence[AlignedReference] = (),
    sources: Sequence[str] | None = None,
) -> None:
    """Raises InputError if a text is largely shifted, reordered or of another test set."""
    from paratune.evaluation.mistakes import check_references

    check_references(sources, outputs, references)
