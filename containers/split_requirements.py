"""Deals the project's dependencies into the images' layers. Arguments: pyproject.toml, a folder."""

import re
import sys
import tomllib
from pathlib import Path

# `score` gets all the rest.
LAYERS = {
    "helpers": {"kubernetes", "pyyaml", "sentencepiece"},
    "models": {"fasttext", "kenlm", "numba", "torch"},
}

project, folder = map(Path, sys.argv[1:])
folder.mkdir()
for requirement in tomllib.loads(project.read_text())["project"]["dependencies"]:
    name = re.split(r"[^\w.-]", requirement)[0]
    layer = next((layer for layer, names in LAYERS.items() if name in names), "scoring")
    with (folder / f"{layer}.txt").open("a") as file:
        print(requirement, file=file)
