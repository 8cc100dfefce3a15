"""What a column's name says about it. The words for ids and codes are listed here alone."""

import re

_WORD = re.compile(r"[A-Z]+(?![^\W\dA-Z_])|[A-Z]?[^\W\dA-Z_]+|#")
_ID_WORDS = {"id", "uuid", "guid", "key", "code", "no", "nr", "num", "number", "index", "ref", "#"}
_ID_NAMES = {"row", "rowid", "rownum", "rownames", "idx", "serial", "sku", "ssn", "email", "phone"}
_ID_NAMES |= {"order", "obs", "observation", "record", "entry", "instant", "seq", "sn", "pid"}
_ID_ENDING = re.compile(r"(customer|cust|client|user|member|order|account|product|record|emp)id$")
_PERSON = re.compile(
    r"(customer|cust|client|user|member|account|household|patient|employee)(id|no|number)$"
)
_CODE_WORDS = {"id", "no", "nr", "number", "code", "phone"}
_KIND_WORDS = {"category", "channel", "class", "group", "region", "state", "status", "type"}
_POSTCODE = re.compile(
    r"(^| )(zip|plz|(zip|post|postal|pin|eir) ?code|post ?(nr|nummer)|postleitzahl|postinumero"
    r"|(c[oó]d\w*|kod) (postale?|pocztowy))$"
)
# These may mean other things, or stand among other words: Brazil's CEP, Italy's CAP, `zip_prefix`.
_POSTCODE_HINT = re.compile(r"\b(zip|plz|postal|postcode|zipcode|cep|npa|ps[cč])\b|^(cap|cp|pin)$")
# What pandas and R call an index or row names that they read back as a column.
_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__|level_0|\.\.\.1")
_UNNAMED = {"column_1": "column_2", "_c0": "_c1"}  # The first two columns, where there is no name.
_AXIS_WORDS = {"time", "period", "step", "trial", "cycle", "epoch", "rank", "age", "dose"}
_AXIS_WORDS |= {"second", "minute", "hour", "day", "week", "month", "quarter", "year", "trend"}
_OUTCOMES = {"churn", "churned", "attrition", "exited", "response", "responded", "converted"}
_OUTCOMES |= {"survived", "defaulted", "outcome", "target"}
_AMOUNT_WORDS = {"spend", "spent", "revenue", "sales", "amount", "amt", "mnt", "total", "monetary"}
_AMOUNT_WORDS |= {"profit", "charges", "cost", "purchases", "orders", "visits", "frequency"}


def name_words(name: str) -> list[str]:
    """The words of a column name in lower case: `CustomerID` is `customer`, `id`."""
    return [word.lower() for word in _WORD.findall(name)]


def _last_word(name: str) -> str:
    return "".join(name_words(name)[-1:])


def names_id(name: str) -> bool:
    """Whether the name could be an identifier's: `InvoiceNo`, `sku`, `userid`."""
    words = name_words(name)
    return _last_word(name) in _ID_WORDS or "".join(words) in _ID_NAMES or names_key(name)


def names_key(name: str) -> bool:
    """Whether the name says "id" outright, so that its values may repeat and still be ids."""
    words = name_words(name) or [""]
    return "id" in (words[0], words[-1]) or bool(_ID_ENDING.search(words[-1]))


def names_person(name: str) -> bool:
    """Whether the name is that of a person's id: `CustomerID`, `member_no`."""
    return bool(_PERSON.search("".join(name_words(name))))


def names_code(name: str) -> bool:
    """Whether whole numbers under this name are labels, however many there are."""
    return _last_word(name) in _CODE_WORDS


def names_kind(name: str) -> bool:
    """Whether a few whole numbers under this name are labels: `region`, `plan_type`."""
    return _last_word(name) in _CODE_WORDS | _KIND_WORDS


def names_outcome(name: str) -> bool:
    """Whether the column records what came of each row: `Churn`, `has_converted`."""
    return _last_word(name) in _OUTCOMES


def names_amount(name: str) -> bool:
    """Whether the column's sum over rows means something: `revenue`, but not `age`."""
    return not _AMOUNT_WORDS.isdisjoint(name_words(name))


def names_postcode(name: str) -> bool:
    return bool(_POSTCODE.search(" ".join(name_words(name))))


def hints_at_postcode(name: str) -> bool:
    return bool(_POSTCODE_HINT.search(" ".join(name_words(name))))


def stands_as_index(name: str, all_names: list[str]) -> bool:
    """Whether the column is where an index is written: first, in a table with a header."""
    return name == all_names[0] and _UNNAMED.get(name) not in all_names


def names_index(name: str, all_names: list[str]) -> bool:
    """Whether the column is a frame's index: so named, or the first and only one with no name."""
    return (name in _UNNAMED and stands_as_index(name, all_names)) or bool(_INDEX.fullmatch(name))


def names_axis(name: str) -> bool:
    """Whether 1, 2, 3... under this name measures something: `week`, `dose`, or a variable `x`."""
    words = {word.removesuffix("s") for word in name_words(name)}
    return bool(re.fullmatch(r"[a-z]\d*", name)) or not _AXIS_WORDS.isdisjoint(words)
