"""Fetches from a loopback mirror that serves real files where we have them, or imitations."""

import gzip
import hashlib
import io
import json
import os
import subprocess
import sys
import tarfile
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from threading import Thread

import pytest
from sacrebleu.dataset import DATASETS

from paratune.datasets.catalogue import CATALOGUE, COLLECTIONS
from paratune.text.languages import Languages
from support import EN_DE, attempt, lines, pairs, paratune, refusal


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        mirror = self.server
        if (content := mirror.files.get(self.path[1:])) is None:
            self.send_error(404)
            return
        tag = hashlib.sha256(content).hexdigest()
        start = int(self.headers["Range"][6:-1]) if self.headers["If-Range"] == tag else 0
        mirror.starts.append(start)
        self.send_response(206 if start else 200)
        self.send_header("ETag", tag)
        self.send_header("Content-Length", str(len(content) - start))
        self.end_headers()
        self.wfile.write(content[start:][: mirror.cuts.pop(0) if mirror.cuts else None])

    def log_message(self, *_):
        pass


class Mirror(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.starts, self.cuts = {}, [], []

    def serve(self, url, content):
        self.files[url.partition("://")[2]] = content

    def fetch(self, *arguments):
        return attempt(
            "fetch", *arguments, "--mirror", f"http://127.0.0.1:{self.server_port}", "--out", "d"
        )


@pytest.fixture
def mirror(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with Mirror() as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def downloads(*names):
    return [item for name in names for item in CATALOGUE[name].downloads(Languages("en", "de"))]


def tarred(files):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        for name, data in files.items():
            (member := tarfile.TarInfo(name)).size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return content.getvalue()


@pytest.mark.long
def test_the_experiments_data_passes_its_checksums(mirror, data):
    items = downloads("submissions", "ratings", "news-samples")
    for item in items:
        content = (data / item.paths[0]).read_bytes()
        labelled = b"lang,text\n" + b"".join(b"xx," + s + b"\n" for s in content.split(b"\n")[:-1])
        mirror.serve(item.url, labelled if "leipzig" in item.paths[0] else content)
    outcome = mirror.fetch("submissions", "ratings", "news-samples")
    assert outcome.code == 0 and "No checksum" not in outcome.err
    for name in ("wmt", "paraphrased"):
        Path("d", name).symlink_to(data / name)
    planned = paratune("run", "newstest-t5", "--set", "data=d", "--out", "out", "--dry-run")
    assert "length-held BLEUP" in planned


def test_real_files_pass_their_checksums_and_land_where_the_pipeline_reads_them(mirror, data):
    items = downloads(*COLLECTIONS["multi30k-all"], "paraphrased")
    for item in items:
        content = (data / item.paths[0]).read_bytes()
        mirror.serve(item.url, gzip.compress(content, 1) if item.url.endswith(".gz") else content)
    outcome = mirror.fetch("multi30k-all", "paraphrased")
    assert outcome.code == 0 and "No checksum" not in outcome.err
    assert "Licence: Apache-2.0\n  Credit: Freitag" in outcome.err
    assert len(items) == 32 and Path("d/paraphrased/wmt18-ende-wmtp.ref").exists()
    assert all(
        Path("d", i.paths[0]).read_bytes() == (data / i.paths[0]).read_bytes() for i in items
    )
    paratune("run", "multi30k", "--set", "data=d", "--out", "out", "--dry-run")
    assert mirror.fetch("multi30k-all").code == 0 and len(mirror.starts) == len(items)


def test_wmt23_lands_where_its_pipeline_reads_it(mirror, data):
    for item in downloads("wmt23"):
        mirror.serve(item.url, (data / item.paths[0]).read_bytes())
    outcome = mirror.fetch("wmt23")
    assert outcome.code == 0 and "No checksum" not in outcome.err
    for pair in ("en-de", "zh-en"):
        settings = "--set", "data=d", "--set", f"pair={pair}"
        paratune("run", "wmt23-ratings", *settings, "--out", "out", "--dry-run")


def test_wmt20_is_joined_from_its_publishers_formats(mirror, data, monkeypatch):
    rated = data / "rated/wmt20-en-de"
    archive, paraphrases, ratings, *outputs, comet, prism = downloads("wmt20")
    documents = [row.split("\t")[1] for row in lines(rated / "documents.tsv")]

    def sgml(name):
        texts = groupby(zip(documents, lines(rated / name), strict=True), itemgetter(0))
        bodies = ((d, "".join(f"<seg>{t}</seg>\n" for _, t in own)) for d, own in texts)
        return "".join(f'<doc docid="{d}">\n{body}</doc>\n' for d, body in bodies).encode()

    def table(path):
        return [row.split(",") for row in lines(data / path)[1:]]

    members = DATASETS["wmt20"].langpairs["en-de"]
    content = tarred({members[0]: sgml("source.txt"), members[1]: sgml("references/standard.txt")})
    monkeypatch.setattr(DATASETS["wmt20"], "md5", [hashlib.md5(content).hexdigest()])
    mirror.serve(archive.url, content)
    mirror.serve(paraphrases.url, (data / paraphrases.paths[0]).read_bytes())
    rows = [f"{s}\t{float(x):f} {n}\n" for s, n, x in reversed(table(ratings.paths[0]))]
    header = "system mqm_avg_score seg_id\nHuman-P.0\t-1.000000 1\n"
    mirror.serve(ratings.url, "".join([header, *rows]).encode())
    for item in outputs:
        records = (json.dumps({"hyp": text}) + "\n" for text in lines(data / item.paths[0]))
        mirror.serve(item.url, "".join(records).encode())
    for item in (comet, prism):
        for system, own in groupby(table(item.paths[0]), itemgetter(0)):
            (url,) = [url for url in (item.url, *item.more_urls) if f"/{system}%7C" in url]
            rows = [f"{system},article::1,{int(n) - 1},metric,{x}\n" for _, n, x in own]
            mirror.serve(url, "".join(["SYS,seg_id,set_id,metric,score\n", *rows]).encode())

    assert mirror.fetch("wmt20").code == 0
    for path in filter(Path.is_file, rated.rglob("*")):
        assert Path("d", path.relative_to(data)).read_bytes() == path.read_bytes(), path
    paratune("run", "wmt20-experts", "--set", "data=d", "--out", "out", "--dry-run")


def test_a_download_resumes_within_a_run_and_after_it(mirror, data):
    content = (data / "models/lid.176.ftz").read_bytes()
    mirror.serve(downloads("langid")[0].url, content)
    mirror.cuts = [1000, 1001, 0]
    assert mirror.fetch("langid").code == 1 and not Path("d/models").exists()
    assert mirror.fetch("langid").code == 0
    assert mirror.starts == [0, 999, 1999, 1998]
    assert Path("d/models/lid.176.ftz").read_bytes() == content


@pytest.mark.parametrize(("name", "source"), [("langid", "paratune knows"), ("wmt", "sacreBLEU's")])
def test_a_wrong_file_is_not_used(mirror, name, source):
    mirror.serve(downloads(name)[0].url, b"<html>moved</html>")
    outcome = mirror.fetch(name)
    assert outcome.code == 1 and source in outcome.err and not Path("d").exists()


def test_wmts_archives_give_sgml_and_text(mirror, data, monkeypatch):
    for known in (DATASETS[f"wmt{year}"] for year in (*range(10, 14), "14/full", *range(15, 20))):
        members = [*known.langpairs["en-de"], *known.langpairs["de-en"]]
        real = {name: data / "wmt/sgm" / Path(name).name for name in members}
        files = {n: p.read_bytes() if p.exists() else b"<seg>a</seg>" for n, p in real.items()}
        mirror.serve(known.data[0], archive := tarred(files | {"../escape": b""}))
        monkeypatch.setattr(known, "md5", [hashlib.md5(archive).hexdigest()])
    assert mirror.fetch("wmt").code == 0
    for name in (
        "sgm/newstest2018-ende-ref.de.sgm",
        "txt/newstest2019-ende.de",
        "txt/newstest2019-deen.en",
    ):
        assert Path("d/wmt", name).read_bytes() == (data / "wmt" / name).read_bytes()
    assert lines("d/wmt/txt/newstest2013-deen.en") == ["a"] and not list(Path().rglob("escape"))


def test_wmt19s_corpora_come_out_aligned_and_their_checksums_are_recorded(mirror):
    tmx = b"""<tmx><tu><tuv xml:lang="de"><seg>Ja</seg></tuv>
        <tuv xml:lang="en"><seg>Yes</seg></tuv></tu></tmx>"""
    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        archive.writestr("rapid.tmx", tmx)
    contents = {
        ".tsv.gz": gzip.compress(b"Ja\tYes\nshort row\n"),
        ".tmx.gz": gzip.compress(tmx),
        ".tmx.zip": zipped.getvalue(),
        ".tgz": tarred({"commoncrawl.de-en.de": b"Ja\n", "commoncrawl.de-en.en": b"Yes\n"}),
        ".deduped.gz": gzip.compress(b"Text\n"),
    }
    items = downloads("wmt19-bitext", "news-crawl")
    for item in items:
        mirror.serve(item.url, next(v for end, v in contents.items() if item.url.endswith(end)))
    assert "No checksum is known" in mirror.fetch("wmt19-bitext", "news-crawl").err
    corpora = sorted(Path("d/train/wmt19-en-de").glob("*.en.gz"))
    options = [f"--data={str(path).removesuffix('.en.gz')}" for path in corpora]
    paratune("clean", *options, *EN_DE, "--no-langid", "--keep-duplicates", "--out", "out")
    assert pairs("out") == [("Yes", "Ja")] * 6
    assert len(json.loads(Path("d/checksums.json").read_text())) == len(items) == 6 + 24

    Path("d", items[-1].paths[0]).unlink()
    mirror.serve(items[-1].url, gzip.compress(b"Other text\n"))
    assert "does not match the checksum in d/checksums.json" in mirror.fetch("news-crawl").err


def test_looking_up_corpora_builds_no_index_in_the_home_folder(tmp_path):
    lookup = (
        "from paratune.text.languages import Languages; import paratune.datasets.catalogue as c;"
        "print(len(c.CATALOGUE['wmt19-bitext'].downloads(Languages('en', 'de'))))"
    )
    (home := tmp_path / "home").mkdir()
    variables = os.environ | {"HOME": str(home), "MTDATA": str(home / "mtdata")}
    assert subprocess.check_output([sys.executable, "-c", lookup], env=variables) == b"6\n"
    assert not list(home.iterdir())


def test_names_are_listed_and_checked():
    assert all(name in paratune("fetch") for name in [*CATALOGUE, *COLLECTIONS])
    assert "Did you mean 'multi30k'?" in refusal("fetch", "multi3k", "--out", "d")
    assert "has nothing in en-sw" in refusal("fetch", "wmt", "--tgt-lang", "sw", "--out", "d")
