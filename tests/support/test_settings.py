import pytest

from foreplan import InputError
from foreplan.support.settings import literal, name_and_options


def test_a_name_and_its_options():
    found = name_and_options("mcts: max-memory = 8,rave=TRUE,tree_policy=uct,", "")
    assert found == ("mcts", {"max_memory": 8, "rave": True, "tree_policy": "uct"})


@pytest.mark.parametrize("text", ["tiles:8", "tiles:tiles=2,tiles=3", "tiles:=2"])
def test_a_malformed_option_is_refused_with_the_example(text):
    with pytest.raises(InputError, match="as in tiles:tiles=6"):
        name_and_options(text, "tiles:tiles=6")


def test_what_is_too_deep_for_a_literal_is_text():
    assert literal(text := "-" * 20_000 + "1") == text
