"""The demo's data: a toy grammar of English and German, and the corpora that it generates.

A meaning is drawn at random and then put into both languages. Its German can be literal or natural,
which stands for the difference between translated and native text.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import ClassVar, NamedTuple

from paratune.corpus.lines import write_lines
from paratune.corpus.pairs import Pair
from paratune.storage.output import Out, produce
from paratune.storage.result import Result
from paratune.storage.task import Task
from paratune.storage.workspace import Workspace


class Word(NamedTuple):
    """The tables list the commonest words first, and a literal rendering before a natural one."""

    english: list[str]
    literal: list[str]
    natural: list[str]


def _words(table: str) -> list[Word]:
    """Parses a list in which `;` separates words, `=` their renderings, and `,` their forms."""
    entries = ([side.strip().split(",") for side in row.split("=")] for row in table.split(";"))
    return [Word(sides[0], sides[1], sides[-1]) for sides in entries]


# Each German noun is followed by its gender.
PEOPLE = _words("""
    man = Mann,m; woman = Frau,f; child = Kind,n; teacher = Lehrer,m; girl = Mädchen,n;
    doctor = Doktor,m = Arzt,m; baker = Bäcker,m; aunt = Tante,f; boss = Boss,m = Chef,m;
    grandmother = Großmutter,f = Oma,f; pupil = Schüler,m; singer = Sängerin,f; uncle = Onkel,m;
    grandfather = Großvater,m = Opa,m; gardener = Gärtner,m; cook = Koch,m; painter = Malerin,f;
    team = Team,n = Mannschaft,f; guest = Gast,m; driver = Fahrer,m; queen = Königin,f;
    manager = Manager,m = Leiter,m; sister = Schwester,f; fisherman = Fischer,m; thief = Dieb,m;
    judge = Richterin,f; dancer = Tänzer,m; baby = Baby,n = Säugling,m; waiter = Kellner,m""")
THINGS = _words("""
    book = Buch,n; car = Auto,n = Wagen,m; bag = Tasche,f; table = Tisch,m; lamp = Lampe,f;
    computer = Computer,m = Rechner,m; picture = Bild,n; ticket = Ticket,n = Fahrkarte,f;
    key = Schlüssel,m; box = Box,f = Schachtel,f; bicycle = Fahrrad,n = Rad,n; letter = Brief,m;
    sofa = Sofa,n = Couch,f; bottle = Flasche,f; chair = Stuhl,m; coat = Mantel,m; clock = Uhr,f;
    telephone = Telefon,n = Handy,n; knife = Messer,n; basket = Korb,m; guitar = Gitarre,f;
    parcel = Paket,n = Päckchen,n; mirror = Spiegel,m; plate = Teller,m; candle = Kerze,f;
    piano = Piano,n = Klavier,n; carpet = Teppich,m; ladder = Leiter,f; boat = Boot,n;
    pillow = Kissen,n; hat = Hut,m; cup = Tasse,f; drum = Trommel,f; tent = Zelt,n;
    suitcase = Koffer,m; ring = Ring,m; blanket = Decke,f; hammer = Hammer,m; shirt = Hemd,n""")
PLACES = _words("""
    garden = Garten,m; kitchen = Küche,f; house = Haus,n; shop = Shop,m = Laden,m; city = Stadt,f;
    park = Park,m; office = Büro,n; school = Schule,f; restaurant = Restaurant,n = Lokal,n;
    cellar = Keller,m; village = Dorf,n; library = Bibliothek,f = Bücherei,f; forest = Wald,m;
    hospital = Hospital,n = Krankenhaus,n; church = Kirche,f; harbour = Hafen,m;
    barn = Scheune,f""")
ADJECTIVES = _words("""
    old = alt; new = neu; small = klein; big = groß; red = rot; nice = nett = hübsch; green = grün;
    famous = berühmt = bekannt; strange = seltsam = komisch; heavy = schwer; quiet = still = ruhig;
    wonderful = wundervoll = herrlich; white = weiß; dirty = schmutzig = dreckig; yellow = gelb;
    modern = modern; huge = riesig; elegant = elegant = schick; wet = nass; black = schwarz""")
# An English verb has its base form, third person and past tense. A German one has its infinitive,
# third person, past participle and separable particle.
VERBS = _words("""
    see,sees,saw = sehen,sieht,gesehen,; buy,buys,bought = kaufen,kauft,gekauft,;
    find,finds,found = finden,findet,gefunden,;
    receive,receives,received = empfangen,empfängt,empfangen, = bekommen,bekommt,bekommen,;
    use,uses,used = verwenden,verwendet,verwendet, = benutzen,benutzt,benutzt,;
    collect,collects,collected = abholen,holt,abgeholt,ab;
    sell,sells,sold = verkaufen,verkauft,verkauft,;
    clean,cleans,cleaned = reinigen,reinigt,gereinigt, = putzen,putzt,geputzt,;
    take,takes,took = nehmen,nimmt,genommen, = mitnehmen,nimmt,mitgenommen,mit;
    hide,hides,hid = verstecken,versteckt,versteckt,;
    lose,loses,lost = verlieren,verliert,verloren,;
    check,checks,checked = kontrollieren,kontrolliert,kontrolliert, = prüfen,prüft,geprüft,;
    unpack,unpacks,unpacked = auspacken,packt,ausgepackt,aus;
    paint,paints,painted = malen,malt,gemalt,;
    select,selects,selected = wählen,wählt,gewählt, = aussuchen,sucht,ausgesucht,aus;
    carry,carries,carried = tragen,trägt,getragen,;
    order,orders,ordered = bestellen,bestellt,bestellt,;
    steal,steals,stole = stehlen,stiehlt,gestohlen, = klauen,klaut,geklaut,""")
MODALS = _words("can = kann; must = muss; wants to = will = möchte; should = sollte; may = darf")
TIMES = _words("""
    today = heute; in the morning = am Morgen = morgens; on Monday = am Montag;
    in the evening = am Abend = abends; after lunch = nach dem Essen; on Friday = am Freitag;
    every day = jeden Tag = täglich; in winter = im Winter; at night = in der Nacht = nachts""")


_NOMINATIVE, _ACCUSATIVE, _DATIVE = range(3)
_DEFINITE = {"m": ("der", "den", "dem"), "f": ("die", "die", "der"), "n": ("das", "das", "dem")}
_INDEFINITE = {
    "m": ("ein", "einen", "einem"),
    "f": ("eine", "eine", "einer"),
    "n": ("ein", "ein", "einem"),
}
_AFTER_DEFINITE = {"m": ("e", "en", "en"), "f": ("e", "e", "en"), "n": ("e", "e", "en")}
_AFTER_INDEFINITE = {"m": ("er", "en", "en"), "f": ("e", "e", "en"), "n": ("es", "es", "en")}


class Phrase(NamedTuple):
    noun: Word
    adjective: Word | None
    definite: bool


class Clause(NamedTuple):
    subject: Phrase
    verb: Word
    object: Phrase
    past: bool
    modal: Word | None
    place: Phrase | None
    time: Word | None


class Meaning(NamedTuple):
    main: Clause
    reason: Clause | None


def draw_meaning(random: Random) -> Meaning:
    def word(words: list[Word], chance: float = 1.0) -> Word | None:
        # Words follow Zipf's law, so that a model trained on a small corpus misses the rare ones.
        weights = [1 / (rank + 2) for rank in range(len(words))]
        return random.choices(words, weights)[0] if random.random() < chance else None

    def phrase(nouns: list[Word], adjectives: float) -> Phrase:
        noun = word(nouns) or nouns[0]
        return Phrase(noun, word(ADJECTIVES, adjectives), random.random() < 0.6)

    def clause(detail: float) -> Clause:
        past = random.random() < 0.35
        return Clause(
            subject=phrase(PEOPLE, detail / 2),
            verb=word(VERBS) or VERBS[0],
            object=phrase(THINGS, detail),
            past=past,
            modal=word(MODALS, 0 if past else 0.35),
            place=phrase(PLACES, 0.1) if random.random() < detail else None,
            time=word(TIMES, detail),
        )

    return Meaning(clause(0.5), clause(0.1) if random.random() < 0.2 else None)


def english(meaning: Meaning) -> str:
    def phrase(part: Phrase) -> list[str]:
        words = [word.english[0] for word in (part.adjective, part.noun) if word]
        return ["the" if part.definite else "an" if words[0][0] in "aeiou" else "a", *words]

    def clause(part: Clause) -> list[str]:
        base, third, past = part.verb.english
        verb = [*part.modal.english, base] if part.modal else [past if part.past else third]
        place = ["in", *phrase(part.place)] if part.place else []
        time = part.time.english if part.time else []
        return [*phrase(part.subject), *verb, *phrase(part.object), *place, *time]

    reason = ["because", *clause(meaning.reason)] if meaning.reason else []
    return _sentence([*clause(meaning.main), *reason])


@dataclass(frozen=True)
class German:
    random: Random
    naturalness: float  # This is the probability of a natural rather than a literal rendering.

    def render(self, meaning: Meaning) -> str:
        words = self._clause(meaning.main, may_front=True)
        if meaning.reason:
            words[-1] += ","
            if self._natural():
                words += ["denn", *self._clause(meaning.reason)]
            else:
                words += ["weil", *self._clause(meaning.reason, verb_last=True)]
        return _sentence(words)

    def _natural(self) -> bool:
        return self.random.random() < self.naturalness

    def _forms(self, word: Word) -> list[str]:
        return word.natural if self._natural() else word.literal

    def _phrase(self, part: Phrase, case: int) -> list[str]:
        noun, gender = self._forms(part.noun)
        article = (_DEFINITE if part.definite else _INDEFINITE)[gender][case]
        ending = (_AFTER_DEFINITE if part.definite else _AFTER_INDEFINITE)[gender][case]
        return [
            article,
            *([self._forms(part.adjective)[0] + ending] if part.adjective else []),
            noun,
        ]

    def _clause(self, part: Clause, may_front: bool = False, verb_last: bool = False) -> list[str]:
        subject = self._phrase(part.subject, _NOMINATIVE)
        thing = self._phrase(part.object, _ACCUSATIVE)
        place = ["in", *self._phrase(part.place, _DATIVE)] if part.place else []
        if place[:2] == ["in", "dem"] and self._natural():
            place[:2] = ["im"]
        time = self._forms(part.time) if part.time else []
        infinitive, finite, participle, particle = self._forms(part.verb)
        closing = particle
        if part.past or part.modal:
            finite = self._forms(part.modal)[0] if part.modal else "hat"
            closing = infinitive if part.modal else participle
        elif verb_last:
            finite, closing = particle + finite, ""
        end = [closing] if closing else []
        if verb_last:
            return [*subject, *time, *thing, *place, *end, finite]
        if may_front and (time or place) and self._natural():
            return [*(time or place), finite, *subject, *(place if time else []), *thing, *end]
        return [*subject, finite, *time, *thing, *place, *end]


def _sentence(words: list[str]) -> str:
    text = " ".join(words)
    return f"{text[0].upper()}{text[1:]}."


# These are the probabilities of a natural rather than a literal rendering. Translators stay close
# to the English, and native writers do not.
_TRANSLATED, _TRUSTED, _NATIVE = 0.15, 0.25, 0.85
# These are the shares of each kind of noise. The first two look like good pairs to the rules of
# `clean`, so only contrastive data selection removes them.
_NOISE = {
    "misaligned": 0.15,
    "scrambled": 0.08,
    "copied": 0.02,
    "swapped": 0.02,
    "truncated": 0.01,
    "empty": 0.01,
    "duplicate": 0.02,
    "leaked": 0.005,
}


@dataclass(frozen=True)
class DemoDataTask(Task):
    command: ClassVar[str] = "demo-data"
    kind: ClassVar[str] = "files"

    pairs: int = 5000
    test_size: int = 150
    seed: int = 1


def generate(task: DemoDataTask, out: Out) -> Result:
    def work(workspace: Workspace) -> None:
        random, folder = Random(task.seed), workspace.files
        held_out = [
            pair for name in ("dev", "test") for pair in _write_set(folder, name, task, random)
        ]
        labels, noisy = zip(*_noisy(task.pairs, held_out, random), strict=True)
        _write_pairs(folder / "crawl", noisy)
        write_lines(folder / "crawl.labels", labels)
        _write_pairs(folder / "trusted", _pairs(task.pairs // 5, _TRUSTED, random))
        write_lines(folder / "mono.de", (de for _, de in _pairs(task.pairs, _NATIVE, random)))
        workspace.counts.update(pairs=task.pairs, planted=task.pairs - labels.count("good"))

    return produce(task, out, work)


def _pairs(count: int, naturalness: float, random: Random) -> list[Pair]:
    meanings = [draw_meaning(random) for _ in range(count)]
    return [(english(meaning), German(random, naturalness).render(meaning)) for meaning in meanings]


def _write_pairs(prefix: Path, pairs: Sequence[Pair]) -> None:
    write_lines(prefix.with_suffix(".en"), (source for source, _ in pairs))
    write_lines(prefix.with_suffix(".de"), (target for _, target in pairs))


def _write_set(folder: Path, name: str, task: DemoDataTask, random: Random) -> list[Pair]:
    """Writes a set whose halves were first written in English and in German, as at WMT.

    The English half also gets a paraphrased reference, and its pairs are returned.
    """
    meanings = [draw_meaning(random) for _ in range(task.test_size)]
    forward = [(english(m), German(random, _TRANSLATED).render(m)) for m in meanings]
    _write_pairs(folder / f"{name}-ende", forward)
    _write_pairs(folder / f"{name}-deen", _pairs(task.test_size, _NATIVE, random))
    write_lines(folder / f"{name}-paraphrased.de", map(German(random, _NATIVE).render, meanings))
    return forward


def _noisy(count: int, held_out: list[Pair], random: Random) -> Iterator[tuple[str, Pair]]:
    good, strangers = _pairs(count, _TRANSLATED, random), _pairs(count, _TRANSLATED, random)
    labels = random.choices(
        ["good", *_NOISE], [1 - sum(_NOISE.values()), *_NOISE.values()], k=count
    )
    labels[0], last_good = "good", good[0]
    for label, (source, target), (_, stranger) in zip(labels, good, strangers, strict=True):
        words = target.split()
        versions = {
            "good": (source, target),
            "misaligned": (source, stranger),
            "scrambled": (source, " ".join(random.sample(words, len(words)))),
            "copied": (source, source),
            "swapped": (target, source),
            "truncated": (source, words[0]),
            "empty": (source, ""),
            "duplicate": last_good,
            "leaked": random.choice(held_out),
        }
        yield label, versions[label]
        last_good = versions[label] if label == "good" else last_good
