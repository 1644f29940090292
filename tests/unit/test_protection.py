"""Protection against stand-in models that lose, repeat, move and invent what they are given."""

import random
import re
from collections import Counter
from itertools import count
from xml.etree import ElementTree

import pytest

from paratune.engines.flaws import MISSING, REFUSED, Flaw, FlawTally
from paratune.engines.protocols import Hypothesis, Search
from paratune.engines.wrappers.paragraphs import SentenceTranslator
from paratune.engines.wrappers.protection.translator import ProtectedTranslator
from paratune.errors import InputError
from paratune.text.markup import find_codes

WORDS = ["the", "file", "was", "not", "saved.", "and,", "größe:", "файл", "ещё", "(maybe)"]
LONE = [
    "%{}$s",
    "%(name{})d",
    "{{user{}}}",
    "{{{{ item{} }}}}",
    "${{path{}}}",
    "{{when{}, date, short}}",
    "&#{};",
    '<img src="{}.png" alt="a > b"/>',
    "https://example.org/{}/a?b=1",
    "SKU-{}!",
]
IN_TURN = ["%0{}d", "{{:.{}f}}"]  # A program fills these from left to right.
INVENTED = [
    "%s",
    "{0}",
    "}",
    "</b>",
    "<i>",
    "&amp;",
    "&",
    "5 %",
    "X1",
    "Z2",
    "X99",
    "\U00100001",
    "\0",
]


class Model:
    """Answers with `rewrite(line, rank)` for each rank of the n-best list."""

    use = None

    def __init__(self, rewrite):
        self.rewrite, self.seen = rewrite, []

    def translate(self, numbered, search):
        self.seen += [line for _, line in numbered]
        return [
            [
                Hypothesis(self.rewrite(line, rank), -1.0 - rank, -1.0 - rank)
                for rank in range(search.nbest if line else 1)
            ]
            for _, line in numbered
        ]


def translate(model, lines, **options):
    return ProtectedTranslator(model).translate(list(enumerate(lines)), Search(**options))


def shouted(line, **options):
    ((best, *_),) = translate(Model(lambda text, _: text.upper()), [line], **options)
    assert not best.flaws
    return best.text


def flaws(hypothesis):
    return [name for name, _ in hypothesis.flaws]


def random_text(chance, numbers, codes, depth=0):
    """Adds each code that it writes to `codes`. No two of them are alike."""
    parts = []
    for _ in range(chance.randint(1, 6 - depth)):
        number, kind = next(numbers), chance.random()
        if kind < 0.55 or depth == 2:
            parts.append(chance.choice(WORDS))
        elif kind < 0.8:
            codes.append(chance.choice(LONE + IN_TURN).format(number))
            parts.append(codes[-1])
        elif kind < 0.93:
            codes += [f'<t{number} class="a">', f"</t{number}>"]
            inner = random_text(chance, numbers, codes, depth + 1)
            parts.append(f'<t{number} class="a">{inner}</t{number}>')
        else:
            codes += [f"{{n{number}, plural, ={number} {{", f"}} case{number} {{"]
            one, other = (random_text(chance, numbers, codes, depth + 1) for _ in range(2))
            parts.append(f"{{n{number}, plural, ={number} {{{one}}} case{number} {{# {other}}}}}")
    return " ".join(parts)


def mangled(chance, line):
    words = line.upper().split()
    while words and chance.random() < 0.75:
        place = chance.randrange(len(words))
        words[place : place + 1] = chance.choice(
            [[], [words[place]] * 2, [words[place], chance.choice(INVENTED)], [words[place][::-1]]]
        )
        if chance.random() < 0.4:
            chance.shuffle(words)
    return " ".join(words)


def tag_tree(text):
    """Returns each tag's parent, as an XML parser sees it."""
    tags = "".join(re.findall(r"</?t\d+[^>]*>", text))
    root = ElementTree.fromstring(f"<root>{tags}</root>")
    return {child.tag: parent.tag for parent in root.iter() for child in parent}


