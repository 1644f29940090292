"""The codes and escapes of software strings, against stand-in models."""

import re
import string

import pytest

from paratune.corpus.documents.shortcuts import without_shortcut
from paratune.corpus.documents.wrapping import rewrapped, unwrapped_sentences
from paratune.engines.protocols import Hypothesis, Search
from paratune.engines.vocabulary.codec import own_code
from paratune.engines.wrappers.protection.translator import ProtectedTranslator
from paratune.errors import InputError
from paratune.text.languages import in_script_of, language_name, posix_locale
from paratune.text.markup import Role, find_codes, marker


class Model:
    use = None

    def __init__(self, rewrite=str.upper):
        self.rewrite, self.seen = rewrite, []

    def translate(self, numbered, search):
        self.seen += [line for _, line in numbered]
        return [[Hypothesis(self.rewrite(line))] for _, line in numbered]


def translated(model, line, *flags, reads_codes=False):
    translator = ProtectedTranslator(model, flags=lambda _: flags, reads_codes=reads_codes)
    return translator.translate([(0, line)], Search())[0][0].text


# What stands between ‹ and › must stay as it is, and all else must be translated.
KEPT = [
    "Node ‹%nodeTitle› by ‹@author› is at ‹!link›, in ‹%site_name›",
    "Field ‹:Attribute› needs ‹:min›-‹:max› items (‹:count› so far)",
    "‹{0}› No cats‹|[1,19]› Some cats‹|[20,*]› Many cats",
    "Hi ‹%user.name%›, ‹%<n>d› of ‹%{all}› and ‹#{rest}›",
    "Found ‹%1$#@songs@› in ‹$(PRODUCT_NAME)›",
    "Added ‹^[›‹%lld› song‹](inflect: true)› today",
    'Call ‹<xliff:g id="who">Ana</xliff:g>› via ‹@string/app›',
    'See ‹$t(menu.help, {"count": 2})› or ‹{{- link}}› now',
    "Open ‹$siteName$› with ‹$1› and ‹$2› or ‹${x:-y}›",
    "Hi ‹<%=user.name%>›, ‹<% if a > b %>›more‹<% end %>› and ‹<?= $u->id ?>› too",
    "Pass ‹--dry-run› or set ‹max_size› ‹&&› retry",
    "A ‹**›bold‹**›, ‹*›slanted‹*›, ‹_›low‹_› or ‹~~›gone‹~~› word",
    'Read ‹[›the ‹**›guide‹**›‹](docs/a_b.md "Title")› or ‹![›a map‹](m.png)› and ‹[›this‹][1]›',
    "Use ‹:py:meth:`run`›, ‹``a='b'``› or ‹:doc:`›the intro‹ <start>`› and ‹|release|›",
    "See ‹`›our site‹ <https://a.org>`_› and ‹`Setup`_›",
    'Put ‹[gallery ids="1,2"]› or ‹[my_form]› in ‹[b]›bold‹[/b]› ‹[url=a.org]›links‹[/url]›',
    "Add the ‹[gallery]› shortcode for ‹[user:name]›",
    "Add ‹[contact-form]› here",
    "Type ‹[code]ls here[/code]› as in ‹[[Main page]]› and ‹[[Help:Links|›the help‹]]›",
    "Eat at ‹<span translate='no'>Red <span>Fox</span> Inn</span>› today",
    'Ask ‹<b class="x notranslate">Blue Owl</b>› or ‹<i class="translated">›me‹</i>›',
    '‹<p translate="no">Big <i translate="yes">›small‹</i> Sky</p>›',
    "Got ‹{0,choice,0#›no cats‹|1#›one cat‹|1<{0}› cats‹}› here",
    "‹{ $n ->\n  [one] ›One tab\n‹ *[other] { $n }› tabs\n‹}›",
    "Hi ‹__user__›, ‹__order_id__› has ‹_TOTAL_› of ‹##count##› at ‹@@shop@@› for ‹*|NAME|*›",
    "Dear ‹[NAME]›, see ‹[ORDER_ID]›, ‹<<town>>›, ‹\\(day)›, ‹$a->name› and ‹@:menu.help› here",
    "Give ‹:NAME› just ‹%1!s!› or ‹%2%› of ‹[% cart.size %]› now",
    "‹<b>$1</b>› has ‹$2› in ‹/var/cart›, by ‹cart.save()› and ‹shop.json› today",
    "Got ‹{{PLURAL:$1|›one cat‹|$1› cats‹}}› here",
    "See ‹[https://a.org ›our site‹]›, ‹https://b.org[›the map‹]› or ‹[›this‹]({{ root }}/a 'B')›",
    "Put ‹[embed]https://a.org[/embed]› in ‹[my_row][my_cell]› and ‹[/row]› too",
    "Run ‹<tt>make all</tt>› or ‹```make test```› in ‹<color=red>›haste‹</color>›",
    "‹## ›Plans\n‹- [x] ›Buy ‹==›milk‹==›\n‹> ›Soon",
    "Options:\n‹  -o, --out FILE  ›write there\n- first\n2. second",
]


