"""Helpers for the tests of rating studies and of sheets."""

import csv
import json
from pathlib import Path

from support import paratune

PHONE, LAPTOP = {"width": 390, "height": 700}, {"width": 1280, "height": 640}


class Rater:
    """Uses a page whose clock stands still, so that no test depends on the machine's speed."""

    def __init__(self, page):
        self.page = page
        page.clock.install(time="2026-01-01T09:00:00Z")
        page.clock.pause_at("2026-01-01T10:00:00Z")

    def open(self, share, name="one", study="study", size=LAPTOP, practise=False):
        (path,) = Path(study).glob(f"{share}-*.html")
        self.page.set_viewport_size(size)
        self.page.goto(path.absolute().as_uri())
        if self.page.is_visible("#change"):
            self.page.click("#change")
        self.page.fill("#name", name)
        self.page.keyboard.press("Enter")
        if self.page.is_visible("#skip") and not practise:
            self.page.click("#skip")
        self.read()

    def read(self):
        """Lets the time pass that a person needs, and returns the translations."""
        self.page.clock.fast_forward(2000)
        return self.page.locator("#item .translation .passage").all_text_contents()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def place(self):
        return self.page.inner_text("#place")

    def word(self, text):
        return self.page.locator("#item .translation").get_by_text(text, exact=True)

    def save(self):
        with self.page.expect_download() as download:
            self.press("s")
        download.value.save_as(download.value.suggested_filename)
        return download.value.suggested_filename


def grid(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def write_grid(path, rows):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def analysis(*arguments):
    return json.loads(paratune("human", "analyse", *arguments, "--json"))


def means_of(found):
    return {each["system"]: each["mean"] for each in found["means"]}