@pytest.mark.parametrize("seed", range(4))
def test_no_code_is_lost_or_doubled_whatever_the_model_writes(seed):
    chance = random.Random(seed)
    expected = [[] for _ in range(100)]
    lines = [random_text(chance, count(1000), codes) for codes in expected]
    # Some texts fail at every rank, so that n-best lists need the fallbacks too.
    model = Model(
        lambda line, _: "UPS" if len(line) % 5 == 0 < len(line) else mangled(chance, line)
    )
    found = translate(model, lines, nbest=1 + seed % 2 * 2, protect_patterns=(r"SKU-\d+!",))
    for line, codes, candidates in zip(lines, expected, found, strict=True):
        if not codes:
            continue
        if "missing" in flaws(candidates[0]):
            assert [each.text for each in candidates] == [""]
            continue
        assert len({each.text for each in candidates}) == len(candidates) > 0
        for each in candidates:
            assert [each.text.count(code) for code in codes] == [1] * len(codes), (line, each.text)
            assert tag_tree(each.text) == tag_tree(line)
            in_turn = (re.findall(r"%0\d+d|\{:\.\d+f\}", text) for text in (line, each.text))
            assert next(in_turn) == next(in_turn)
            signs = [sign for sign in "{}<>&%" if sign in line or sign in "{}"]
            unescaped = each.text.replace("%%", "").replace("&amp;", "")
            assert all(unescaped.count(s) == line.count(s) for s in signs), (line, each.text)
            if "codes_lost" not in flaws(each):
                assert not re.search("file|saved|größe|файл|maybe", each.text), (line, each.text)
    assert not any(re.search("[%{}<>&]|http|SKU", line) for line in model.seen)
    outcomes = Counter(tuple(flaws(candidates[0])) for candidates in found)
    assert outcomes[()] > 30 and outcomes["codes_lost",] > 3


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Copied %d of %-5.2f files to %(dir)s.", "COPIED %d OF %-5.2f FILES TO %(dir)s."),
        ("Hi %@, %1$s and %lld, or %1", "HI %@, %1$s AND %lld, OR %1"),
        ("Save 50% on shoes, 100% sure", "SAVE 50% ON SHOES, 100% SURE"),
        (
            "Hi {name}, {{ user.id }} and %{count} %total%",
            "HI {name}, {{ user.id }} AND %{count} %total%",
        ),
        ('Click <a href="x y">here</a>, un<b>do</b>', 'CLICK <a href="x y">HERE</a>, UN<b>DO</b>'),
        ("<p>One</p><p>Two&nbsp;more<br/>then</p>", "<p>ONE</p><p>TWO&nbsp;MORE<br/>THEN</p>"),
        ("Run <code>ls -l</code> if a < b > c", "RUN <code>ls -l</code> IF A < B > C"),
        ("See http://a.org/b_(c), or me@a.org.", "SEE http://a.org/b_(c), OR me@a.org."),
        ("请看https://a.org/b了解", "请看https://a.org/b了解"),
        ("Unclosed <b>tag and </i> stray", "UNCLOSED <b>TAG AND </i> STRAY"),
        ("  First\n\tsecond %s\n", "  FIRST\n\tSECOND %s\n"),
        ("The X1 has %s seats", "THE X1 HAS %s SEATS"),
        ("Run `make test` first", "RUN `make test` FIRST"),
        ("At %Zd of %,d or %I64u", "AT %Zd OF %,d OR %I64u"),
        ("%s: %d", "%s: %d"),
        (
            "Sent to %friend in %#@days@ by <%= a.b %> now",
            "SENT TO %friend IN %#@days@ BY <%= a.b %> NOW",
        ),
        ("Try ``git log`` on v$VERSION, 2%s or %1%2", "TRY ``git log`` ON V$VERSION, 2%s OR %1%2"),
        ("%sClick here%s", "%sCLICK HERE%s"),
        ("", ""),
        (
            "Got {n, plural, offset:1 =0 {none} other {# by {g, select, f {her} other {{who}}}}}!",
            "GOT {n, plural, offset:1 =0 {NONE} other {# BY {g, select, f {HER} other {{who}}}}}!",
        ),
    ],
)
def test_codes_stay_and_the_text_around_them_is_translated(line, expected):
    assert shouted(line) == expected


def test_a_users_pattern_joins_the_known_codes():
    assert shouted("Ask paratune at :host", protect_patterns=(r":\w+", "paratune")) == (
        "ASK paratune AT :host"
    )
    with pytest.raises(InputError, match="no regular expression"):
        Search(protect_patterns=("(",))


def test_named_placeholders_may_change_places_but_those_filled_in_turn_may_not():
    model = Model(lambda line, _: " ".join(reversed(line.upper().split())))
    named, in_turn = translate(model, ["a {x} b {y} c", "a %s b %d c"])
    assert (named[0].text, flaws(named[0])) == ("C {y} B {x} A", [])
    assert (in_turn[0].text, flaws(in_turn[0])) == ("A %s B %d C", ["codes_lost"])


@pytest.mark.parametrize("first", ['<img src="%s">', "http://%s/", "%s"])
def test_a_placeholder_within_another_code_keeps_its_turn(first):
    model = Model(lambda line, _: " ".join(reversed(line.upper().split())))
    assert translate(model, [f"a {first} b %d c"])[0][0].text == f"A {first} B %d C"


