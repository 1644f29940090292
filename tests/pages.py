"""Helpers that open a page as a local file, on a phone, on a desktop and on paper."""

import shutil
import subprocess
from pathlib import Path

from support import missing

PHONE, DESKTOP = {"width": 390, "height": 800}, {"width": 1280, "height": 800}
_SMALLEST_TEXT = """() => Math.min(...[...document.body.querySelectorAll("*")]
    .filter(each => each.checkVisibility() && [...each.childNodes].some(node => node.data?.trim()))
    .map(each => parseFloat(getComputedStyle(each).fontSize) * (each.getScreenCTM?.().a ?? 1)))"""
_AS_DRAWN = """element => {
    const nodes = document.createTreeWalker(element, NodeFilter.SHOW_TEXT), glyphs = [];
    for (let node; node = nodes.nextNode();) for (let n = 0; n < node.length; n++) {
        const range = new Range();
        range.setStart(node, n), range.setEnd(node, n + 1);
        const boxes = [...range.getClientRects()].sort((a, b) => b.width - a.width);
        glyphs.push([boxes[0].x + boxes[0].width / 2, node.data[n]]);
    }
    return glyphs.sort((a, b) => a[0] - b[0]).map(glyph => glyph[1]).join("");
}"""


def visit(page, folder="out"):
    page.goto(Path(folder, "report.html").absolute().as_uri())
    if page.locator("#list").count():
        page.wait_for_selector(".segment")


def texts(within, selector):
    return [" ".join(text.split()) for text in within.locator(selector).all_text_contents()]


def as_drawn(line):
    """Returns the characters of one line of text as they stand on the screen, from the left."""
    return line.evaluate(_AS_DRAWN)


def assert_readable_on_any_screen(page):
    for screen in (DESKTOP, PHONE):
        page.set_viewport_size(screen)
        assert page.evaluate("document.documentElement.scrollWidth") <= screen["width"]
        assert page.evaluate(_SMALLEST_TEXT) >= 12


def printed(page):
    """Prints as a browser does by default, without backgrounds. Returns the text on the paper."""
    if not shutil.which("pdftotext"):
        missing("pdftotext is not on PATH")
    page.pdf(path="page.pdf", format="A4")
    return " ".join(
        subprocess.check_output(["pdftotext", "-raw", "page.pdf", "-"], text=True).split()
    )


def printed_pixels(colour):
    """Counts the pixels of this colour in what `printed` has made."""
    return subprocess.check_output(["pdftoppm", "-r", "50", "page.pdf"]).count(bytes(colour))
