"""The options that `decode` and `backtranslate` share."""

from typing import Annotated

from paratune.commands.groups import Group
from paratune.commands.options import Seed, count, flag, option
from paratune.engines.protocols import Search


def _search(
    beam: Annotated[int, count("The beam size.", max=1000)] = Search.beam,
    length_penalty: Annotated[
        float, option("X", "Rank by log-probability / length^X.", min=0, max=10)
    ] = Search.length_penalty,
    sampling: Annotated[bool, flag("--sampling", "Draw each translation at random.")] = False,
    temperature: Annotated[float, option("X", "For sampling.")] = Search.temperature,
    top_k: Annotated[int | None, count("Sample among the N likeliest subwords.")] = None,
    seed: Seed = Search.seed,
    max_length: Annotated[
        int, count("A line with more subwords is translated in parts.")
    ] = Search.max_length,
    max_length_factor: Annotated[
        float, option("X", "A translation ends at about X times the source's subwords.", min=0)
    ] = Search.max_length_factor,
) -> Search:
    return Search(**locals())


Searching = Annotated[Search, Group(_search)]
