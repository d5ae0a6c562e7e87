import csv
import sys
from pathlib import Path

import pytest

import foreplan as fp
from foreplan.search.methods import METHODS

PILE = """
class Pile:
    deterministic = True
    def __init__(self, stones=10): self.stones = stones
    def start(self): return self.stones, 0
    def player(self, state): return state[1]
    def actions(self, state): return range(1, min(3, state[0]) + 1)
    def step(self, state, take, rng):
        return (state[0] - take, 1 - state[1]), 0 if state[0] > take else 1 - 2 * state[1]
"""


@pytest.fixture
def pile(run, monkeypatch):
    """Leaving a multiple of four stones wins."""
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("pile.py").write_text(PILE)
    yield
    sys.modules.pop("pile", None)


def rows_of(name):
    return list(csv.DictReader(Path(name).read_text().splitlines()))


@pytest.mark.parametrize("name", ["ConnectFour", "connect-four", "CONNECT_FOUR"])
def test_a_move_is_told_from_its_action(run, name):
    found = run(f"search {name} --position 121212 --json -o moves.csv").json
    assert [found[key] for key in ("action", "move", "value", "proven", "player")] == [0, "1", 1, True, 0]
    assert (found["main_line"], found["main_line_moves"]) == ([0], ["1"])
    assert sorted((row["action"], row["move"]) for row in rows_of("moves.csv")) == list(
        zip("0123456", "1234567", strict=True)
    )
    assert "Best move: 1 (action 0 in Python)" in run(f"search {name} --position 121212").out


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_the_winning_move(run, pile, method):
    more = {"expectimax": "--depth 6", "sparse-sampling": "--depth 6 --width 1"}.get(method, "")
    found = run(f"search pile.py:Pile --option stones=7 --position 2,2 --method {method} {more} --json").json
    assert (found["action"], found["state"]) == (3, "3,0")


def test_a_state_of_a_users_simulator_is_a_literal(run, pile):
    found = run("search pile.py:Pile --state (6,1) --json").json
    assert (found["action"], found["player"]) == (2, 1)


def test_a_table_and_a_saved_model_agree_with_solve(run):
    fp.learn("log.csv").save("seen.parquet")
    for name, mdp in (("model.csv", fp.read_mdp("model.csv")), ("seen.parquet", fp.learn("log.csv").mdp)):
        found = run(f"search {name} --state failing --discount 0.95 --json").json
        assert found["action"] == fp.solve(mdp, discount=0.95).policy.action("failing")


def test_an_environment_is_searched_after_a_reset_or_from_a_state(run):
    lake = "search FrozenLake-v1 --option is_slippery=false --discount 0.9 --simulations 200 --json"
    assert run(lake).json["state"] == "0"
    assert run(lake, "--state", 14).json["action"] == 2


def test_open_spiel_moves_are_texts_or_numbers(run):
    pytest.importorskip("pyspiel")
    mate = run("search chess --simulations 40 --horizon 1 --json --position", "f3 e5, g4").json
    assert mate["move"] == "Qh4#"
    for moves in ("x(0,0) o(1,0),x(0,1) o(1,1)", "0 3 1 4"):
        found = run("search openspiel:tic_tac_toe --simulations 200 --json --position", moves).json
        assert (found["action"], found["move"]) == (2, "x(0,2)")
    assert "move 2 of the position, 'e4', cannot" in run("search chess --position e4,e4").refusal
    assert "add what it drew: Roll 1, Roll 2" in run("search pig --position roll").refusal


@pytest.mark.parametrize("name", ["chess", "openspiel:chess"])
def test_a_missing_extra_is_named(run, monkeypatch, name):
    monkeypatch.setitem(sys.modules, "pyspiel", None)
    assert 'pip install "open_spiel>=' in run(f"search {name}").refusal


def test_a_match_of_a_users_game_is_the_same_in_workers(run, pile):
    line = "match pile.py:Pile mcts random --simulations 300 --games 8 --json"
    found = run(line, "-o", "one.csv").json
    assert found["by_seat"][0] == {"wins": 4, "draws": 0, "losses": 0}
    assert run(line, "-o", "two.csv", "--workers", 2).json == found
    assert rows_of("one.csv") == rows_of("two.csv")
    assert sum(float(row["score"]) for row in rows_of("one.csv")) / 8 == found["score"]["estimate"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("search conect4", "Did you mean ConnectFour?"),
        ("search ConnectFour --position 408", "move 2 of the position"),
        ("search ConnectFour --state 4", "--position"),
        ("search ConnectFour --reward r", "--reward is for models"),
        ("search ConnectFour --depth 3", "mcts has no option --depth"),
        ("search ConnectFour --method expectimax --rave", "expectimax has no option --rave"),
        ("search ConnectFour --method best", "the methods are mcts"),
        ("search ConnectFour --seconds 0", "positive"),
        ("search model.csv --position 1", "--state"),
        ("search model.csv --state new -o model.csv", "would overwrite"),
        ("search pile.py", "pile.py:MyGame"),
        ("search pile.py:Heap", "its classes are: Pile"),
        ("search heap.py:Heap", "no such file"),
        ("search pile.py:Pile --position 3,4", "the legal moves are 1, 2, 3"),
        ("match gridworld random random", "two players"),
    ],
)
def test_refusals(run, pile, line, message):
    assert message in run(line).refusal


def test_the_other_commands_spellings_and_a_report(run, pile):
    found = run("search pile.py:Pile --start (6,1) --time-limit 30 --report pile.html --json").json
    page = Path("pile.html").read_text()
    assert (
        found["action"] == 2
        and "chooses 2 in state 6,1." in page
        and "Its value is 1. That is proven" in page
    )
