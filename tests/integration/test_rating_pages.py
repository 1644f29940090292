"""The rating pages in a real browser, opened as local files. The ratings are made up."""

import json
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from studies import LAPTOP, PHONE, Rater, analysis, grid, means_of
from support import missing, paratune, records, refusal, write

TRICKY = "</script><img src=x onerror=alert(1)>"
BAD, GOOD = [f"{n} bad {TRICKY}" for n in range(6)], [f"{n} gut, schön" for n in range(6)]
PARAGRAPHS = [f"Absatz {n}: " + " ".join(f"Wort{k}" for k in range(250)) for n in range(3)]


class Finger:
    """Touches the page through Chromium's own gesture recognition, as a phone's screen does."""

    def __init__(self, page):
        self.page, self._session = page, page.context.new_cdp_session(page)
        self._session.send("Emulation.setTouchEmulationEnabled", {"enabled": True})

    def on(self, locator, across=0.5):
        locator.evaluate("each => each.scrollIntoView({block: 'center'})")
        box = locator.bounding_box()
        return box["x"] + across * box["width"], box["y"] + box["height"] / 2

    def tap(self, locator, across=0.5):
        self.slide(*self.on(locator, across))

    def slide(self, x, y, right=0, down=0):
        steps = [step / 10 for step in range(1, 11)] if right or down else []
        self._send("touchStart", {"x": x, "y": y})
        for share in steps:
            self._send("touchMove", {"x": x + share * right, "y": y + share * down})
        if steps:
            time.sleep(0.1)  # A finger that rests before it lifts does not fling the page.
        self._send("touchEnd")

    def _send(self, kind, *points):
        self._session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})


def marked(page):
    return " ".join(page.locator("#item :is(.minor, .major)").all_text_contents()).split()


@pytest.fixture
def rater(page):
    return Rater(page)


def export(*options, out="study", sources=None, **systems):
    systems = systems or {"old": BAD, "new": GOOD}
    count = len(next(iter(systems.values())))
    source = write("src", *(sources or (f"source {n}" for n in range(count))))
    named = (f"{name}={write(f'{name}.txt', *texts)}" for name, texts in systems.items())
    paratune("human", "export", *named, "--src", source, *options, "--out", out)


@pytest.mark.parametrize(("aspect", "expected"), [("fluency", [0, 1]), ("quality", [2, 6])])
def test_a_page_works_by_keyboard_survives_a_reload_and_saves_a_file(rater, aspect, expected):
    export()
    rater.open(aspect, size=PHONE)

    def rate():
        first, second = rater.read()
        assert TRICKY in first + second
        rater.press(*{"fluency": ("a", "b"), "quality": ("62", "26")}[aspect]["gut" in second])

    rater.press(*("t" if aspect == "fluency" else "00"), "ArrowLeft")
    for _ in range(3):
        rate()
    rater.page.reload()
    assert rater.place() == "Item 4 of 6 · 3 rated"
    rate(), rate()
    found = analysis(rater.save(), "--key", "study")
    assert [*means_of(found).values()] == expected and found["unrated"][aspect] == 1


@pytest.mark.long
def test_studies_and_raters_who_share_a_browser_stay_apart(rater):
    export(), export(out="mirrored", new=GOOD, old=BAD)
    rater.open("quality", "=one, two")
    rater.press("0", "0")
    interim = rater.save()
    rater.open("quality", "=one, two", "mirrored")
    assert rater.place() == "Item 1 of 6 · 0 rated"
    rater.press("1", "1")
    mirrored = rater.save()
    assert "another study's" in refusal("human", "analyse", mirrored, "--key", "study")
    assert not {*Path("study").glob("*.html")} & {
        Path("study", path.name) for path in Path("mirrored").iterdir()
    }

    rater.open("quality", "другой")
    assert rater.place() == "Item 1 of 6 · 0 rated"
    rater.press("4", "4")
    other = rater.save()
    rater.page.click("#change")
    rater.page.get_by_text("Continue as =one, two (1 rated)").click()
    rater.press("p"), rater.read(), rater.press("6", "6")
    final = rater.save()

    assert len({interim, mirrored, other, final}) == 4
    found = analysis(final, other, interim, "--key", "study")
    assert {each["name"]: each["mean"] for each in found["raters"]} == {"=one, two": 6, "другой": 4}
    assert means_of(found) == {"old": 5, "new": 5} and "1 replaced" in found["notes"][0]


