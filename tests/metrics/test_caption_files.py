import gzip
import json

import pytest

from vidchorus import InputError
from vidchorus.metrics import caption_files
from vidchorus.metrics.caption_files import read_captions

CAPTIONS = {"1": ["A cat, asleep", "a café"], "2": ["a dog"]}
RECORDS = [{"image_id": int(key), "id": 9, "caption": text} for key, texts in CAPTIONS.items() for text in texts]
FORMS = {
    "coco results": json.dumps(RECORDS),
    "coco annotations": json.dumps({"images": [], "annotations": RECORDS}),
    "json lines": "\n".join(map(json.dumps, RECORDS)) + "\n",
    "mapping": json.dumps(CAPTIONS),
    "pycocoevalcap's mapping": json.dumps({k: [{"caption": text} for text in v] for k, v in CAPTIONS.items()}),
    "tabs": "1\tA cat, asleep\n2\ta dog\n\n1\ta café",
    "spaces": "# id text\r\n1 A cat, asleep\r\n1  a café \r\n2 a dog\r\n",
    "quoted tabs": '"1"\t"A cat, asleep"\n"1"\t"a\xa0café"\n"2"\t"a dog"\n',
    "markdown": f"```json\n{json.dumps(RECORDS)}\n```\n",
    "csv": 'video,caption\n1,"A cat, asleep"\n1, a café\n2,a dog\n',
    "excel": "\ufeffMy clips;;\r\n;;\r\nCaption;Video ID;\r\nA cat, asleep;1;\r\na café;1;\r\n;;\r\na dog;2;\r\n",
    "tsv with a header": "id\ttext\n1\tA cat, asleep\n1\ta café\n2\ta dog\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_the_same(tmp_path, form):
    (tmp_path / "c").write_bytes(FORMS[form].encode())
    (tmp_path / "c.gz").write_bytes(gzip.compress(FORMS[form].encode()))
    assert read_captions(tmp_path / "c").captions == read_captions(tmp_path / "c.gz").captions == CAPTIONS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"[]", "no captions"),
        (b'[{"image_id": 1, "caption": "a', "broken JSON at line 1"),
        (b'[{"image_id": 1}]', "entry 1 lacks"),
        (b'[{"image_id": 1, "caption": 5}]', "must be text"),
        (b"[" * 100_000, "nested too deeply"),
        (b"video,caption\n1,a cat, asleep", "line 2 has more cells"),
        (b'video,caption\n1,"a cat\n2,a dog', "broken table"),
        (b"1\t0.9\ta cat", "no known header"),
        (b"1,a cat\n2,a dog", "no known header"),
        ("1 a café".encode("utf-16"), "UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, content, cause):
    (tmp_path / "bad").write_bytes(content)
    with pytest.raises(InputError, match=f"bad: .*{cause}"):
        read_captions(tmp_path / "bad")


def test_reading_stops_at_the_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(caption_files, "MAX_MB", 1)
    (tmp_path / "c.gz").write_bytes(gzip.compress(b"1 a cat\n" * 500_000))
    with pytest.raises(InputError, match="over 1 MB"):
        read_captions(tmp_path / "c.gz")


@pytest.fixture
def references(tmp_path):
    (tmp_path / "references.txt").write_text("a\tA cat sleeps here.\nb\ttwo dogs run fast\nc\tunused\n")
    return tmp_path / "references.txt"


def test_score_takes_what_caption_prints(cli, tmp_path, references):
    printed = [{"video": "in/a.mp4", "caption": "a cat sleeps here"}, {"video": "in\\b.mp4", "caption": ""}]
    (tmp_path / "p.json").write_text(json.dumps(printed))
    result = cli("score", tmp_path / "p.json", references, "--json")
    scores = json.loads(result.out)
    assert (scores["cider"], scores["rouge_l"], scores["meteor"]) == (pytest.approx(5), 0.5, None)
    assert scores["intervals"]["rouge_l"] == [0, 1] and scores["signature"].startswith("clips:2|refs:2|tok:ptb")
    assert "1 of the references' 3 clips have no prediction" in result.err
    table = cli("score", tmp_path / "p.json", references).out
    assert "50.0 (0.0 to 100.0)" in table and "METEOR" not in table


@pytest.mark.parametrize(("text", "cause"), [("a one\na two", "several captions"), ("z one", "no reference")])
def test_score_refuses_predictions_that_do_not_match(cli, tmp_path, references, text, cause):
    (tmp_path / "p.txt").write_text(text)
    result = cli("score", tmp_path / "p.txt", references)
    assert result.status == 2 and cause in result.err and "p.txt" in result.err and not result.out
