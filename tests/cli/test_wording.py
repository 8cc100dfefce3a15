import contextvars

import pytest

from orebody.cli.wording import COMMAND_OPTIONS, in_command_words
from orebody.workflow import samples

OPTIONS = ("--min-count", "--kind", "--types", "--header", "--exact-text", "--separator")


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (
            "Raise min_count, or ask for kind='closed'.",
            "Raise --min-count, or ask for --kind closed.",
        ),
        ("Pass min_count=1,200.", "Pass --min-count 1,200."),
        ("exact_text=True (--exact-text) keeps them.", "--exact-text keeps them."),
        ("header=False (--header none) keeps them.", "--header none keeps them."),
        ("Pass types={'zip': 'text'} (--types).", "Pass --types zip=text."),
        ("Try separator=';'.", "Try --separator ';'."),
        ("Column 'min_count' holds 'kind=1', of this kind.", None),
        ("Cannot read data/min_count.csv; set max_len=2.", None),
    ],
)
def test_keywords_become_options_and_users_text_stays(message, expected):
    context = contextvars.copy_context()
    context.run(COMMAND_OPTIONS.set, lambda: OPTIONS)
    assert context.run(in_command_words, message) == (expected or message)


def test_a_command_names_its_own_options(command, tmp_path):
    samples.deliveries(50).write_csv(tmp_path / "in.csv")
    refused = command("regress", tmp_path / "in.csv", "--target", "minutes", "--n-jobs", 0)
    assert refused.status == 2 and "--n-jobs 0 must" in refused.err