def test_no_slip_of_the_hand_rates_the_next_item(rater):
    export()
    rater.open("fluency")
    page, tie = rater.page, rater.page.get_by_role("button", name="Tie")
    tie.dblclick()
    assert rater.place() == "Item 2 of 6 · 1 rated"
    rater.read(), tie.click(), rater.read()
    page.mouse.down(click_count=2), page.mouse.up(click_count=2)  # This one is slow.
    rater.press("Enter", "Space")
    page.hover("#previous"), page.mouse.down(click_count=2), page.mouse.up(click_count=2)
    rater.press("Enter")
    assert rater.place() == "Item 3 of 6 · 2 rated"
    rater.press("a", "a")
    assert rater.place() == "Item 4 of 6 · 3 rated"
    rater.read(), page.keyboard.down("b"), rater.read(), page.keyboard.down("b")
    assert rater.place() == "Item 5 of 6 · 4 rated"


@pytest.mark.parametrize("size", [PHONE, LAPTOP])
def test_a_long_item_opens_at_its_source_and_each_key_counts_for_its_own_side(rater, size):
    texts = [f"{n} {'x' * 90} {'Ein sehr langer Absatz. ' * 50}" for n in range(3)]
    export(sources=texts, old=texts, new=[text.upper() for text in texts])
    rater.open("quality", size=size)
    page = rater.page
    for group in page.locator("#item .choices").all():
        group.get_by_text("3").click()
    assert rater.place() == "Item 2 of 3 · 1 rated"
    assert 0 < page.locator("#item .source").bounding_box()["y"] < 120
    assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
    rater.read(), rater.press("5")
    assert 0 < page.locator("[aria-pressed=true]").bounding_box()["y"] < size["height"]
    rater.press("2")
    for key in "61":  # The first comes too early, so the second must not be taken for A's.
        page.clock.run_for(300), rater.press(key)
    assert "did not count" in page.inner_text("#message")
    assert [row[1:3] for row in grid(rater.save())[1:]] == [["3", "3"], ["5", "2"], ["", ""]]


def test_a_score_is_typed_and_corrected_as_in_a_text_field(rater):
    export("--protocol", "esa", sources=PARAGRAPHS, only=PARAGRAPHS)
    rater.open("esa")

    def after(*keys):
        rater.press(*keys)
        return rater.page.inner_text("#item output")

    assert after("8", "5") == "85"
    assert 0 < rater.page.locator("#item output").bounding_box()["y"] < LAPTOP["height"]
    assert after("Backspace") == "8"
    assert rater.read() and after("2") == "82"  # A slow typist is still typing one number.
    assert rater.read() and after("7", "0") == "70"
    assert after("Backspace", "Backspace") == "" and rater.place().endswith("0 rated")
    assert after("1", "0", "5", "Enter") == "105 is over 100" and "Item 1" in rater.place()
    assert after("Backspace", "0") == "100"
    assert after("ArrowRight", "k", "Enter", "6", "4", "Enter") == ""
    assert after("p", "Backspace", "9") == "69"
    assert [row[1:3] for row in grid(rater.save())[1:3]] == [["100", "0-6 major"], ["69", ""]]


