"""Tries a tuned system out, and writes the card that tells a colleague what it is and costs."""

import logging
import re
from pathlib import PurePosixPath
from typing import NamedTuple

from paratune.corpus.lines import one_line
from paratune.engines.protocols import Runtime, Search, TranslatorSetup
from paratune.errors import InputError
from paratune.evaluation.scores import length_explains
from paratune.reranking.reranker import Reranker
from paratune.shipping.description import HERE, Description
from paratune.shipping.translator import SystemTranslator, Timed, open_untuned, timed
from paratune.storage.workspace import EngineUse, Lineage
from paratune.text.languages import language_name

logger = logging.getLogger(__name__)


class Trial(NamedTuple):
    reranked: Timed
    plain: Timed
    use: EngineUse
    same_picks: int | None  # It is None if the weights did not record their picks.


def try_out(
    description: Description, folder: str, reranker: Reranker, lineage: Lineage, runtime: Runtime
) -> Trial:
    """Runs the copies in the new folder, which also shows that none of their files is lacking."""
    setup, sources, tuned = TranslatorSetup(runtime), lineage["sources"], description.decoder.search
    system = SystemTranslator(description, folder, reranker, setup)
    reranked = timed(system, Search(protect=tuned.protect or bool(tuned.protect_patterns)), sources)
    plain = timed(*open_untuned(description, folder, setup), sources)
    if "picks" not in lineage:
        return Trial(reranked, plain, system.use, None)
    same = sum(map(str.__eq__, lineage["picks"], reranked.translations))
    problem = (
        f"The system picks other translations than tuning did for {len(sources) - same} of "
        f"{len(sources)} dev segments. The lists may come from another device, precision or "
        "version of paratune."
    )
    if same < len(sources) / 2:  # Rounding explains a few, but not most.
        raise InputError(f"{problem} Make them again, and tune again.")
    if same < len(sources):
        logger.warning("%s", problem)
    return Trial(reranked, plain, system.use, same)


def model_card(
    description: Description, reranker: Reranker, dev_set: str, trial: Trial | None
) -> str:
    """Returns the card as Markdown. Of the path `dev_set`, it shows only the file's name."""
    pair, llm = description.languages, description.decoder.llm
    direction = f", {language_name(pair.source)} to {language_name(pair.target)}" if pair else ""
    paragraphs = [
        f"# A tuned translation system{direction}",
        f"    paratune decode --model THIS-FOLDER{' --endpoint URL' * bool(llm)} < text",
        "## What it was tuned on",
        _tuned_on(reranker, dev_set),
        "## Verdict",
        _escaped(reranker.report.get("verdict", "The weights were tuned without a verdict.")),
        "## Cost",
        _cost(description, trial),
        "## Parts",
        _parts(description, reranker),
    ]
    return "\n\n".join(paragraphs) + "\n"


def _tuned_on(reranker: Reranker, dev_set: str) -> str:
    tuning = reranker.report
    names = ", ".join(reference["name"] for reference in tuning["references"])
    target = tuning.get("target") or f"{tuning['metric']} against {names}"
    text = (
        f"The weights were tuned for {target}, on {tuning['segments']:,} segments of "
        f"{PurePosixPath(dev_set).name}, with the method {tuning['method']}."
    )
    if reranker.used():
        before, after = tuning["dev_score"].values()
        text += f" There they took the score from {before:.4g} to {after:.4g}, which flatters them."
        if length_explains(after - before, tuning.get("length_part")):
            text += " Most of that gain comes from picking longer candidates."
    return _escaped(text)


def _cost(description: Description, trial: Trial | None) -> str:
    search = description.decoder.search
    if trial is None:
        return f"It was not measured. Each line needs {search.nbest} candidates instead of one."
    reranked, plain, use, same = trial
    own, other = (run.speeds()["lines_per_second"] for run in (reranked, plain))
    check = "" if same is None else f" For {same} of them it picked what tuning had picked."
    return (
        f"It takes {reranked.seconds / plain.seconds:.1f} times as long as plain decoding with a "
        f"beam of {search.beam}: it translates {own:,.1f} lines a second, "
        f"against {other:,.1f}. That was measured once, on {use.device} with "
        f"the models loaded, on {len(plain.translations)} of the dev segments.{check}"
    )


def _parts(description: Description, reranker: Reranker) -> str:
    decoder = description.decoder
    text = (
        f"The decoder is {' + '.join(map(_shown, decoder.models))}. Each model keeps its own "
        "licence, and one that is not in `models` is fetched by its name. The decoder writes up to "
        f"{decoder.search.nbest} candidates, and "
    )
    rule = " A flawed candidate is passed over if there is another." if reranker.checks else ""
    if not reranker.used():
        return f"{text}the first is taken, since tuning found no better way to pick.{rule}"
    text += f"the one with the highest weighted sum of these features is picked.{rule}"
    origins = {f.name: f"{f.kind} {_shown(f.argument)}".strip() for f in description.features}
    rows = [
        f"| {_escaped(name)} | {origins.get(name, 'the decoder')} | {reranker.weights[name]:.4g} |"
        for name in reranker.used()
    ]
    return "\n".join([text, "", "| feature | from | weight |", "| --- | --- | --- |", *rows])


def _shown(path: str) -> str:
    return _escaped(path.replace(f"{HERE}/", ""))


def _escaped(text: str) -> str:
    """Keeps the user's names as text where the card is shown as Markdown."""
    return re.sub(r"[\\`*<>\[\]|&]", r"\\\g<0>", one_line(text))