@pytest.mark.parametrize("case", KEPT)
@pytest.mark.parametrize("reads_codes", [False, True])
def test_codes_of_frameworks_and_light_markup_stay(case, reads_codes):
    parts = re.split("[‹›]", case)
    expected = "".join(part if n % 2 else part.upper() for n, part in enumerate(parts))
    assert translated(Model(), "".join(parts), reads_codes=reads_codes) == expected


@pytest.mark.parametrize(
    "line",
    [
        "Note:this is 50% off [sic] at 10:30, said @user: 5 * 3 * 2 is 30.",
        "He [the minister] (aged 50) said [laughs] it was [re-elected] [1][2].",
        'She wrote "no":that was it!Really, s**t and f**k, or ***.',
        "The price tag on [the] car of his [ex-wife] was [well-known]. [APPLAUSE]",
        "Eine 10 %ige Lösung, 5 %vol, le % d'eau, and # of cats in #1 and #2.",
        "Il dit : oui :) et 来源:BBC, 2*3*4, a_ b, ~5 km -- or $5.",
    ],
)
def test_prose_has_no_codes(line):
    model = Model(lambda text: text)
    assert (find_codes(line), translated(model, line), model.seen) == ([], line, [line])
    line = line.replace("@user", "he")  # That is a name, which a model must not change.
    assert translated(Model(str.swapcase), line) == line.swapcase()


@pytest.mark.parametrize(
    ("flag", "source", "seen", "reply", "expected"),
    [
        ("c-format", "Half full", "Half full", "Zu 50% voll", "Zu 50%% voll"),
        ("c-format", "Only 5%% of %s", "Only 5% of X1", "Nur 5% von X1", "Nur 5%% von %s"),
        ("python-format", "At {n}%% now", "At X1% now", "Bei X1 %", "Bei {n} %%"),
        ("go-format", "Use %[2]d now", "Use X1 now", "Nimm X1, 5%", "Nimm %[2]d, 5%%"),
        ("no-c-format", "At 9% of %d", "At 9% of X1", "Bei 9% von X1", "Bei 9% von %d"),
        ("qt-format", "Half of %1", "Half of X1", "50 % von X1", "50 % von %1"),
        ("python-brace-format", "A set {n}", "A set X1", "L'X1 {a} 5%", "L'{n} {{a}} 5%"),
        ("csharp-format", "A set", "A set", "Un {", "Un {{"),
        ("java-format", "It''s ''{0}''", "It's 'X1'", "C'est 'X1'", "C''est ''{0}''"),
        ("java-format", "Type '{0}' in", "Type X1 in", "L'entrée X1", "L''entrée '{0}'"),
        ("icu-message-format", "The {n} app", "The X1 app", "L'app d'X1", "L''app d''{n}"),
        ("lisp-format", "Ask ~a now", "Ask X1 now", "Frag X1 ~5", "Frag ~a ~~5"),
        ("", "It''s {0} now", "It's X1 now", "C'est X1", "C''est {0}"),
        ("", "The {n} app", "The X1 app", "L'app d'X1", "L'app d’{n}"),
    ],
)
def test_the_format_decides_what_is_escaped(flag, source, seen, reply, expected):
    model = Model(lambda _: reply)
    assert translated(model, source, *flag.split()) == expected
    assert model.seen == [seen]


def test_pythons_own_formatter_reads_the_result():
    text = translated(
        Model(lambda line: f"}} {line} {{"), "Set {{a}} to {b}", "python-brace-format"
    )
    assert text.format(b=1) == "} Set {a} to 1 {"
    assert [field for _, field, *_ in string.Formatter().parse(text) if field] == ["b"]


@pytest.mark.parametrize(
    ("source", "reply", "expected"),
    [
        ("Saved: <b>%s</b>", "Gesichert: <b>%s</b>", None),
        ("{a} of {b}", "{b}: {a} davon", None),
        (
            "{n, plural, one {# cat} other {# cats}}",
            "{n, plural, one {# Kuh} other {# Kühe}}",
            None,
        ),
        ("%d%% done", "%d %% fertig", None),
        ("%d%% done", "%d % fertig", "%d %% fertig"),
    ],
)
def test_an_llm_gets_the_whole_line_with_its_real_codes(source, reply, expected):
    model = Model(lambda _: reply)
    assert translated(model, source, reads_codes=True) == (expected or reply)
    assert model.seen == [source.replace("%%", "%")]


@pytest.mark.parametrize("bad", ["%d b %s", "%s b", "%s %s %d b", "%s b %d {x}", "%s %d"])
def test_an_llm_that_breaks_a_code_gets_stand_ins(bad):
    model = Model(lambda line: bad if "%" in line else line.upper())
    assert translated(model, "a %s b %d", reads_codes=True) == "A %s B %d"
    assert model.seen == ["a %s b %d", "a X1 b X2"]


def test_an_llm_reads_a_files_inline_codes_as_tags():
    start, end, lone = marker(0, Role.OPENING), marker(0, Role.CLOSING), marker(2, Role.LONE)
    model = Model(lambda _: "<x3/> <g1>hier</g1>")
    assert (
        translated(model, f"{start}here{end} {lone}", reads_codes=True)
        == f"{lone} {start}hier{end}"
    )
    assert model.seen == ["<g1>here</g1> <x3/>"]