def test_a_finger_that_scrolls_answers_nothing(rater):
    export("--protocol", "esa", sources=PARAGRAPHS, only=PARAGRAPHS)
    rater.open("esa", size=PHONE)
    page, finger = rater.page, Finger(rater.page)
    slider, selected = page.locator("#item input"), page.locator("#item .selected")
    finger.tap(page.locator(".anchors button[value='100']"))
    for start in (slider, rater.word("Wort40")):
        x, y = finger.on(start, 0.17)
        before = page.evaluate("scrollY")
        finger.slide(x, y, 25, 120)
        assert page.evaluate("scrollY") < before
    assert not selected.count() and slider.input_value() == page.inner_text("output") == "100"

    finger.tap(slider, 0.25)
    assert 18 < int(page.inner_text("output")) < 28
    finger.slide(*finger.on(slider, 0.25), 300, 0)
    finger.tap(rater.word("Wort40")), finger.tap(rater.word("Wort41"))
    finger.tap(page.locator("button[value=major]"))
    finger.slide(*finger.on(page.locator(".translation .passage span").first), 70, 0)
    finger.tap(page.locator("button[value=minor]"))
    words = marked(page)
    assert words[0] == "Absatz" and words[2] == ":" and words[-2:] == ["Wort40", "Wort41"]
    assert grid(rater.save())[1][1] == "100"


@pytest.mark.parametrize("words", [1, 60])
def test_a_double_tap_on_the_last_item_changes_nothing_and_a_change_asks_for_a_new_file(
    rater, words
):
    export(old=["kurz " * words], new=["gut " * words])
    rater.open("quality", size=PHONE)
    page, finger = rater.page, Finger(rater.page)
    first, second = page.locator("#item .choices").all()
    finger.tap(second.get_by_text("2"))
    place = finger.on(first.get_by_text("5"))
    finger.slide(*place), finger.slide(*place)
    assert grid(rater.save())[1][1:3] == ["5", "2"]
    assert "Send that file back" in page.inner_text("#done")
    rater.read(), finger.tap(first.get_by_text("4"))
    assert "Save again" in page.inner_text("#done")
    page.reload()
    assert "Save again" in page.inner_text("#done")
    assert grid(rater.save())[1][1:3] == ["4", "2"]
    assert "Send that file back" in page.inner_text("#done")


def test_no_mark_vanishes_for_good_and_none_passes_to_the_next_rater(rater):
    export("--protocol", "esa", only=["eins zwei drei vier fünf"])
    rater.open("esa")
    page = rater.page
    rater.word("zwei").drag_to(rater.word("drei")), rater.press("k")
    rater.word("eins").click(), rater.word("fünf").click(), page.click("[name=cancel]")
    assert marked(page) == ["zwei", "drei"] and not page.locator("#item .selected").count()
    rater.word("eins").click(), rater.word("fünf").click(), page.click("button[value='']")
    assert not marked(page)
    page.click("[name=undo]")
    rater.word("vier").drag_to(rater.word("drei")), rater.press("j", "m", "j", "Control+z", "9")
    assert grid(rater.save())[1][1:3] == ["9", "5-9 major; 10-19 minor"]

    rater.read(), rater.word("zwei").click(), page.click("#change")
    page.fill("#name", "two"), rater.press("Enter"), page.click("#skip"), rater.read()
    assert not marked(page) and not page.is_visible("#done")
    rater.press("z", "k", "7")
    assert grid(rater.save())[1][1:4] == ["7", "", "two"]


def test_keys_work_under_other_keyboard_layouts(rater):
    export()
    session = rater.page.context.new_cdp_session(rater.page)

    def press(key, code):
        rater.read()
        session.send("Input.dispatchKeyEvent", {"type": "keyDown", "key": key, "code": code})

    rater.open("fluency")
    # These are Russian, Hebrew, Arabic, and French, whose A lies where others have Q.
    for key, code in (("ф", "KeyA"), ("א", "KeyT"), ("لا", "KeyB"), ("a", "KeyQ")):
        press(key, code)
    assert [row[1] for row in grid(rater.save())[1:5]] == ["A", "tie", "B", "A"]
    rater.open("quality")
    press("é", "Digit2"), press("٥", "Digit5")
    assert grid(rater.save())[1][1:3] == ["2", "5"]


@pytest.mark.parametrize("language", [(), ("--tgt-lang", "he")])
def test_hebrew_runs_from_the_right_and_an_empty_translation_says_so(rater, language):
    export(*language, old=["<b>iPhone</b> הוא טלפון חדש."], new=[" "])
    rater.open("quality")
    styles = rater.page.locator("#item .passage").evaluate_all(
        """all => all.map(each => [each.textContent.slice(0, 3), getComputedStyle(each).direction,
                                   getComputedStyle(each, "::before").content])"""
    )
    assert sorted(styles) == [
        ["", "rtl", '"This translation is empty."'],
        ["<b>", "rtl", "none"],
        ["sou", "ltr", "none"],
    ]


