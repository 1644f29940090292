"""Runs the tutorials' and the README's commands as a reader would, and installs the package."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from xml.etree import ElementTree

import pytest
import sacrebleu
from lxml import html

ROOT, PROGRAMS = Path(__file__).parents[2], Path(sys.executable).parent


def shell(script, programs=PROGRAMS):
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-ec", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout


def blocks(page, language="sh"):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def python(page):
    Path("example.py").write_text("".join(blocks(page, "python")))
    return shell("python example.py")


def follow(tutorial):
    return shell("".join(blocks(f"docs/tutorials/{tutorial}.md")))


def headline(folder):
    return html.parse(f"{folder}/report.html").find(".//h1").text_content()


def test_each_tutorial_and_then_the_readme():
    printed = follow("translations")
    assert "free.de leads by BLEU on paraphrased" in printed
    assert "People prefer combined." in printed and "free.de, is 2.93 points behind" in printed
    assert "The winner is free.de." in printed and "Round 3 of 3" in printed
    assert headline("compared") == "People prefer free.de."
    assert "it beats the best single system" in Path("learnt/verdict.txt").read_text()
    assert "after leads by BLEU on paraphrased" in follow("model")
    kept, filled = ElementTree.parse("colleague/app.de.xlf").findall(".//{*}target")
    assert kept.text == "Im Garten" and "Buch" in filled.find("{*}g").text
    reused, new = ElementTree.parse("colleague/week2.xlf").findall(".//{*}target")
    assert "Ärztin" in reused.text and reused.find("{*}g").get("id") == "7"
    assert "Rechner" in new.text and "Laden" in new.text
    assert "# results: to run" in follow("cluster") and "kind: Job" in Path("run.yaml").read_text()

    files = {"a.de": "dev/literal.de", "b.de": "dev/free.de", "dev.en": "toy/dev-ende.en"}
    files |= {"ref.de": "toy/dev-ende.de", "p.de": "toy/dev-paraphrased.de"}
    files |= {name: f"colleague/{name}" for name in ("terms.csv", "reviewed.xlf", "app.xlf")}
    for name, stand_in in files.items():
        shutil.copy(stand_in, name)
    shell("cp -r dev outputs; cp -r colleague/system other-model")
    printed = shell(blocks("README.md")[1].replace("| kubectl apply -f -", ""))
    assert all(text in printed for text in ("differs from old", "dev tuned", "kind: Job"))
    assert headline("report") == "People prefer free.de."
    assert "Ärztin" in Path("app.de.xlf").read_text()
    assert "other-model" in Path("combination/system/README.md").read_text()


def test_the_readmes_python_example():
    score, combined = python("README.md").splitlines()
    references = ["Der Zug fährt um neun Uhr ab.", "Bitte schließen Sie die Tür."]
    expected = sacrebleu.corpus_bleu([references[0], "Bitte das Tor zu."], [references])
    assert float(score) == pytest.approx(expected.score)
    assert combined == str(references)


def test_the_python_page():
    shell(blocks("docs/python.md")[0])
    printed = python("docs/python.md")
    assert all(
        text in printed for text in ("differs from beam", "Cross-validated", "agreed", "cop")
    )
    assert "Unser Garten" in printed


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_has_all_its_files(source):
    """The new environment borrows this one's libraries, but installs its own paratune."""
    shell(f"python -m venv --without-pip env; git clone -q {ROOT} clone")
    (libraries,) = Path("env/lib").glob("*/site-packages")
    (libraries / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    target = f"git+{Path('clone').absolute().as_uri()}"
    if source == "wheel":
        shell("python -m pip wheel -q --no-deps ./clone")
        (target,) = Path().glob("*.whl")
    shell(
        f"python -m pip --python env install -q --no-deps --ignore-installed {target}; rm -rf clone"
    )
    printed = shell(
        """python -c 'import paratune; print(paratune.__file__)'
        paratune run demo --out out --dry-run; paratune render demo --out s3://b/demo
        paratune fetch; echo a b c d > a; paratune score a --ref a --out scores
        paratune human export x=a y=a --src a --out study""",
        Path("env/bin").absolute(),
    )
    assert str(libraries) in printed and "kind: RoleBinding" in printed and "100.00" in printed
