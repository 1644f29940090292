"""What `score` says beyond the scores: length, verdicts, correlations and other table formats."""

import csv
import io
import json

import pytest
import sacrebleu

from support import attempt, lines, paratune, refusal, write


def submissions(data):
    return sorted((data / "systems/wmt19").iterdir())


def references(data):
    return (
        *("--ref", f"WMT={data}/wmt/txt/newstest2019-ende.de"),
        *("--ref", f"WMT.p={data}/paraphrased/wmt19-ende-wmtp.ref"),
    )


@pytest.mark.long
def test_wmt19s_correlations_with_people(data):
    human = "--human", data / "human/wmt19/DA-syslevel.csv"
    printed = paratune("score", *submissions(data), *references(data), *human, "--json")
    found = {c["reference"]: c for c in json.loads(printed)["correlations"]}
    expected = json.loads((data / "expected.json").read_text())["wmt19"]["correlation"]["DA_z/all"]
    assert [round(found[name]["kendall"], 3) for name in ("WMT", "WMT.p")] == [0.755, 0.850]
    for name, each in found.items():
        assert each["pearson"] == pytest.approx(expected[name]["pearson"], abs=1e-4)
        assert each["systems"] == 22


@pytest.fixture
def three():
    words = ["eins", "zwei", "drei", "vier", "fünf", "sechs", "sieben", "acht"]
    named = [f"s{n}={write(f's{n}', ' '.join(words[: 8 - n] + ['x'] * n))}" for n in range(3)]
    return "score", *named, "--ref", f"r={write('ref', ' '.join(words))}"


@pytest.mark.parametrize(
    "table",
    [
        "system,score\ns0,0.9\ns1,0.1\ns2,0.5\nother,3",
        "\ufeffRatings\r\n\r\nScore;System\r\n0,9;s0\r\n0,1;s1\r\n0,5;s2\r\n;",
        "s0\t0.9\ns1\t0.1\ns2\t0.5",
        "RAW.SCR Z.SCR N SYS \n1 0.9 5 s0.77 \n2 0.1 5 s1.78 \n3 0.5 5 s2.79 ",
    ],
)
def test_human_scores_as_people_save_them(three, table):
    options = "--metric", "bleu", "--metric", "ter", "--human", write("human.csv", table), "--json"
    found = json.loads(paratune(*three, *options))["correlations"]
    assert [each["kendall"] for each in found] == pytest.approx([1 / 3, 1 / 3])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("system,score\ns0,1\ns1,2", "scores 2 of these systems"),
        ("system,score\ns0,1\ns1,2\ns2,good", "row 4: 'good' under 'score' is not a number"),
        ("system,score\ns0,1\ns1,2\ns2,3\ns2,4", "a second score for 's2'"),
        ("system,score\ns0,0,9\ns1,2\ns2,3", "beyond the last column"),
        ("a,b,c\n1,2,3", "needs the two columns"),
    ],
)
def test_unclear_human_scores_are_refused(three, table, message):
    assert message in refusal(*three, "--human", write("human.csv", table), "--out", "out")


def test_a_table_of_several_language_pairs(three):
    rows = [
        f"{pair} {sign * n} s{n}" for pair, sign in (("en-de", -1), ("de-en", 1)) for n in range(3)
    ]
    command = *three, "--human", write("human.csv", "LP HUMAN SYSTEM", *rows)
    assert "Add --human-pair" in refusal(*command)
    assert "-1.000" in paratune(*command, "--human-pair", "de-en")


@pytest.mark.long
def test_the_references_disagree_about_two_real_systems(data):
    fair, madl = (next(p for p in submissions(data) if name in p.name) for name in ("FAIR", "MADL"))
    command = "score", f"FAIR={fair}", f"MADL={madl}", *references(data), "--trials", 1000
    printed = paratune(*command)
    assert "The measures disagree about the best system. By BLEU on WMT it is MADL." in printed
    assert "FAIR leads by BLEU on WMT.p. MADL is clearly behind by BLEU on WMT.p." in printed

    found = json.loads(paratune(*command, "--baseline", "MADL", "--json"))["comparisons"][1]
    paraphrased = [lines(data / "paraphrased/wmt19-ende-wmtp.ref")]
    a, b = (sacrebleu.corpus_bleu(lines(path), paraphrased) for path in (fair, madl))
    precisions = a.score / a.bp, b.score / b.bp
    assert found["length_part"] == pytest.approx((a.bp - b.bp) * sum(precisions) / 2)
    assert found["ngram_part"] == pytest.approx((precisions[0] - precisions[1]) * (a.bp + b.bp) / 2)


def test_only_a_gain_by_length_is_warned_of():
    reference = "--ref", f"r={write('ref', 'a b c d e f g h')}"
    short, full, wrong = (
        write(name, text)
        for name, text in {
            "short": "a b c d e f",
            "full": "a b c d e f g h",
            "wrong": "a b c d e f x y",
        }.items()
    )
    assert (
        "full leads short only because it is longer: +28.35 BLEU from length and +0.00 from wording"
        in attempt("score", full, "--baseline", short, *reference).err
    )
    assert "longer" not in attempt("score", full, "--baseline", wrong, *reference).err


def test_names_stay_text_in_every_format(three):
    name = "@x|*b* & 5%_\\"
    command = *three, f"{name}=s1", "--baseline", "s0"
    rows = list(csv.DictReader(io.StringIO(paratune(*command, "--format", "csv"))))
    assert rows[2]["system"] == f"'{name}" and float(rows[2]["delta"]) < 0
    assert float(rows[1]["score"]) == pytest.approx(
        sacrebleu.corpus_bleu(lines("s1"), [lines("ref")]).score
    )
    assert r"| @x\|\*b\* \& 5%\_\\ | 84.09 |" in paratune(*command, "--format", "markdown")
    latex = paratune(*command, "--format", "latex", "--out", "out")
    assert r"@x\textbar{}{*}b{*} \& 5\%\_\textbackslash{} & 84.09 &" in latex
    assert r"s0 & \textbf{100.00}" in latex and lines("out/table.tex") == latex.splitlines()
