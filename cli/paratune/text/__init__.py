"""What needs no file: languages, words, sentences, markup and numbers."""
