import pytest
from foreplan.solvers.solve import solve

from foreplan.advice.plan import plan
from foreplan.models.counts import learn
from foreplan.support.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::foreplan.support.errors.Notice")

STEPS = {
    "state": ["a", "a", "a", "b"],
    "action": ["now", "now", "wait", "now"],
    "next_state": ["end", "end", "b", "end"],
}


@pytest.mark.parametrize(
    ("payoff", "discount", "action", "count"),
    [("reward", 0.9, "wait", 1), ("reward", 0.1, "now", 2), ("cost", 0.9, "now", 2)],
)
def test_advice_weighs_now_against_later(payoff, discount, action, count):
    advice = plan(learn({**STEPS, payoff: [1, 3, 0, 10]}), discount=discount)
    assert advice.to_frame().to_numpy().tolist() == [["a", action, 1, count], ["b", "now", 1, 1]]


def test_only_a_learned_model_is_taken():
    with pytest.raises(InputError, match="learn"):
        plan("log.csv", discount=0.9)


def test_tic_tac_toe_matches_the_reference_and_takes_free_cells(shared):
    model = learn(shared / "data/tictactoe/tictactoe.csv.gz")
    assert solve(model.mdp, discount=1).value(".........") == pytest.approx(0.973392, abs=1e-6)
    advice = plan(model, discount=1).columns()
    cells = [board[int(move[1]) - 1] for board, move in zip(advice["state"], advice["action"], strict=True)]
    assert cells == ["."] * 1893
