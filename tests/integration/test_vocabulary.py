"""Text survives a new vocabulary, and a stored one reads text as it always did."""

import random
from pathlib import Path
from string import ascii_letters, digits
from unicodedata import normalize

import pytest
import sentencepiece
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from paratune.engines.loading import open_codec
from paratune.engines.marian_format.folder import VocabularyFiles
from paratune.engines.models import Model
from paratune.engines.vocabulary.characters import CharacterCheck
from paratune.engines.vocabulary.subwords import MarianCodec
from paratune.storage.local import LocalPath
from paratune.storage.locate import locate
from support import EN_DE, attempt, manifest, missing, paratune, write, write_corpus

STORED = Path(__file__).parents[1] / "fixtures/format-1/run"
TEXTS = ["2⁸ ist ¾ größer…", "（好，对！）", "ｶﾅ\u3000Ｘ™ ﬁn", "10\xa0km  weit", "می\u200cرود น้ำ"]


def test_any_text_comes_back_unchanged():
    paratune("vocab", "--data", write_corpus("c", [(t, t) for t in TEXTS]), *EN_DE, "--out", "v")
    codec = MarianCodec.open(VocabularyFiles(LocalPath("v/vocab.spm")))
    generator = random.Random(1)
    letters = [c for c in map(chr, range(0x20000)) if c.isprintable()]
    unseen = [f"<{''.join(generator.choices(letters, k=12))}>" for _ in range(300)]
    texts = [*TEXTS, *unseen, "e\u0301 \u200b\ufeff\ufffd", "</s> <unk> <0x41> <BT>", "▁a▁ ▁ ▅"]
    assert [codec.decode(ids) for ids in codec.target_words(texts)] == texts
    plain = SentencePieceProcessor("v/vocab.spm")  # Marian reads the file in this way.
    assert plain.decode(plain.encode(TEXTS)) == TEXTS
    assert codec.source_words([normalize("NFD", TEXTS[0])]) == codec.source_words(TEXTS[:1])


@pytest.mark.long
@pytest.mark.parametrize("engine", ["torch", "marian"])
def test_a_model_learns_to_write_such_text_in_every_engine(marian, engine):
    target = "10⁶，ｘ½"
    shape = "--preset", "tiny", "--width", 16, "--encoder-layers", 1, "--decoder-layers", 1
    schedule = "--max-steps", 120, "--warmup", 10, "--learning-rate", 0.02, "--dropout", 0
    data = "--data", write_corpus("c", [("a big number", target)]), *EN_DE
    paratune("train", *data, *shape, *schedule, "--engine", engine, "--out", "model")
    for decoder in ("torch", "ctranslate2") if engine == "marian" else ("marian",):
        options = "--input", "c.en", "--engine", decoder
        assert paratune("decode", "--model", "model", *options) == f"{target}\n"


def test_a_stored_vocabulary_stays_as_it_is_and_its_losses_are_named():
    model, texts = STORED / "model", [*TEXTS, " a ▁ b "]
    expected = SentencePieceProcessor(str(model / "vocab.spm")).encode(texts)
    codec = open_codec(Model(str(model)))
    assert codec.source_words(texts) == codec.target_words(texts) == expected
    write("c.tsv", "Fine …\tGut.", "Big.\t10⁶", "Yes, now.\tJa，nun.")
    outcome = attempt("finetune", "--model", model, "--data", "c.tsv", "--out", "out")
    assert "characters in lines 2, 3 of c.tsv: ⁶ ，" in outcome.err
    assert manifest("out")["files"]["vocab.spm"] == manifest(model)["files"]["vocab.spm"]


@pytest.fixture(scope="module")
def characters(tmp_path_factory):
    """A vocabulary like most published ones: it normalises, and has no byte fallback."""
    known = ascii_letters + digits + ".,-'+äöüß" + "абвгдежзиклмнопрстуя" + "他叫先生我们"
    file = tmp_path_factory.mktemp("vocabulary") / "vocab.spm"
    with file.open("wb") as model:
        options = {"model_type": "char", "character_coverage": 1, "minloglevel": 2}
        SentencePieceTrainer.train(sentence_iterator=iter([known]), model_writer=model, **options)
    return CharacterCheck(MarianCodec.open(VocabularyFiles(LocalPath(str(file)))))


@pytest.mark.parametrize(
    ("language", "line", "copied"),
    [
        ("en", "Ms Wałęsa's son, of Plzeň-South.", ["Wałęsa", "Plzeň"]),
        ("en", normalize("NFD", "Plzeň or Köln"), [normalize("NFD", "Plzeň")]),
        ("en", "Pay ₩1,200.50, for 2⁸ km² of H₂O.", ["₩1,200.50", "2⁸", "km²", "H₂O"]),
        ("en", "Brand™ is fine👍🏽 in 東京 or Київ", ["™", "👍🏽", "東京", "Київ"]),
        ("en", "“A ﬁne day” — (or not)…!", []),
        ("de", "Ärger in Österreich und Plzeň", ["Plzeň"]),
        ("ru", "Щука ещё в Plzeň за ₽50", ["Plzeň", "₽50"]),
        (None, "Щука ещё в Plzeň", ["Plzeň"]),
        ("zh", "他叫Wałęsa先生，我们饕餮＋1。", ["Wałęsa"]),
    ],
)
def test_only_foreign_words_and_symbols_that_a_model_lacks_are_copied(
    characters, language, line, copied
):
    assert [line[start:end] for start, end in characters.copied_words(line, language)] == copied


def test_the_letters_that_a_model_cannot_write_are_those_of_the_target_language(characters):
    assert characters.unwritable_letters("en") == characters.unwritable_letters("tgt") == []
    assert {"Ä", "Ö"} <= set(characters.unwritable_letters("de-AT")) <= set("ÄÖÜ")
    assert {"ł", "ż"} <= set(characters.unwritable_letters("pl"))


@pytest.mark.long
def test_t5_keeps_codes_and_unwritable_words_with_no_option():
    import transformers

    try:
        transformers.AutoConfig.from_pretrained("google-t5/t5-small")
    except OSError:
        missing("the Hugging Face hub cannot be reached")
    source = write(
        "in", "Mr Wałęsa paid ₩900 for 2⁸ books.", "Good morning, {user}!", "Good work🎉"
    )
    options = "--model", "hf:google-t5/t5-small", *EN_DE, "--engine", "torch", "--beam", 1
    outcome = attempt("decode", *options, "--input", source)
    first, second, third = outcome.out.splitlines()
    assert all(word in first for word in ("Wałęsa", "₩900", "2⁸", "Bücher"))
    assert "Morgen" in second and "{user}" in second and third.endswith("Arbeit🎉")
    assert "cannot write Ä Ö" in outcome.err


def test_a_vocabulary_of_whole_words_has_only_its_unknown_words_copied():
    with Path("words.spm").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(["the dog sleeps"]),
            model_writer=file,
            **{"model_type": "word", "vocab_size": 5, "eos_id": 0, "unk_id": 1, "bos_id": -1},
            minloglevel=2,
        )
    check = CharacterCheck(MarianCodec.open(VocabularyFiles(locate("words.spm"))))
    assert list(check.copied_words("the dog Bello sleeps", None)) == [(8, 13)]
