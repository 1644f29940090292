"""Tries a tuned system out, and writes the card that tells a colleague what it is and costs."""

import logging
import re
import shlex
from collections.abc import Sequence
from itertools import compress
from pathlib import PurePosixPath
from typing import NamedTuple

from paratune.corpus.lines import one_line
from paratune.engines.protocols import Runtime, Search, TranslatorSetup
from paratune.errors import InputError
from paratune.evaluation.scores import length_explains
from paratune.reranking.reranker import Reranker
from paratune.shipping.description import HERE, Decoder, Description
from paratune.shipping.translator import SystemTranslator, Timed, open_untuned, timed
from paratune.storage.workspace import EngineUse
from paratune.text.languages import language_name

logger = logging.getLogger(__name__)


class Trial(NamedTuple):
    reranked: Timed
    plain: Timed
    use: EngineUse
    same_picks: int | None  # It is None if there are no picks to compare with.


def try_out(
    description: Description,
    folder: str,
    reranker: Reranker,
    sources: Sequence[str],
    picks: Sequence[str] | None,
    runtime: Runtime,
) -> Trial | None:
    """Runs the copies in the new folder, which also shows that none of their files is lacking."""
    guidance = description.assets_in(folder).open(description.languages)
    setup, memory = TranslatorSetup(runtime, guidance=guidance), guidance.memory
    new = [not memory or memory.translation(line) is None for line in sources]
    if not (sources := list(compress(sources, new))):  # No model sees what the memory has.
        return None
    system = SystemTranslator(description, folder, reranker, setup)
    searches = (decoder.search for decoder in description.decoders())
    protect = any(tuned.protect or tuned.protect_patterns for tuned in searches)
    reranked = timed(system, Search(protect=protect), sources)
    plain = timed(*open_untuned(description, folder, setup), sources)
    if picks is None:
        return Trial(reranked, plain, system.use, None)
    same = sum(map(str.__eq__, compress(picks, new), reranked.translations))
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
    description: Description,
    reranker: Reranker,
    dev_set: str,
    trial: Trial | None,
    memories: Sequence[str],
) -> str:
    """Returns the card as Markdown.

    Args:
        dev_set: The path of the dev text, of which only the file's name is shown.
        memories: The files in the folder that hold a translation memory.
    """
    pair = description.languages
    direction = f", {language_name(pair.source)} to {language_name(pair.target)}" if pair else ""
    sections = {
        "What it was tuned on": _tuned_on(reranker, dev_set),
        "Verdict": _escaped(
            reranker.report.get("verdict", "The weights were tuned without a verdict.")
        ),
        "Glossary and memory": _assets(description.glossary, memories),
        "Cost": _cost(description, trial),
        "Parts": _parts(description, reranker),
    }
    paragraphs = [f"# A tuned translation system{direction}", _usage(description)]
    paragraphs += [f"## {title}\n\n{text}" for title, text in sections.items() if text]
    return "\n\n".join(paragraphs) + "\n"


def _usage(description: Description) -> str:
    names = [one_line(names[-1]) for _, names in description.llms()]
    options = "".join(f" \\\n        --endpoint {shlex.quote(f'{name}=URL')}" for name in names)
    keys = "\n\nA server that needs a key also needs `--key-variable NAME=VARIABLE`."
    return f"    paratune decode --model THIS-FOLDER < text{options}{keys * bool(names)}"


def _assets(glossary: str | None, memories: Sequence[str]) -> str:
    sentences = [f"It carries a glossary, {glossary}, which `--glossary` replaces."] * bool(
        glossary
    )
    if memories:
        sentences.append(
            f"It carries a translation memory, {_escaped(', '.join(memories))}, to which "
            "`--memory` adds. **Anyone who has this folder can read those texts**, and an LLM is "
            "sent the closest ones as examples."
        )
    return " ".join(sentences)


def _tuned_on(reranker: Reranker, dev_set: str) -> str:
    tuning = reranker.report
    names = ", ".join(reference["name"] for reference in tuning["references"])
    target = tuning.get("target") or f"{tuning['metric']} against {names}"
    text = (
        f"The weights were tuned for {target}, on {tuning['segments']:,} segments of "
        f"{PurePosixPath(dev_set).name}, with the method {tuning['method']}."
    )
    if reranker.used() and not reranker.is_baseline:
        before, after = tuning["dev_score"].values()
        text += f" There they took the score from {before:.4g} to {after:.4g}, which flatters them."
        if length_explains(after - before, tuning.get("length_part")):
            text += " Most of that gain comes from picking longer candidates."
    return _escaped(text)


def _cost(description: Description, trial: Trial | None) -> str:
    search, pool = description.untuned().search, description.pool
    if trial is None and pool:
        asked = "one engine, unless that fails" if pool.ranking else "every engine"
        return f"It was not measured. Each line needs {asked}."
    if trial is None:
        return f"It was not measured. Each line needs {search.nbest} candidates instead of one."
    reranked, plain, use, same = trial
    own, other = (run.speeds()["lines_per_second"] for run in (reranked, plain))
    check = "" if same is None else f" For {same} of them it picked what tuning had picked."
    alone = (
        f"{_escaped(pool.best)} alone" if pool else f"plain decoding with a beam of {search.beam}"
    )
    return (
        f"It takes {reranked.seconds / plain.seconds:.1f} times as long as {alone}: "
        f"it translates {own:,.1f} lines a second, "
        f"against {other:,.1f}. That was measured once, on {use.device} with "
        f"the models loaded, on {len(plain.translations)} of the dev segments.{check}"
    )


def _parts(description: Description, reranker: Reranker) -> str:
    licences = "Each model keeps its own licence, and one that is not in `models` is used by name."
    if pool := description.pool:
        rows = [f"| {_escaped(name)} | {_models(own)} |" for name, own in pool.engines.items()]
        text = "\n".join(["| engine | model |", "| --- | --- |", *rows, "", licences])
        if left_out := _escaped(", ".join(sorted(reranker.left_out))):
            text += f" Tuning left out {left_out}."
        if pool.ranking:
            order = _escaped(", ".join(pool.ranking))
            return (
                f"{text} The engines are asked in the order {order}. A later one gets only the "
                "lines that are still missing or flawed, and an LLM only if it has an endpoint."
            )
        text += " Each engine writes a candidate, and "
    else:
        decoder = description.untuned()
        text = (
            f"The decoder is {_models(decoder)}. {licences} The decoder writes up to "
            f"{decoder.search.nbest} candidates, and "
        )
    rule = " A flawed candidate is passed over if there is another." if reranker.checks else ""
    if not reranker.used():
        return f"{text}the first is taken, since tuning found no better way to pick.{rule}"
    text += f"the one with the highest weighted sum of these features is picked.{rule}"
    usual = "the pool" if pool else "the decoder"
    origins = {f.name: f"{f.kind} {_shown(f.argument)}".strip() for f in description.features}
    rows = [
        f"| {_escaped(name)} | {origins.get(name, usual)} | {reranker.weights[name]:.4g} |"
        for name in reranker.used()
    ]
    return "\n".join([text, "", "| feature | from | weight |", "| --- | --- | --- |", *rows])


def _models(decoder: Decoder) -> str:
    return " + ".join(map(_shown, decoder.models))


def _shown(path: str) -> str:
    return _escaped(path.replace(f"{HERE}/", ""))


def _escaped(text: str) -> str:
    """Keeps the user's names as text where the card is shown as Markdown."""
    return re.sub(r"[\\`*<>\[\]|&]", r"\\\g<0>", one_line(text))
