"""Splits the project's dependencies into one requirements file for each layer of the images.

Usage: split_requirements.py PYPROJECT FOLDER
"""

import itertools
import re
import sys
import tomllib
from pathlib import Path

# Every other dependency goes into the first layer, `scoring`, which all the images have.
LAYERS = {
    # The controller asks the hub for the revision of a learned metric, which is part of a key.
    "helpers": {"huggingface-hub", "kubernetes", "mtdata", "pyyaml", "sentencepiece"},
    "text": {"fasttext", "ftfy", "kenlm", "numba"},
    "models": {
        "ctranslate2",
        "sacremoses",
        "safetensors",
        "tokenizers",
        "torch",
        "transformers",
    },
    "marian": {"pymarian"},
}

project, folder = map(Path, sys.argv[1:])
folder.mkdir()
declared = tomllib.loads(project.read_text())["project"]
extras = (declared["optional-dependencies"][name] for name in ("hf", "marian", "wmt"))
for requirement in itertools.chain(declared["dependencies"], *extras):
    name = re.split(r"[^\w.-]", requirement)[0]
    layer = next((layer for layer, names in LAYERS.items() if name in names), "scoring")
    with (folder / f"{layer}.txt").open("a") as file:
        print(requirement, file=file)
