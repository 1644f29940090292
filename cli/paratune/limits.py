"""Far above real use. Past one, input is refused before it can fill the memory."""

LINE_CHARACTERS = 10_000_000
CANDIDATES = 10_000  # of one segment in an n-best list
SGML_CHARACTERS = 100_000_000
XML_UNIT_BYTES = 5_000_000  # of one translation unit or document; a file may hold any number
YAML_BYTES = 1_000_000
YAML_DEPTH = 50
XLSX_BYTES = 200_000_000  # unpacked
