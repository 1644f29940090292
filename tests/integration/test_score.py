import json
from pathlib import Path

import pytest

from support import EN_DE, lines, paratune, refusal, scores, write


def systems(data, year):
    expected = json.loads((data / "expected.json").read_text())[f"wmt{year}"]["systems"]
    folder = data / f"systems/wmt{year}"
    return expected, [f"{name}={folder}/newstest20{year}.{name}.en-de" for name in expected]


@pytest.mark.long
def test_every_wmt18_figure(data):
    expected, specs = systems(data, 18)
    found = scores(
        *specs,
        *("--ref", f"wmt={data}/wmt/sgm/newstest2018-ende-ref.de.sgm"),
        *("--ref", f"p@orig-en={data}/paraphrased/wmt18-ende-wmtp.ref"),
    )
    columns = {
        "joint": ("wmt", "all"),
        "orig-de": ("wmt", "orig-de"),
        "orig-en": ("wmt", "orig-en"),
        "orig-en.p": ("p", "orig-en"),
    }
    wanted = {
        (name, *columns[column], "bleu"): value
        for name, system in expected.items()
        for column, value in system["bleu"].items()
    }
    assert len(wanted) == 64
    assert found == pytest.approx(wanted, abs=0.001)


@pytest.mark.long
def test_every_wmt19_figure(data):
    expected, specs = systems(data, 19)
    short = {"AR": "ar", "WMT.p": "wmtp", "AR.p": "arp", "HQ(R)": "hqr", "HQ(P)": "hqp"}
    files = {
        name: data / f"paraphrased/wmt19-ende-{code}.ref"
        for name, code in {**short, "HQ(all)": "hqall"}.items()
    } | {"WMT": data / "wmt/txt/newstest2019-ende.de"}
    sets = {name: name.split("+") for name in [*files, "WMT+AR", "WMT.p+AR.p"]}
    sets["all4"] = ["WMT", "AR", "WMT.p", "AR.p"]
    found = scores(*specs, *(f"--ref={name}={files[part]}" for name in sets for part in sets[name]))
    wanted = {
        (name, reference, "all", "bleu"): value
        for name, system in expected.items()
        for reference, value in system["bleu"].items()
    }
    assert len(wanted) == 220
    assert found == pytest.approx(wanted, abs=0.001)
    assert round(found["Facebook_FAIR.6862", "WMT", "all", "bleu"], 1) == 42.7


def test_joint_set_from_two_directions(data):
    sgm, txt = data / "wmt/sgm/newstest2019", data / "wmt/txt/newstest2019"
    paratune(
        *("join", "--forward", f"{sgm}-ende-src.en.sgm::{sgm}-ende-ref.de.sgm"),
        *("--reverse", f"{sgm}-deen-src.de.sgm::{sgm}-deen-ref.en.sgm", *EN_DE, "--out", "joint"),
    )
    facebook = lines(data / "systems/wmt19/newstest2019.Facebook_FAIR.6862.en-de")
    found = scores(write("s", *facebook, *lines(f"{txt}-deen.de")), "--ref", "joint")
    assert found["s", "joint", "orig-en", "bleu"] == pytest.approx(42.6652, abs=0.001)
    assert found["s", "joint", "orig-de", "bleu"] == pytest.approx(100)
    assert 43 < found["s", "joint", "all", "bleu"] < 99


def test_a_reference_for_one_half_gets_a_hint(data):
    message = refusal(
        *("score", data / "systems/wmt18/newstest2018.KIT.5486.en-de"),
        *("--src", data / "wmt/sgm/newstest2018-ende-src.en.sgm"),
        *("--ref", f"p={data}/paraphrased/wmt18-ende-wmtp.ref"),
    )
    assert "1,500 lines" in message and "2,998" in message and "p@orig-en=" in message


@pytest.fixture
def files():
    write("ref", *(f"the {n} quick foxes jump high" for n in range(30)))
    write("a", *(f"the {n} quick foxes jump" for n in range(30)))
    write("b.txt", *(f"a {n} quick foxes leap" for n in range(30)))


def test_identical_systems_get_p_1_and_different_ones_do_not(files):
    options = "--ref", "ref", "--baseline", "a", "--json", "--metric", "bleu", "--metric", "ter"
    found = json.loads(paratune("score", "a", "twin=a", "b.txt", *options))["comparisons"]
    assert [c["p_value"] for c in found if c["system"] == "twin"] == [1, 1]
    assert [c["p_value"] < 0.001 for c in found if c["system"] == "b.txt"] == [True, True]


@pytest.mark.parametrize(
    ("given", "baseline", "name"),
    [(["a", "old=b.txt"], "b.txt", "old"), (["a"], "b.txt", "b.txt"), (["a"], "x=b.txt", "x")],
)
def test_baseline_may_be_a_path(files, given, baseline, name):
    printed = paratune("score", *given, "--ref", "ref", "--baseline", baseline, "--json")
    assert [(c["system"], c["baseline"]) for c in json.loads(printed)["comparisons"]] == [
        ("a", name)
    ]


def test_names_stay_text_in_the_report(files):
    printed = paratune("score", "<script>=a", "--ref", "ref", "--out", "out")
    report = Path("out/report.html").read_text()
    assert "&lt;script&gt;" in report and report.count("<script>") == 2 and "://" not in report
    assert printed == Path("out/table.txt").read_text()


def test_bad_input(files):
    short = write("short", "one line")
    assert "ref has 30 lines but short has 1" in refusal(
        "score", short, "--ref", "ref", "--out", "o"
    )
    assert "nowhere: no such file" in refusal("score", "nowhere", "--ref", "ref")
    assert "Did you mean 'new'?" in refusal("score", "new=a", "--ref", "ref", "--baseline", "neww")
    assert "Found: all" in refusal("score", "a", "--ref", "p@orig-en=ref")


def test_causes_that_cannot_be_seen_are_named():
    write("ref", "Bär", "b")
    assert "at the end are empty" in refusal("score", "ref", "--ref", write("blank", "a", "b", " "))
    assert "lone CRs" in refusal("score", write("mac", "a\rb"), "--src", "ref", "--ref", "ref")
    decomposed = write("nfd", "Ba\u0308r", "b")
    assert "nfd has decomposed accents" in refusal("score", decomposed, "--ref", "ref")


def test_an_output_folder_brings_its_languages_tokeniser():
    corpus = f"{write('a.en', 'A cat.')}::{write('a.zh', '一只猫。')}"
    paratune("select", "--data", corpus, "--src-lang", "en", "--tgt-lang", "zh", "--out", "out")
    assert "tok:zh" in paratune("score", "out", "--ref", "a.zh")
