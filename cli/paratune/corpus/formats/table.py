"""The table of file formats, and how a file's name finds its row."""

from paratune.corpus.formats.format import FileFormat
from paratune.corpus.lines import format_of
from paratune.registry import Registry

PLAIN = "text"
FORMATS = Registry[type[FileFormat]](
    "file format",
    "paratune.formats",
    {
        PLAIN: "paratune.corpus.formats.plain:PlainText",
        "sgml": "paratune.corpus.formats.sgml:Sgml",
        "xml": "paratune.corpus.formats.wmt_xml:WmtXml",
        "tsv": "paratune.corpus.formats.spreadsheets:Tsv",
        "csv": "paratune.corpus.formats.spreadsheets:Csv",
        "xlsx": "paratune.corpus.formats.spreadsheets:Xlsx",
        "jsonl": "paratune.corpus.formats.records:JsonLines",
        "parquet": "paratune.corpus.formats.records:Parquet",
        "tmx": "paratune.corpus.formats.tmx:Tmx",
        "xliff": "paratune.corpus.formats.xliff:Xliff",
        "po": "paratune.corpus.formats.po:Po",
    },
)


def format_name(path: str) -> str:
    """Returns the row that claims the file's suffix. Any other file, such as test.de, is text."""
    suffix = format_of(path)
    return next((name for name in FORMATS if suffix in FORMATS.load(name).suffixes), PLAIN)


def format_class(path: str) -> type[FileFormat]:
    return FORMATS.load(format_name(path))


def format_fingerprint(path: str) -> str:
    """Returns nothing for plain text, so that the keys of results made from it stay valid."""
    name = format_name(path)
    return "" if name == PLAIN else f"{name}/{FORMATS.load(name).revision}"


def format_spellings() -> str:
    """Lists the usual suffix of each format that holds pairs."""
    return ", ".join(
        row.suffixes[0]
        for row in map(FORMATS.load, FORMATS)
        if row.is_bundle
        or (row.pairs, row.pairs_with_origins) != (FileFormat.pairs, FileFormat.pairs_with_origins)
    )
