"""The one reader of CSV, TSV and XLSX, for corpora, ratings and sheets alike."""
