import gzip
import random

import pytest

import orebody as ob
from orebody.sequential.data.spmf import parse_spmf


def parsed(text):
    """Each sequence as a set of (time, item)."""
    events, vocabulary, _ = parse_spmf(text.encode(), "x.spmf")
    pairs = list(zip(events.times.tolist(), vocabulary.decode(events.items), strict=True))
    return [set(pairs[a:b]) for a, b in zip(events.starts, events.starts[1:], strict=False)]


def test_comments_spacing_and_a_missing_last_newline_are_accepted(tmp_path):
    path = tmp_path / "x.spmf.gz"
    path.write_bytes(gzip.compress(b"@ITEM=1=a\r\n# note\r\n\r\n 2  1\t-1 3 -1 -2 \r\n-2\r\n3 -2"))
    data = ob.Sequences.read(path)
    assert (len(data), data.matching([[1, 2], 3]), data.matching([3])) == (3, [0], [0, 2])


def test_items_stay_as_written():
    assert parsed("007 -1 7 -1 A a -1 -2") == [{(1, "007"), (2, "7"), (3, "A"), (3, "a")}]
    assert parsed("") == parsed("# nothing\n") == []


def test_elements_may_open_with_their_times():
    assert parsed("<5> 1 -1 <9> 2 3 -1 -2\n<0> 1 -1 -2") == [{(5, 1), (9, 2), (9, 3)}, {(0, 1)}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 -1 -2\n2 -1 3", "line 2 .* ending in -2"),
        ("1 -1 -2 2 -1 -2", "line 1 .* one sequence a line"),
        ("user,when,event\n", "table of events"),
        ("# x\n1 -3 -1 -2", "'-3' on line 2"),
        ("<1> 1 -1 2 -1 -2", "all must"),
        ("<1.2.3> 1 -1 -2", "time at line 1"),
    ],
)
def test_a_damaged_file_is_refused_by_line(text, message):
    with pytest.raises(ob.InputError, match=message):
        parsed(text)


def test_fuzzed_files_parse_as_a_plain_reader_would_or_are_refused():
    rng = random.Random(0)
    usual = ["1", "2", "30", "-1", "-1"]
    odd = [
        "-2",
        "-",
        "07",
        "é",
        "9" * 25,
        "<4>",
        "<.5>",
        "<",
        "#",
        "\n",
        "\t",
        "\r",
        "\0",
        "",
        "<->",
    ]
    n_accepted = 0
    for _ in range(600):
        lines = [
            " ".join([*(rng.choice(odd if rng.random() < 0.15 else usual) for _ in range(n)), "-2"])
            for n in rng.choices(range(7), k=rng.randrange(4))
        ]
        text = "\n".join(lines)[: rng.choice([None, None, rng.randrange(20)])]
        try:
            sequences = parsed(text)
        except ob.InputError:
            continue
        n_accepted += 1
        if "<" not in text:
            rows = [words for line in text.split("\n") if (words := line.split())]
            expected = [
                {
                    (1 + words[:at].count("-1"), word)
                    for at, word in enumerate(words)
                    if word[0] != "-"
                }
                for words in rows
                if words[0][0] != "#"
            ]
            assert [{(t, str(item)) for t, item in found} for found in sequences] == expected, text
    assert 200 < n_accepted < 550


def test_fuzzed_bytes_raise_only_input_errors(tmp_path):
    rng, path, outcomes = random.Random(1), tmp_path / "x.spmf", set()
    for _ in range(200):
        content = bytearray(b"<1> 1 2 -1 <3> 4 -1 -2\n<2> 5 -1 -2\n")
        for _ in range(rng.randrange(1, 3)):
            content[rng.randrange(len(content))] = rng.randrange(256)
        path.write_bytes(content)
        try:
            outcomes.add(len(ob.Sequences.read(path)))
        except ob.InputError:
            outcomes.add("refused")
    assert {2, "refused"} <= outcomes <= {0, 1, 2, "refused"}


@pytest.mark.parametrize(
    ("word", "item"),
    [
        ("0", 0),
        ("9" * 18, 10**18 - 1),
        (str(2**63 - 1), 2**63 - 1),
        *((text, text) for text in ("007", "00", "+7", "7a", "é", "#7", str(2**63), "9" * 40)),
    ],
)
def test_an_item_is_an_integer_only_if_it_is_spelt_as_one(word, item):
    content = f"  # 1 -2\n\n5 -1 -1 {word}\t-2\r\n-2\n5 -2".encode()
    events, vocabulary, _ = parse_spmf(content, "one.spmf")
    five = type(item)(5)
    assert vocabulary.decode(events.items) == [five, item, five]
    assert (events.starts.tolist(), events.times.tolist()) == ([0, 2, 2, 3], [1, 3, 1])