@pytest.mark.parametrize(
    ("source", "plain", "translation", "expected"),
    [
        ("_Quit", "Quit", "Beenden", "_Beenden"),
        ("Save &As...", "Save As...", "Speichern als...", "Speichern &als..."),
        ("E&xit", "Exit", "Έξοδος", "&Έξοδος"),
        ("Se_ttings", "Settings", "Einstellungen", "Eins_tellungen"),
        ("Select a_ll", "Select all", "Alles wählen", "A_lles wählen"),
        ("~Print %s", "Print %s", "%s öffnen", "%s ~öffnen"),
        ("&Search", "Search", "<b>Q&A</b>", "<b>&Q&&A</b>"),
        ("&Copy\tCtrl+C", "Copy\tCtrl+C", "Kopie\tCtrl+C", "&Kopie\tCtrl+C"),
        ("Cut && &Paste", "Cut & Paste", "Couper & poser", "Couper && &poser"),
        ("U_RL:", "URL:", "Adresse:", "Ad_resse:"),
        ("_Open…", "Open…", "開く…", "開く(_O)…"),
        ("保存(&S)", "保存", "Save", "&Save"),
    ],
)
def test_a_shortcut_is_taken_out_and_put_back_once(source, plain, translation, expected):
    text, shortcut = without_shortcut(source, "en")
    assert (text, shortcut.placed_in(translation)) == (plain, expected)


@pytest.mark.parametrize(
    "text",
    [
        *("R&D", "Q&A", "AT&T Cloud", "Cut & paste", "Cut &amp; paste", "Set snake_case"),
        *("Bad user_id", "No file_name", "Set LC_ALL", "Edit ~/.profile", "About ~5 min"),
        *("Call __init__", "An _odd_ word", "cannot find _start", "Open a.org/?a=1&b=2"),
    ],
)
def test_other_signs_are_no_shortcuts(text):
    assert without_shortcut(text, "en") == (text, None)


@pytest.mark.parametrize(
    "case",
    [  # A tilde is a line break that only wraps, and a bar a real one.
        "Your order will be sent~when all of its parts~are in stock.",
        "We have sent your ticket to~Maria in the office.|",
        "First paragraph, which goes~on for a while.||Second one.",
        "Do you really~want to remove this album and all of its photos?",
        "The books were sent to our~Berlin office today.",
        "We could not find the file~'%s' on the disk.",
        "it failed because~the disk is full",
        "Ask for Dr.~Weiss at the desk;~she has the key.",
        "We could not save the file|Check your disk.",
        "The server has sent this reply to your last request|%s",
        "y - keep this part and all later ones|n - drop this part and ask again later on",
        "Upload failed|Check your network.",
        "Dear guest,|thank you for staying with us in the summer.",
        "You can:|- open the big file|- close the window",
        "name: %s|size of file: %d|last change: %s",
        "red apples|green pears|ripe plums",
        "  -a, --all   list also the hidden~              files in it|  -b          be brief",
        "Run <code>make all|make test</code> to see it.",
    ],
)
def test_only_a_sentence_that_runs_on_is_joined(case):
    source = re.sub("[~|]", "\n", case)
    text, wraps = unwrapped_sentences(source)
    assert text == re.sub("~ *", " ", case).replace("|", "\n")
    assert rewrapped(text, wraps).split() == source.split()
    assert max(map(len, rewrapped(text, wraps).split("\n"))) <= max(map(len, source.split("\n")))


def test_a_wrapped_sentence_keeps_the_line_ends_of_windows():
    text, wraps = unwrapped_sentences("The disk will be\r\nwiped now.\r\n")
    assert (text, rewrapped(text, wraps)) == (
        "The disk will be wiped now.\r\n",
        "The disk will be\r\nwiped now.\r\n",
    )


@pytest.mark.parametrize(
    ("code", "name", "locale"),
    [
        ("sr@latin", "Serbian (Latin)", "sr@latin"),
        ("sr-Latn-RS", "Serbian (Latin, Serbia)", "sr_RS@latin"),
        ("sr@ijekavianlatin", "Serbian (Latin, Ijekavian)", "sr@ijekavianlatin"),
        ("uz-Cyrl", "Uzbek (Cyrillic)", "uz@cyrillic"),
        ("ca@valencia", "Catalan (Valencian)", "ca@valencia"),
        ("pt-BR", "Portuguese (Brazil)", "pt_BR"),
        ("zh-Hant", "Chinese (Traditional)", "zh_Hant"),
    ],
)
def test_a_modifier_names_a_script_or_a_variant(code, name, locale):
    assert (language_name(code), posix_locale(code)) == (name, locale)


@pytest.mark.parametrize("code", ["sr@latin", "sr@ijekavianlatin", "be@latin", "uz@cyrillic"])
def test_a_model_in_another_script_does_not_serve(code):
    with pytest.raises(InputError):
        own_code(code, ["srp_Cyrl", "bel_Cyrl", "uzn_Latn"], "m")
    assert in_script_of(code[:2], code) == code
