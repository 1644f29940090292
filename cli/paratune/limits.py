"""Input that passes one of these limits is refused before it can fill the memory."""

LINE_CHARACTERS = 10_000_000
CANDIDATES = 10_000  # This many may stand for one segment in an n-best list.
SGML_CHARACTERS = 100_000_000
YAML_BYTES = 1_000_000
YAML_DEPTH = 50

# These apply to a text that is held in memory, such as a test set. A corpus is streamed instead.
TEXT_SEGMENTS = 1_000_000
TEXT_CHARACTERS = 60_000_000  # Scoring takes about 35 bytes for each.

XML_UNIT_BYTES = 5_000_000  # This bounds one translation unit or document, not the file.
XML_EMBEDDED_BYTES = 200_000_000  # An XLIFF file may carry its original document along.
XML_DEPTH = 256
DOCUMENT_BYTES = 50_000_000  # An XLIFF or PO file is held in memory while its targets are filled.
DOCUMENT_NODES = 2_500_000  # Each element or attribute of XLIFF takes up to 800 bytes.
DOCUMENT_GAPS = 200_000  # Each empty target takes about 6 kB.

TABLE_COLUMNS = 1_000  # The fields of JSON Lines and Parquet count as columns.
CELL_LINES = 1_000  # A row of CSV or TSV spans several lines if its quoted cells hold breaks.
# A workbook is held in memory, and so is any sheet of ratings, scores or paraphrases.
SHEET_CELLS = 10_000_000
SHEET_CHARACTERS = 200_000_000
PARQUET_BYTES = 2_000_000_000  # A file such as a.parquet.gz has to be unpacked first.
PARQUET_ROW_BYTES = 200_000_000  # A row's size is estimated from the file's metadata.

XLSX_BYTES = 200_000_000  # This is the workbook's size once it is unpacked.
XLSX_ELEMENTS = 5_000_000  # An empty cell with a format takes one, and a cell of text up to four.
XLSX_STYLE_ELEMENTS = 500_000
XLSX_ROWS = 2_000_000  # The rows of all sheets count together.
