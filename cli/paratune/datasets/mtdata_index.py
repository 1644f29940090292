"""Looks up the addresses of WMT's corpora in the mtdata library."""

import importlib.util
from functools import cache
from typing import Any

from paratune.errors import InputError
from paratune.storage.location import temporary_path
from paratune.text.languages import Languages

_EMPTY_INDEX = b"cmtdata.index\nIndex\n)R."  # This pickle calls mtdata.index.Index().


def mtdata_entries(languages: Languages) -> list[tuple[Any, list[str]]]:
    """Returns mtdata's entries in these languages, each with the user's codes for its sides."""
    entries = _index().get_entries()
    from mtdata.iso.bcp47 import bcp47

    try:
        codes = {bcp47(code): code for code in (languages.source, languages.target)}
    except ValueError as error:
        raise InputError(f"mtdata does not know the languages {languages}: {error}") from error
    wanted = (entry for entry in entries if set(entry.did.langs) <= codes.keys())
    return [(entry, [codes[tag] for tag in entry.did.langs]) for entry in wanted]


@cache
def _index() -> Any:
    """Returns an index of just the three publishers that paratune needs."""
    if not importlib.util.find_spec("mtdata"):
        raise InputError("This data set needs mtdata. Install paratune with the extra `wmt`.")
    import mtdata

    # Importing mtdata.index loads a cached index of all publishers, and first builds it in the
    # home folder if there is none. That takes 20 s and 138 MB, so it is shown an empty one.
    mtdata.cached_index_file = temporary_path("index.pkl")
    mtdata.cached_index_file.write_bytes(_EMPTY_INDEX)
    from mtdata.index import Index, paracrawl, statmt, tilde

    index = Index()
    for publisher in (statmt, paracrawl, tilde):
        publisher.load_all(index)
    return index
