"""The model card, which tells a colleague what a tuned system is and how to use it."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from paratune.corpus.lines import one_line
from paratune.evaluation.scores import length_explains
from paratune.reranking.weights import allows_flawed
from paratune.shipping.description import HERE, Description
from paratune.shipping.timing import Timed
from paratune.storage.workspace import EngineUse
from paratune.text.languages import language_name


class Trial(NamedTuple):
    reranked: Timed
    plain: Timed
    use: EngineUse
    same_picks: int | None  # It is None if the dev set's list is gone.


def model_card(
    description: Description, tuning: dict[str, Any], dev_set: str, trial: Trial | None
) -> str:
    """`tuning` is the content of weights.json."""
    pair, llm = description.languages, description.decoder.llm
    direction = f", {language_name(pair.source)} to {language_name(pair.target)}" if pair else ""
    paragraphs = [
        f"# A tuned translation system{direction}",
        f"    paratune decode --model THIS-FOLDER{' --endpoint URL' * bool(llm)} < text",
        "## What it was tuned on",
        _tuned_on(tuning, dev_set),
        "## Verdict",
        _escaped(tuning.get("verdict", "The weights were tuned without a verdict.")),
        "## Cost",
        _cost(description, trial),
        "## Parts",
        _decoding(description, allows_flawed(tuning)),
        "\n".join(_feature_rows(description, tuning["weights"])),
    ]
    return "\n\n".join(paragraphs) + "\n"


def _tuned_on(tuning: dict[str, Any], dev_set: str) -> str:
    names = ", ".join(reference["name"] for reference in tuning["references"])
    target = tuning.get("target") or f"{tuning['metric']} against {names}"
    before, after = tuning["dev_score"].values()
    by_length = length_explains(after - before, tuning.get("length_part"))
    note = " Most of that gain comes from picking longer candidates." if by_length else ""
    return _escaped(
        f"The weights were tuned for {target}, on {tuning['segments']:,} segments of "
        f"{PurePosixPath(dev_set).name}, with the method {tuning['method']}. There they took the "
        f"score from {before:.4g} to {after:.4g}, which flatters them.{note}"
    )


def _cost(description: Description, trial: Trial | None) -> str:
    search = description.decoder.search
    if trial is None:
        return f"It was not measured. Each line needs {search.nbest} candidates instead of one."
    reranked, plain, use, same = trial
    own, other = (run.speeds().lines_per_second for run in (reranked, plain))
    check = "" if same is None else f" For {same} of them it picked what tuning had picked."
    return (
        f"It takes {reranked.seconds / plain.seconds:.1f} times as long as plain decoding with a "
        f"beam of {search.beam}: it translates {own:,.1f} lines a second, "
        f"against {other:,.1f}. That was measured once, on {use.device} with "
        f"the models loaded, on {len(plain.translations)} of the dev segments.{check}"
    )


def _decoding(description: Description, allows_flawed: bool) -> str:
    decoder = description.decoder
    models = " + ".join(map(_shown, decoder.models))
    server = f" It was served at {_escaped(decoder.llm.url)}." if decoder.llm else ""
    rule = "" if allows_flawed else " A flawed candidate is passed over if there is another."
    return (
        f"The decoder is {models}.{server} It writes up to {decoder.search.nbest} candidates, and "
        f"the one with the highest weighted sum of these features is picked.{rule} Each model "
        "keeps its own licence, and one that is not in `models` is fetched by its name."
    )


def _feature_rows(description: Description, weights: dict[str, float]) -> Iterator[str]:
    yield from ("| feature | from | weight |", "| --- | --- | --- |")
    origins = {f.name: f"{f.kind} {_shown(f.argument)}".strip() for f in description.features}
    for name, weight in weights.items():
        yield f"| {_escaped(name)} | {origins.get(name, 'the decoder')} | {weight:.4g} |"


def _shown(path: str) -> str:
    return _escaped(path.replace(f"{HERE}/", ""))


def _escaped(text: str) -> str:
    """Keeps the user's names as text where the card is shown as Markdown."""
    return re.sub(r"[\\`*<>\[\]|&]", r"\\\g<0>", one_line(text))
