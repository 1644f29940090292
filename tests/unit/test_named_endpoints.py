"""Which server and which key each LLM gets from --endpoint and --key-variable."""

import pytest

from paratune.engines.endpoint import Endpoint, literal_secrets
from paratune.errors import InputError

ONE, TWO = "http://127.0.0.1:1/v1", "http://127.0.0.1:2/zone=eu/v1"


def served(urls, keys=(), names=("org/a-1.5", "b")):
    given = Endpoint.of(urls, None, None, keys)
    return [(e.url, e.key_variable) if (e := given.serving(name)) else None for name in names]


def test_a_key_goes_only_to_its_own_server():
    both = [f"org/a-1.5={ONE}", f"b={TWO}/"]
    assert served(both) == [(ONE, ""), (TWO, "")]
    assert served(both, ["b=B"]) == [(ONE, ""), (TWO, "B")]
    assert served([TWO, f"b={ONE}"]) == [(TWO, "OPENAI_API_KEY"), (ONE, "")]
    assert served([TWO, f"b={ONE}"], ["A"]) == [(TWO, "A"), (ONE, "")]
    assert served(ONE, ["A", "b=B"]) == [(ONE, "A"), (ONE, "B")]
    assert served({"b": ONE}, "B") == [None, (ONE, "B")]


def test_request_fields_go_only_to_their_own_server():
    given = Endpoint.of([ONE, f"b={TWO}", f"c={TWO}"], None, ['{"user": "x=y"}', 'c={"n_ctx": 2}'])
    assert [given.serving(name).fields() for name in "abc"] == [{"user": "x=y"}, {}, {"n_ctx": 2}]
    assert literal_secrets('b={"user": "x=y"}') == ["user"]


@pytest.mark.parametrize(
    ("urls", "keys", "cause"),
    [
        ([f"a={ONE}", f"b={TWO}"], ["A"], "Several servers"),
        ([ONE, TWO], [], "given twice"),
        ([f"a={ONE}"], ["secret=A"], "that no --endpoint has"),
        ([ONE], ["secret="], "not the key itself"),
        (["a="], [], "is a URL"),
        ([f"{ONE}?key=secret"], [], "no user name, password or query"),
    ],
)
def test_doubtful_options_are_refused_without_quoting_a_key(urls, keys, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        served(urls, keys)
    assert "secret" not in str(refusal.value)


def test_a_misspelt_name_is_refused():
    with pytest.raises(InputError, match="Did you mean 'llama'"):
        Endpoint.of([ONE, f"lama={TWO}"], None, None).require_names(["llama", "gpt"])
