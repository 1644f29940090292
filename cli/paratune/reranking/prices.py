"""Turns prices, and what each engine used on the dev set, into costs that can be compared."""

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from paratune.corpus.nbest.candidates import Entry
from paratune.errors import InputError, unknown_name
from paratune.storage.usage import Usage

COST_UNIT = "per million source characters"
_CHARACTERS = "source_characters"
# What a price may be for, and the manifest's counts that it applies to.
_UNITS = {
    "characters": (_CHARACTERS,),
    "input": ("input_tokens",),
    "output": ("output_tokens",),
    "tokens": ("input_tokens", "output_tokens"),
}
_RATE = re.compile(rf"\s*(\d*\.?\d+)\s*/\s*({'|'.join(_UNITS)})\s*")


@dataclass(frozen=True)
class Price:
    name: str  # An engine of the pool, or a feature that a judge has scored.
    rates: tuple[tuple[str, float], ...]  # For each of the manifest's counts, a million's price.

    @classmethod
    def parse(cls, spec: str) -> Self:
        """Reads `a=20/characters`, `b=2.5/input+10/output` or `c=0`."""
        name, _, price = spec.rpartition("=")
        rates = [] if re.fullmatch(r"0\.?0*", price) else [*map(_RATE.fullmatch, price.split("+"))]
        if not (name and all(rates)):
            raise InputError(
                f"The price '{spec}' must say what a million units cost. Write NAME=20/characters, "
                "NAME=2.5/input+10/output or NAME=3/tokens, or NAME=0 for an engine that is free."
            )
        return cls(name, tuple((n, float(r[1])) for r in rates if r for n in _UNITS[r[2]]))

    def cost(self, used: Mapping[str, int], characters: int) -> float:
        """Returns the cost of a million source characters, of which `used` is for so many."""
        counts = {_CHARACTERS: characters, **used}
        total = 0.0
        for unit, rate in self.rates:
            # A verdict from the judge's cache took no tokens this time, but one on new text will.
            known = [counts[name] for name in (unit, f"verdict_{unit}") if name in counts]
            if not known or (unit != _CHARACTERS and used.get("requests_without_tokens")):
                raise InputError(
                    f"{self.name} is priced by the token, but its tokens were not all recorded. "
                    f"Pool the folder that `decode` wrote, or give {self.name}=PRICE/characters."
                )
            total += rate * max(known)
        return total / characters


@dataclass(frozen=True)
class Costs:
    """All amounts are for a million source characters."""

    engines: Mapping[str, float]
    judging: float = 0.0  # For the judges to score one engine's output.
    margin: float | None = None  # Keep the cheapest set that is at most this far behind the best.

    def __post_init__(self) -> None:
        amounts = [*self.engines.values(), self.margin or 0]
        if not all(math.isfinite(amount) and amount >= 0 for amount in amounts):
            raise InputError("Each price, and the margin, must be a number of at least 0.")

    @classmethod
    def of(
        cls,
        prices: Iterable[Price],
        usage: Usage,
        judges: Usage,
        entries: Sequence[Entry],
        margin: float | None,
    ) -> Self:
        """`usage` is by engine and `judges` by feature. Both have what these `entries` took."""
        engines = sorted({c.system for entry in entries for c in entry.candidates if c.system})
        characters = sum(len(entry.require_source()) for entry in entries) or 1
        costs: dict[str, float] = {}
        for price in prices:
            if price.name not in (known := [*engines, *judges]):
                raise InputError(f"--price has an {unknown_name('engine', price.name, known)}")
            if price.name in costs:
                raise InputError(f"{price.name} has two prices. Join them with +.")
            costs[price.name] = price.cost({**usage, **judges}.get(price.name, {}), characters)
        if unpriced := judges.keys() - costs.keys():
            raise InputError(
                f"There is no price for {min(unpriced)}, the feature that asks a judge. Give it "
                "one like an engine's, with 0 if it is free."
            )
        judging = sum(costs[name] for name in judges) / max(len(engines), 1)
        return cls({name: costs[name] for name in engines if name in costs}, judging, margin)

    def of_set(self, names: Collection[str]) -> float:
        """An engine that works alone needs no judge."""
        judging = self.judging * len(names) if len(names) > 1 else 0
        return sum(self.engines[name] for name in names) + judging


def cost_table(costs: dict[str, Any]) -> list[str]:
    """Shows the `costs` of weights.json as lines of text. An arrow marks the stored set."""
    rows = [("", "engines", f"cost {costs['unit']}", f"cross-validated {costs['title']}")]
    rows += [
        (
            "->" * each["kept"],
            " + ".join(each["engines"]),
            f"{each['cost']:,.2f}",
            f"{each['score']:.{costs['decimals']}f}",
        )
        for each in costs["sets"]
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    layout = "{{:{}}} {{:{}}}  {{:>{}}}  {{:>{}}}".format(*widths)
    return [layout.format(*row) for row in rows]