@pytest.mark.parametrize("share", ["quality", "esa"])
def test_paper_shows_every_item_with_its_answer(rater, share):
    export("--protocol", "esa" if share == "esa" else "pairwise")
    rater.open(share)
    rater.press("4", "2")
    rater.page.pdf(path="page.pdf")
    if not shutil.which("pdftotext"):
        missing("pdftotext is not on PATH")
    text = subprocess.check_output(["pdftotext", "page.pdf", "-"], text=True)
    assert all(each in text for each in [*GOOD, *BAD, "source 5", "one, 1 of"])
    assert ("42" in text) == (share == "esa") and "Save file" not in text


def test_marks_count_characters_as_python_does_and_none_is_left_undecided(rater):
    export("--protocol", "esa", "--raters", 2, "--overlap", 2, only=["😀 我喜欢猫 very much"])
    rater.open("esa-1", size=PHONE)
    rater.word("喜").click(), rater.word("欢").click()
    rater.press("7", "0", "Enter")
    assert "First decide" in rater.page.inner_text(".hint")
    rater.page.click("button[value=major]")
    rater.word("very").drag_to(rater.word("much")), rater.press("j", "m", "k")
    assert rater.page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    first = rater.save()

    rater.open("esa-2", "two")
    rater.press("ArrowRight", "k", "ArrowLeft", "Delete")
    rater.word("much").click(), rater.press("j")
    rater.page.click("#item input")
    found = analysis(first, rater.save(), "--key", "study", "--out", "analysis")
    marks = [
        (each["score"], [(error["text"], error["severity"]) for error in each["errors"]])
        for each in records("analysis/errors.jsonl")
    ]
    assert marks == [
        (70, [("喜欢", "major"), ("very much", "minor"), (None, "major")]),
        (50, [("much", "minor")]),
    ]
    assert found["agreements"][0]["span_f1"] == 2 * 4 / (12 + 4)
    assert found["errors"] == {"minor": {"only": 1}, "major": {"only": 1}}


@pytest.mark.long
def test_three_systems_are_rated_by_esa_and_a_pool_is_tuned_on_them(rater):
    """The shortest translation is the best, and each system writes it for a third of the lines."""
    texts = {
        name: [f"Satz {n}" + " falsch" * ((n + shift) % 3) for n in range(6)]
        for shift, name in enumerate("xyz")
    }
    texts["z"][0] = texts["y"][0]
    export("--protocol", "esa", **texts)
    rater.open("esa")
    assert rater.place() == "Item 1 of 17 · 0 rated"
    for _ in range(17):
        (translation,) = rater.read()
        if errors := translation.count("falsch"):
            rater.press("ArrowLeft", "ArrowLeft", "k")
        rater.press(*str(90 - 30 * errors), "Enter")
    assert "Every item is rated" in rater.page.inner_text("#done")

    found = analysis(rater.save(), "--key", "study", "--out", "analysis")
    assert means_of(found) == {"x": 60, "y": 60, "z": 65}
    marked = {e["text"] for each in records("analysis/errors.jsonl") for e in each["errors"]}
    assert marked == {"falsch"}
    systems = (f"{name}={name}.txt" for name in texts)
    paratune("rerank", "pool", *systems, "--src", "src", "--out", "pool")
    paratune("rerank", "features", "--nbest", "pool", "--out", "features")
    for out, table in (("by-folder", "analysis"), ("by-table", "analysis/ratings.csv")):
        tuning = "--nbest", "features", "--ratings", table, "--keep-weights"
        paratune("rerank", "tune", *tuning, "--out", out)
        picks = paratune("rerank", "apply", "--nbest", "features", "--weights", out)
        assert picks.splitlines() == [f"Satz {n}" for n in range(6)]
        assert json.loads(Path(out, "weights.json").read_text())["dev_score"]["after"] == 90
