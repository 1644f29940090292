import re

import pytest
import sacrebleu
from sacrebleu.dataset.wmt_xml import WMTXMLDataset

from support import lines, paratune, refusal, scores, write


def bundle(*parts):
    texts = "".join(f"<{tag}><p>{segments}</p></{tag.split()[0]}>" for tag, segments in parts)
    document = f'<doc id="d" origlang="en">{texts}</doc><doc id="x" testsuite="y"><src/></doc>'
    return write("t.xml", f"<dataset><collection>{document}</collection></dataset>")


def segments(*texts):
    return "".join(f'<seg id="{n}">{text}</seg>' for n, text in enumerate(texts, 1) if text)


def test_every_system_is_scored_against_all_references_or_one():
    a, b = ["ein Hund läuft sehr schnell", "R &amp; D ist gut"], ["der Köter rennt da weg", "x y"]
    file = bundle(
        ('src lang="en"', segments("a dog runs", "R and D")),
        ('ref translator="A"', segments(*a)),
        ('ref translator="B"', segments(*b)),
        ('hyp system="one.0"', segments(b[0], a[1])),
        ('hyp system="two"', segments("", a[1])),
    )
    found = {
        key[0]: value for key, value in scores(file, "--ref", file, "--baseline", "one.0").items()
    }
    assert found == pytest.approx(
        {"one.0": 100, "two": sacrebleu.corpus_bleu(["", a[1]], [a, b]).score}
    )
    (alone,) = scores(f"{file}#one.0", "--ref", f"{file}#A").values()
    assert alone == pytest.approx(sacrebleu.corpus_bleu([b[0], a[1]], [a]).score)
    assert "Did you mean 'two'" in refusal("score", file, "--ref", file, "--baseline", "tow")
    select = "select", "--src-lang", "en", "--tgt-lang", "de", "--out", "out", "--data"
    assert "Choose one, as in t.xml#A" in refusal(*select, file)
    paratune(*select, f"{file}#B")
    assert (lines("out/corpus.en"), lines("out/corpus.de")) == (["a dog runs", "R and D"], b)


def test_real_files_give_what_sacrebleu_reads_from_them(data):
    output, references = (data / f"wmt/xml/ocelot-sample-{n}.xml" for n in ("hyp", "src-multirefs"))
    known = WMTXMLDataset._unwrap_wmt21_or_later(str(references))
    text = "".join(re.findall("<hyp.*?</hyp>", output.read_text(), re.DOTALL))
    expected = sacrebleu.corpus_bleu(
        re.findall("<seg[^>]*>(.*?)</seg>", text), [known["ref:A"], known["ref:B"]]
    )
    (found,) = scores(output, "--ref", references).items()
    assert found[0][0] == "test-team" and found[1] == pytest.approx(expected.score)

    with_suites = data / "wmt/xml/sample-src-ref.xml"
    paratune(
        "select", "--data", with_suites, "--src-lang", "en", "--tgt-lang", "ha", "--out", "out"
    )
    assert lines("out/corpus.ha") == WMTXMLDataset._unwrap_wmt21_or_later(str(with_suites))["ref:A"]
    assert "no <doc> with a <ref>" in refusal("score", output, "--ref", output)
