import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from foreplan.core.mdp import MDP
from foreplan.support.errors import InputError, Notice

pytestmark = pytest.mark.filterwarnings("error")
RNG = np.random.default_rng(0)
SAT = RNG.random((4, 3, 4)) * (RNG.random((4, 3, 4)) < 0.6) + np.eye(4)[:, None]
SAT /= SAT.sum(axis=2, keepdims=True)
PAID = RNG.normal(size=SAT.shape)
FORMS = {
    "dense": np.array,
    "lists": np.ndarray.tolist,
    "csr list": lambda array: [sparse.csr_matrix(block) for block in array],
    "csc list": lambda array: [sparse.csc_array(block) for block in array],
    "coo": sparse.coo_array,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("layout", ["sat", "ast"])
def test_every_form_and_layout_gives_the_same_model(form, layout):
    def written(array):
        return FORMS[form](array if layout == "sat" else array.swapaxes(0, 1))

    by_pair = (SAT * PAID).sum(axis=2)
    cases = [(written(PAID), by_pair), (by_pair, by_pair), (np.arange(4), np.repeat(np.arange(4), 3))]
    for rewards, expected in cases:
        mdp = MDP.from_arrays(written(SAT), rewards, layout=layout)
        assert mdp.transitions.toarray() == pytest.approx(SAT.reshape(12, 4))
        assert mdp.rewards == pytest.approx(expected.ravel())


@pytest.mark.parametrize("minimise", [False, True])
def test_zero_rows_and_infinite_rewards_rule_actions_out(minimise):
    transitions, rewards = SAT.copy(), np.zeros((4, 3))
    transitions[0, 1] = transitions[3] = 0
    rewards[1, 0] = np.inf if minimise else -np.inf
    transitions[1, 0] = 0.5  # QuantEcon lets such a row hold anything
    mdp = MDP.from_arrays(transitions, rewards, layout="sat", minimise=minimise, action_labels="xyz")
    assert ["".join(mdp.actions_in(state)) for state in range(4)] == ["xz", "yz", "xyz", ""]


def test_a_reward_that_would_never_be_paid_does_not_pass_in_silence():
    transitions = SAT.copy()
    transitions[3, 0] = 0
    with pytest.warns(Notice, match='state "3", action "0" is unused'):
        MDP.from_arrays(transitions, [0, 0, 0, 1], layout="sat")
    transitions[3] = 0
    with pytest.raises(InputError, match='state "3": a reward but no transitions'):
        MDP.from_arrays(transitions, [0, 0, 0, 1], layout="sat")
    assert MDP.from_arrays(transitions, [0, 0, 0, 1], layout="sat", terminal=[3]).terminal[3]


@pytest.mark.parametrize(
    ("transitions", "rewards", "options", "message"),
    [
        (SAT, PAID, {"layout": "ast"}, r"shape \(4, 3, 4\), but layout"),
        (SAT, PAID, {"layout": "sta"}, "layout must be"),
        (SAT[0], PAID, {}, r"shape \(3, 4\)"),
        (SAT, np.zeros((3, 4)), {}, r"rewards has shape \(3, 4\)"),
        (SAT.swapaxes(0, 2), PAID, {}, "order of the axes"),
        (SAT, [0, np.nan, 0, 0], {}, 'state "1", action "0" is nan'),
        (SAT, [0, np.inf, 0, 0], {}, "is inf"),
        (SAT, [0, -np.inf, 0, 0], {}, "rules out every action"),
        (SAT, PAID, {"state_labels": "abc"}, "3 state labels for 4"),
        (SAT, PAID, {"state_labels": "abca"}, '"a" is given twice'),
        (SAT, PAID, {"terminal": [0, 0, 0, 1]}, "mask"),
        ([[[1]], [[1, 0]]], PAID, {}, "regular array"),
        (SAT + 1j, PAID, {}, "must be numbers"),
        ([sparse.eye(2), sparse.eye(3)], PAID, {}, "one shape"),
    ],
)
def test_bad_arrays_are_refused(transitions, rewards, options, message):
    with pytest.raises(InputError, match=message):
        MDP.from_arrays(transitions, rewards, **{"layout": "sat", **options})


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix, sparse.coo_array])
def test_pairs_may_come_in_any_order(form):
    order = np.random.default_rng(1).permutation(12)
    rows, paid = SAT.reshape(12, 4), PAID.reshape(12, 4)
    mdp = MDP.from_pairs(order // 3, order % 3, form(rows[order]), form(paid[order]))
    assert mdp.transitions.toarray() == pytest.approx(rows)
    assert mdp.rewards == pytest.approx((rows * paid).sum(axis=1))


def test_pairs_keep_their_labels():
    rows = np.eye(3)[[1, 2, 0]]
    named = MDP.from_pairs(["b", "a", "a"], ["up", "up", "down"], rows, [1, 2, 3], state_labels="abc")
    assert [named.actions_in(state) for state in "abc"] == [["up", "down"], ["up"], []]
    assert MDP.from_pairs([0, 0, 1], [5, -1, 10**12], rows, [1, 2, 3]).actions == [-1, 5, 10**12]


@pytest.mark.parametrize(
    ("states", "actions", "rewards", "message"),
    [
        ([1, 1], [0, 0], [0, 0], 'rows 0 and 1 are both state "1", action "0"'),
        ([0, 2], [0, 0], [0, 0], "entry 1 is 2"),
        ([0], [0], [0, 0], "2 rows, but"),
        ([0, 1], [0, 0], [0], "rewards has shape"),
    ],
)
def test_bad_pairs_are_refused(states, actions, rewards, message):
    with pytest.raises(InputError, match=message):
        MDP.from_pairs(states, actions, np.eye(2), rewards)


def test_the_callers_arrays_are_neither_changed_nor_shared():
    matrix = sparse.csr_array(([0.0, 1.0, 1.0], [0, 1, 0], [0, 2, 3]))
    rewards, actions = np.array([1.0, 2.0]), np.zeros(2, np.uint32)
    mdp = MDP.from_pairs([0, 1], actions, matrix, rewards, minimise=True)
    assert (matrix.data.tolist(), rewards.tolist()) == ([0, 1, 1], [1, 2])
    for ours in (mdp.probabilities, mdp.successors, mdp.first_outcome, mdp.rewards, mdp.pair_actions):
        for theirs in (matrix.data, matrix.indices, matrix.indptr, rewards, actions):
            assert not np.shares_memory(ours, theirs)


def test_sparse_input_stays_sparse():
    def build(size):
        steps = [sparse.eye_array(size, format="csr")] * 2
        return MDP.from_arrays(steps, steps, layout="ast")

    build(3)
    tracemalloc.start()
    mdp = build(100_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert mdp.n_pairs == 200_000 and peak < 250 * mdp.n_pairs


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64, ">i4"])
def test_a_negative_position_is_refused(dtype):
    with pytest.raises(InputError, match="entry 1 is -1"):
        MDP.from_pairs(np.array([0, -1], dtype), [0, 0], np.eye(2, 300), [0, 0])


def test_stored_zeros_are_dropped_and_the_callers_arrays_are_not_shared():
    wait = sparse.csr_matrix(([0.0, 1.0, 0.0], [0, 1, 0], [0, 2, 3]), shape=(2, 2))
    back = sparse.csr_matrix([[0.25, 0.75], [1.0, 0.0]])
    mdp = MDP.from_arrays([wait, back], [[1, 2], [0, 3]], layout="ast")
    assert mdp.probabilities.tolist() == [1, 0.25, 0.75, 1] and mdp.successors.tolist() == [1, 0, 1, 0]
    assert mdp.actions_in(1) == [1]
    pairs = MDP.from_pairs([0, 1], [0, 0], back, [0, 0])
    back.data[:], back.indices[:] = 7, 1
    assert pairs.transitions.toarray().tolist() == [[0.25, 0.75], [1, 0]]
