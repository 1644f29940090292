"""Plain text, with one segment on each line. It is the format of every unknown suffix."""

import re
from collections.abc import Iterator

from paratune.corpus.formats.format import FileFormat, Wanted
from paratune.corpus.formats.spreadsheets import Tsv
from paratune.corpus.lines import format_of, open_decompressed
from paratune.corpus.pairs import Pair
from paratune.corpus.segments import Origin, Segment
from paratune.errors import InputError
from paratune.text.languages import Languages

_OBJECT = r'\{\s*"[^"\n]*"\s*:'
_ITEM = r'".*"(\s*:|,\s*\n)'  # This is a key of an object, or a string in a list.
_CONVERT = "Save it in a format that paratune reads."
# A file that begins so is refused, as docs/files.md promises, since its markup would be scored as
# words. puremagic and filetype go by the first bytes, and take "BMW baut Autos" for a bitmap.
_SIGNATURES = {
    rf'(\[\s*)?{_OBJECT}.*(\s*\Z|\n\s*{_OBJECT}|,\s*\n\s*")|[{{\[]\s*\n\s*({_OBJECT}|{_ITEM})': (
        "JSON. Give it the suffix .jsonl."
    ),
    r"<(src|ref|tst)set\s|(<(doc|p)\b[^>]*>\s*)*<seg\s": "SGML. Give it the suffix .sgm.",
    r"<(\?xml|tmx|xliff|dataset|mteval)\b[^>]*>\s*<": "XML. Give it the suffix .xml, .tmx or .xlf.",
    r'(#.*\n|\s)*+msg(id|ctxt) ".*"\s*\n\s*("|msg)': "a PO file. Give it the suffix .po.",
    r"PAR1[\0-\x1f]": "Parquet. Give it the suffix .parquet.",
    r"\d+ \|\|\| .* \|\|\| ": "an n-best list. `paratune rerank apply` writes its best candidates.",
    r"(WEBVTT(?s:.*)|\d+\s*)\n\d+:[\d:,.]+ --> ": f"a subtitle file. {_CONVERT}",
    r"(?i:<(!doctype )?html\b[^>]*>\s*<)": f"a web page. {_CONVERT}",
    r"%PDF-[\d.]+[\r\n]|\{\\rtf|PK\x03\x04|ARROW1|\ufffd+\x11\u0871": (
        f"a document or an archive. {_CONVERT}"
    ),
    r"\x1f\ufffd\x08": "compressed. Give it the suffix .gz.",
}


class PlainText(FileFormat):
    suffixes = (".txt",)

    def segments(self, wanted: Wanted) -> Iterator[Segment]:
        return map(Segment, self.lines(wanted))

    def lines(self, wanted: Wanted) -> Iterator[str]:
        self._refuse_other_formats()
        return self.file_lines()

    def pairs_with_origins(self, languages: Languages) -> Iterator[tuple[Pair, Origin]]:
        """Reads tab-separated pairs, since many corpora are published so as .txt."""
        self._refuse_other_formats()
        return Tsv(self.file, self.reading).pairs_with_origins(languages)

    def _refuse_other_formats(self) -> None:
        with open_decompressed(self.file) as binary:
            start = binary.read(1 << 16).decode(self.reading.encoding, "replace")
        for signature, verdict in _SIGNATURES.items():
            if re.match(signature, start.lstrip("\ufeff \r\n")):
                suffix = format_of(self.file.name)
                why = f", as {suffix} names no other format," if suffix else ""
                raise InputError(f"{self.file} is read as plain text{why} but it is {verdict}")
