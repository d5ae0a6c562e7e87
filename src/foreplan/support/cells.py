"""SQL that reads numbers and yes-or-no answers as people write them."""

_USUAL_FLAGS = dict.fromkeys(["0", "false", "False", "FALSE", "no", ""], False) | {"1": True, "true": True}
_SPACES = r"[\s\x{a0}\x{202f}\x{2009}]"
_CURRENCY = r"\p{Sc}"


def tidied_sql(cell: str) -> str:
    """A cell's text without padding, and with a plain minus sign."""
    return f"replace(regexp_replace({cell}::VARCHAR, '^{_SPACES}+|{_SPACES}+$', '', 'g'), '\u2212', '-')"


def empty_sql(cell: str) -> str:
    """Whether a cell holds no label. NaN is how a column of floats says so; the text "nan" is a label."""
    nan = f"{cell}::VARCHAR = 'nan' AND typeof({cell}) <> 'VARCHAR'"
    # The first test is cheap and rules out nearly every cell.
    blank = f"CASE WHEN {cell}::VARCHAR BETWEEN '!' AND '~' THEN false ELSE {tidied_sql(cell)} = '' END"
    return f"({cell} IS NULL OR {blank} OR {nan})"


def written_with_sql(cell: str, decimal_mark: str) -> str:
    """The number in a cell if `decimal_mark` is "." or ",": NULL if it cannot be read that way."""
    group = f"(?:[{',' if decimal_mark == '.' else '.'}''\u2019]|{_SPACES})"
    whole = rf"(?:\d*|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)"
    pattern = rf"[+-]?{whole}(?:[{decimal_mark}]\d*)?(?:[eE][+-]?\d+|{_SPACES}?%)?"
    text = tidied_sql(cell)
    digits = f"replace(replace(regexp_replace({text}, '{group}', '', 'g'), ',', '.'), '%', 'e-2')"
    return f"CASE WHEN regexp_full_match({text}, '{pattern}') THEN try_cast({digits} AS DOUBLE) END"


def currency_sql(cell: str) -> str:
    """The currency sign in a cell, or NULL."""
    return f"nullif(regexp_extract({cell}::VARCHAR, '{_CURRENCY}'), '')"


def amount_sql(cell: str) -> str:
    """A cell's text without its currency sign, and with -5 for an accountant's (5) or 5-."""
    before, after = f"^([-(]?){_CURRENCY}{_SPACES}*", rf"{_SPACES}*{_CURRENCY}(\)?)$"
    bare = rf"regexp_replace({tidied_sql(cell)}, '{before}|{after}', '\1\2')"
    return rf"regexp_replace({bare}, '^\((.+)\)$|^(.+)-$', '-\1\2')"


def some_number_sql(cell: str) -> str:
    """The number in a cell under some way of reading it, or NULL. It tells numbers from words."""
    text = f"{cell}::VARCHAR"
    typed = ", ".join(written_with_sql(amount_sql(cell), mark) for mark in ".,")
    # This spares words the slow reading, and "(3,4)" is likelier a pair than an amount.
    may_be = f"{text} NOT BETWEEN 'A' AND '~' AND NOT prefix({text}, '(')"
    plain = f"try_cast(replace({text}, ',', '.') AS DOUBLE)"
    return f"coalesce({plain}, CASE WHEN {may_be} THEN coalesce({typed}) END)"


def flag_sql(cell: str) -> str:
    """True, false, or NULL if the cell is neither. An empty cell is false."""
    text = f"coalesce({cell}::VARCHAR, '')"
    # The usual spellings come first, because tidying every cell of a long log is slow.
    usual = [f"WHEN {text} = '{word}' THEN {meaning}" for word, meaning in _USUAL_FLAGS.items()]
    tidy = f"lower({tidied_sql(text)})"
    return (
        f"CASE WHEN typeof({cell}) = 'BOOLEAN' THEN coalesce(try_cast({cell} AS BOOLEAN), false) "
        f"{' '.join(usual)} WHEN {tidy} IN ('true', 't', 'yes', 'y') THEN true "
        f"WHEN {tidy} IN ('false', 'f', 'no', 'n', '') THEN false "
        f"ELSE CASE try_cast(replace({tidy}, ',', '.') AS DOUBLE) WHEN 1 THEN true WHEN 0 THEN false END END"
    )
