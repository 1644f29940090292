"""A test set's segments: where each comes from, and how two texts are matched by their ids."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

from paratune.corpus.lines import in_step, within_memory
from paratune.errors import InputError

WHOLE_SET = "all"
CANARY = "canary"  # WMT24's first line only reveals models that were trained on the test set.
_Key = tuple[str | None, str | None]  # These are a document's id and a segment's.


class Origin(NamedTuple):
    origlang: str | None = None  # The segment was first written in this language.
    document: str | None = None
    segment: str | None = None  # This is its id, which may count within the document.
    domain: str | None = None  # The kind of text, such as news.

    def is_known(self) -> bool:
        return self != (None, None, None, None)


def origin_fields(origin: Origin) -> dict[str, str | None]:
    """Returns the origin as it is stored in JSON."""
    fields = origin._asdict().items()
    return {key: value for key, value in fields if value or key in ("origlang", "document")}


def origin_from(fields: Mapping[str, Any]) -> Origin:
    return Origin(*map(fields.get, Origin._fields))


class _NoText(str):
    """An empty text that `is NO_TEXT` tells from a translation that really is empty."""


NO_TEXT = _NoText()  # It holds the place of a unit that has no finished translation.


class Segment(NamedTuple):
    text: str
    origin: Origin = Origin()


def subsets_of(origins: Sequence[Origin]) -> dict[str, list[int]]:
    """Returns the segment numbers of `all`, and of `orig-xx` for each original language."""
    subsets = {WHOLE_SET: list(range(len(origins)))}
    for language in sorted({origin.origlang for origin in origins if origin.origlang}):
        subsets[f"orig-{language}"] = [i for i, o in enumerate(origins) if o.origlang == language]
    return subsets


def domains_of(origins: Sequence[Origin]) -> dict[str, list[int]]:
    """Returns the segment numbers of each domain, in alphabetical order. The canary is in none."""
    domains: dict[str, list[int]] = {}
    for number, origin in enumerate(origins):
        if origin.domain and origin.domain != CANARY:
            domains.setdefault(origin.domain, []).append(number)
    return dict(sorted(domains.items()))


def select_subset(origins: Sequence[Origin], name: str) -> list[int]:
    """Returns the segment numbers of `all`, of an original language, or of a domain."""
    subsets = subsets_of(origins)
    subsets |= {domain: own for domain, own in domains_of(origins).items() if domain not in subsets}
    if name in subsets:
        return subsets[name]
    remedy = (
        " Give --src a test set with origlang, such as WMT's SGML."
        if name.startswith("orig-")
        else " Domains come from the text's domain field, or the first column of --documents."
    ) * (len(subsets) == 1)
    raise InputError(f"The subset '{name}' is empty. Found: {', '.join(subsets)}.{remedy}")


def in_order_of(origins: Sequence[Origin], segments: Sequence[Segment], name: object) -> list[str]:
    """Returns the texts of `segments` in the order of `origins`, which must be as many."""
    wanted, given = _comparable_keys(origins, [segment.origin for segment in segments])
    if wanted == given:
        return [segment.text for segment in segments]
    by_key: dict[_Key, list[str]] = {}
    for key, segment in zip(reversed(given), reversed(segments), strict=True):
        by_key.setdefault(key, []).append(segment.text)
    texts = []
    for key in wanted:
        if not by_key.get(key):
            raise InputError(f"{name} lacks {_described(key)}. Is it of another test set?")
        texts.append(by_key[key].pop())
    return texts


def first_missing(origins: Sequence[Origin], segments: Sequence[Segment]) -> str | None:
    """Describes the first of `origins` that `segments` lack, if their ids show it."""
    wanted, given = _comparable_keys(origins, [segment.origin for segment in segments])
    present = set(given)
    return next((_described(key) for key in wanted if key not in present and any(key)), None)


def side_by_side(
    sources: Iterator[Segment], targets: Iterator[Segment], source_name: object, target_name: object
) -> Iterator[tuple[Segment, Segment]]:
    """Streams two texts while their ids agree, and matches the rest in memory if they do not."""
    rest = in_step(sources, targets, source_name, target_name)
    for pair in rest:
        if _disagree(pair[0].origin, pair[1].origin):
            held = within_memory(chain([pair], rest), lambda each: len(each[1].text), target_name)
            firsts, seconds = zip(*held, strict=True)
            texts = in_order_of([first.origin for first in firsts], seconds, target_name)
            yield from ((s, Segment(text, s.origin)) for s, text in zip(firsts, texts, strict=True))
            return
        yield pair


def _disagree(first: Origin, second: Origin) -> bool:
    ids = (first.document, second.document), (first.segment, second.segment)
    return any(one is not None and other is not None and one != other for one, other in ids)


def _comparable_keys(*texts: Sequence[Origin]) -> list[list[_Key]]:
    """Returns a key for each segment of two texts, made of the ids that both of them have."""
    documents = [{origin.document for origin in text} for text in texts]
    ids = [{origin.segment for origin in text} for text in texts]
    by_document = not any(None in each for each in documents)
    # A segment's id counts within its document, and says nothing if the two share no id.
    by_id = (by_document or documents[0] == documents[1] == {None}) and (
        not any(None in each for each in ids) and not ids[0].isdisjoint(ids[1])
    )
    return [
        [(o.document if by_document else None, o.segment if by_id else None) for o in text]
        for text in texts
    ]


def _described(key: _Key) -> str:
    document, segment = key
    what = "segments" if segment is None else f"the segment '{segment[:60]}'"
    return what if document is None else f"{what} of the document '{document}'"