def test_tags_follow_their_words_though_the_model_cannot_copy_a_stand_in():
    french = {"the": "la", "red": "rouge", "car": "voiture", "red car": "voiture rouge"}
    french |= {"the red car": "la voiture rouge", "ours": "nôtre", "it is ours": "c'est la notre"}
    model = Model(lambda line, _: french.get(line, "rien"))
    nested, similar = translate(model, ["the <a><b>red</b> car</a>", "it is <b>ours</b>"])
    assert (nested[0].text, flaws(nested[0])) == ("la <a>voiture <b>rouge</b></a>", [])
    assert (similar[0].text, flaws(similar[0])) == ("c'est la <b>notre</b>", ["codes_lost"])


def test_a_sign_that_the_model_adds_is_escaped_where_a_program_would_read_it():
    model = Model(lambda line, _: line.replace("percent", "%").replace("and", "&"))
    found = translate(model, ["%s and 5 percent off", "<p>Q and A, 5 percent</p>"])
    assert [each[0].text for each in found] == ["%s & 5 %% off", "<p>Q &amp; A, 5 %</p>"]


def test_only_the_sentence_that_loses_a_code_is_translated_in_pieces():
    def rewrite(line, _):
        return "?" if re.search(r"Bad \S+ day", line) else " ".join(reversed(line.upper().split()))

    (found,) = translate(Model(rewrite), ["Good {a} night! Bad {b} day!"])
    assert (found[0].text, flaws(found[0])) == ("NIGHT! {a} GOOD BAD {b} DAY!", ["codes_lost"])


def test_an_nbest_list_keeps_only_the_candidates_that_have_every_code():
    model = Model(lambda line, rank: ["Hallo", f"{line} eins", f"{line} zwei"][rank])
    (found,) = translate(model, ["Hello {name} there"], nbest=3)
    assert [(each.text[-17:], each.score) for each in found] == [
        ("{name} there eins", -2),
        ("{name} there zwei", -3),
    ]


@pytest.mark.parametrize("line", ["Hello {name} there", "Fine<br>Hello", "Fine {a}. Hello {b}."])
def test_the_source_is_never_written_for_words_that_the_model_has_no_answer_to(line):
    ((found,),) = translate(Model(lambda text, _: "" if "Hello" in text else text.upper()), [line])
    assert (found.text, flaws(found), found.score) == ("", ["untranslated", "missing"], -1)


def test_each_part_gets_the_tag_that_picks_the_language():
    model = Model(lambda line, _: line.removeprefix(">>deu<< ").upper())
    assert translate(model, [">>deu<< one<br>two"])[0][0].text == "ONE<br>TWO"
    assert model.seen == [">>deu<< one", ">>deu<< two"]


PROSE = [
    " A 50%-off sale, 100% sure: (really) [sic]  ",
    "Eine 13%ige Zunahme über die 5 %-Hürde, von 10%-20%.",
    "Fiyatlar %90 arttı.",
    "It cost $5, $US970 or $A12.8 million, in US$bn.",
    "They cut R&D; Q&A stays, as does AT&T.",
    "If a<b and c>d, or 1 < 2 > 0, then <3.",
    "I don`t know, and can`t say ``yes'' or ``no''.",
    "Meet @anna at 10:30 in room #4 - and/or call.",
    "2019",
    "...",
    "",
]


def test_prose_has_no_codes_and_reaches_the_model_untouched():
    assert [code.text for line in PROSE for code in find_codes(line)] == []
    model = Model(lambda line, rank: f" {line} %s <b>{rank}")
    found = translate(model, [*PROSE, "Hello {name}"], nbest=2)
    assert model.seen[: len(PROSE)] == PROSE
    assert found[:-1] == model.translate(list(enumerate(PROSE)), Search(nbest=2))


@pytest.mark.parametrize("line", ["Good day<br>Bad {name} day", "Good day. Bad day.", "Bad day"])
def test_a_line_is_missing_as_a_whole_if_any_request_for_it_fails(line):
    missing = Hypothesis("", flaws=(Flaw(REFUSED), Flaw(MISSING)))

    class Refusing(Model):
        def translate(self, numbered, search):
            found = super().translate(numbered, search)
            return [[missing] if "BAD" in each[0].text else each for each in found]

    model = Refusing(lambda text, _: text.upper())
    bad, good = translate(SentenceTranslator(model, None), [line, "Good {name} day"])
    assert (bad, good[0].text) == ([missing], "GOOD {name} DAY")
    assert sum("Bad" in text for text in model.seen) == 1


def test_no_cell_of_the_list_of_flaws_is_a_formula(tmp_path):
    FlawTally("m", tmp_path / "flaws.tsv").add(1, [Flaw(REFUSED, "=1+1")], "@a.txt")
    assert (tmp_path / "flaws.tsv").read_text().splitlines()[1] == "refused\t'@a.txt\t1\t'=1+1"
