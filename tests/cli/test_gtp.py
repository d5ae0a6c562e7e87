import io
import shlex
import sys

import pytest


def test_a_session_has_only_replies_and_follows_its_seed(run, monkeypatch):
    def session():
        lines = b"name\nlist_commands\nboardsize 5\n\xff\nundo 1\n" + b"genmove b\ngenmove w\n" * 2
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(lines)))
        return run("gtp --simulations 30 --seed 3 --no-resign")

    status, out, _ = session()
    name, commands, *replies, rest = out.split("\n\n")
    assert (status, name, rest, out) == (0, "= foreplan", "", session().out)
    required = "protocol_version name version known_command list_commands quit "
    required += "boardsize clear_board komi play genmove"
    assert set(required.split()) <= set(commands.split())
    assert replies[:3] == ["= ", "? unknown command", "? syntax error"]
    assert len(set(replies[3:]) & {f"= {column}{row}" for column in "ABCDE" for row in "12345"}) == 4


@pytest.mark.parametrize("options", ["--player best", "--seconds 0", "--player dyna-2 --threads 2"])
def test_bad_options_are_refused_at_the_start(run, options):
    assert run(f"gtp {options}").refusal.startswith("error: ")


def test_a_match_with_failed_games_says_so_in_its_status(run):
    done = run("match Go --size 5 --komi 0 --games 2 random", f"gtp:{shlex.quote(sys.executable)} -ISc pass")
    assert done.status == 1 and "there is no score" in done.out and "2 of the games failed" in done.err


def test_search_takes_a_position_of_go(run):
    found = run("search Go --option size=5 --simulations 50 --json --position", "C3 b2").json
    moves = {row["move"] for row in found["actions"]}
    assert found["player"] == 0 and len(moves - {"pass"}) == 23 and not moves & {"C3", "B2"}
