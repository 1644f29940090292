"""gettext's own check, which every PO file that a test fills must pass."""

import shutil
import subprocess
from pathlib import Path

import polib

from support import missing


def checked_po(catalogue):
    """Takes a PO file's text, bytes or Path, and returns its entries if msgfmt accepts them."""
    if not shutil.which("msgfmt"):
        missing("gettext's msgfmt is not on PATH")
    content = catalogue.read_bytes() if isinstance(catalogue, Path) else catalogue
    content = content.encode() if isinstance(content, str) else content
    command = ["msgfmt", "-c", "--use-fuzzy", "-o", "/dev/null", "-"]
    done = subprocess.run(command, input=content, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return polib.pofile(content.decode(polib.detect_encoding(content)))
