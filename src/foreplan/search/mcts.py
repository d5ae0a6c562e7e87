"""Monte-Carlo tree search."""

import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import Any

import numpy as np

from foreplan.core.simulator import Engine, Kit, forked
from foreplan.search.backup import back_up
from foreplan.search.descent import EXPAND, LOCATE, PLAY_OUT, expand, follow, locate, select
from foreplan.search.playouts import play_out
from foreplan.search.result import best_first
from foreplan.search.roots import (
    copy_below,
    favourite,
    known_node,
    plant_root,
    pruned,
    root_edges,
    trace_line,
)
from foreplan.search.searcher import Budget, Findings, Searcher
from foreplan.search.top import FIRST_MOVES, MOST_ROWS, copy_top
from foreplan.search.tree import Rules, Tree, cleared, is_settled, new_tree, with_slots
from foreplan.support.arrays import Ints
from foreplan.support.chains import NONE, rehash
from foreplan.support.compiled import entry_to, inlined
from foreplan.support.errors import InputError
from foreplan.support.options import check_number, check_share, check_whole
from foreplan.support.pinning import pinned, with_pinned

# By the number of players. Alone, it pays to explore widely, and to value a state by its best action early.
_EXPLORATION = {1: 1.2, 2: 0.4}
_TRUSTED = {1: 10.0, 2: 100.0}
_EXPLORATION_WITH_RAVE = 0.15
_EPSILON = 0.1
_RAVE = 1000.0
_WELL_TRIED, _WELL_TRIED_WITH_RAVE = 0.3, 0.8  # with RAVE, visits know more than an action's own value does
_KEPT_SHARE = 0.2  # of a full tree; the copy counts against the cap
_EDGES_KEPT_A_SECOND = 2e6  # of the budget, so that pruning takes a small part of it
_LONGEST_LINE = 20


@inlined
def _simulate(engine: Engine, root: Any, kit: Kit, tree: Tree, count: int) -> int:
    """Select down the tree, expand, play out and back up, `count` times or until the root is proven."""
    rules, top = tree.rules, tree.head[0]["root"]
    for simulation in range(count):
        if rules.proves and is_settled(tree):
            return simulation
        state, node, depth = forked(root, engine, kit.scratch), top, -1
        while node >= 0:
            depth += 1
            forced = engine.draw_action(state, kit) if rules.fixed and depth else NONE
            state, reward, done = engine.advance(state, select(tree, node, depth, forced), kit.dice)
            node = follow(tree, depth, reward, done)
            if node == LOCATE:
                node = locate(tree, depth, engine.state_key(state))
            if node == EXPAND:
                n = (
                    engine.fill_actions(state, kit.actions)
                    if rules.fixed
                    else engine.fill_sensible(state, kit.actions)
                )
                if n and rules.has_prior:
                    engine.fill_prior(state, kit.actions, n, kit.weights)
                node = expand(tree, depth, engine.side(state) if n else 1, kit.actions, kit.weights, n)
        tail, played = 0.0, 0
        if node == PLAY_OUT:
            left = rules.horizon - depth - 1 if rules.horizon else rules.playout_steps + 1
            steps, evaluates = min(left, rules.playout_steps), rules.evaluates and left > rules.playout_steps
            tail, played, cut = play_out(engine, state, kit, steps, rules.discount, evaluates, tree.played, 0)
            if cut:
                tree.head[0]["cuts"] += 1
        back_up(tree, depth, tail, played)
    return count


_compiled = entry_to(_simulate)


class MCTS(Searcher):
    """Monte-Carlo tree search, for one player or two. Its values converge to Q*, with no bound on the error.

    - `tree_policy` is "uct", "epsilon-greedy", or a fixed policy, whose Q the tree then estimates.
    - `exploration` is UCT's constant, as a share of the range of a state's values, or else epsilon.
    - `default_policy(state, rng)` plays beyond the tree, `prior(state)` gives {action: weight}, and
      `evaluator(state)` values a leaf for the first player, after `playout_steps` steps, by default none.
      Each may also be a table by state. Written in Python, they make a compiled simulator run in Python.
    - `rave` is true, or the number of visits at which an action's own value counts as much as its RAVE value.
    - Where outcomes do not repeat, an action with n visits draws about 2 n ** `widening` of them.
    - `max_memory`, in megabytes, caps the tree. A full tree stops growing, and its values go on improving.
    - `threads` each search a tree of their own, and the roots are added up.
    """

    def __init__(
        self,
        simulator: Any,
        *,
        discount: float | None = None,
        horizon: int | None = None,
        tree_policy: Any = "uct",
        exploration: float | None = None,
        default_policy: Any = None,
        prior: Any = None,
        evaluator: Any = None,
        playout_steps: int | None = None,
        rave: bool | float = False,
        widening: float = 0.5,
        transpositions: bool = True,
        keep_tree: bool = True,
        max_memory: float = 1024,
        threads: int = 1,
        seed: int = 0,
    ) -> None:
        name = _tree_policy_name(tree_policy)
        if name == "fixed" and (
            default_policy is not None or prior is not None or rave or exploration is not None
        ):
            raise InputError("a fixed tree policy takes no default_policy, prior, rave or exploration")
        policy = tree_policy if name == "fixed" else default_policy
        super().__init__(
            simulator,
            discount=discount,
            horizon=horizon,
            seed=seed,
            policy=policy,
            prior=prior,
            evaluator=evaluator,
        )
        problem, reach, self.keep_tree = self.problem, self._reach(), bool(keep_tree)
        check_whole("threads", threads)
        if threads > 1 and not problem.compiled:
            raise InputError("threads need a compiled simulator, and no policy, prior or evaluator in Python")
        if playout_steps is not None:
            check_whole("playout_steps", playout_steps, 0)
        self._cuts_matter = playout_steps is None
        rave = _RAVE * rave if isinstance(rave, bool) else check_number("rave", rave)
        if name == "epsilon-greedy":
            exploration, epsilon = (
                0.0,
                check_share("exploration", _EPSILON if exploration is None else exploration),
            )
        else:
            usual = (
                _EXPLORATION_WITH_RAVE
                if rave and problem.best_return < math.inf
                else _EXPLORATION[problem.players]
            )
            exploration, epsilon = (
                check_number("exploration", usual if exploration is None else exploration),
                0.0,
            )
        has_prior = problem.has_prior and name != "fixed"
        self._rules = Rules(
            discount=self.discount,
            exploration=exploration,
            epsilon=epsilon,
            widening=check_share("widening", widening, above_zero=True),
            rave=rave,
            trusted=_TRUSTED[problem.players],
            well_tried=_WELL_TRIED_WITH_RAVE if rave else _WELL_TRIED,
            best_return=problem.best_return,
            horizon=int(horizon or 0),
            reach=reach,
            playout_steps=int(
                min(reach * (not problem.has_value) if playout_steps is None else playout_steps, reach)
            ),
            patience=1 if problem.has_value else problem.patience,
            chance=False,
            fixed=name == "fixed",
            proves=False,
            insists=name == "fixed"
            or (exploration > 0 and problem.best_return == math.inf and not has_prior),
            transposes=bool(transpositions),
            has_prior=has_prior,
            evaluates=problem.has_value,
            shuffles=not problem.ordered,
        )
        self._megabytes = check_number("max_memory", max_memory, least=1) / (1 + _KEPT_SHARE) / threads
        self._kits = [self.kit, *(problem.kit(self.seed, stream) for stream in range(1, threads))]
        self._trees = self._new_trees()
        self._run = self._ready(self._trees[0])

    def _rules_now(self) -> Rules:
        """A learned model may gain chance as it is updated."""
        sure = self.problem.deterministic
        return self._rules._replace(
            chance=not sure, proves=sure and self.problem.provable and not self._rules.fixed
        )

    def _new_trees(self) -> list[Tree]:
        return [new_tree(self._rules_now(), self._megabytes, kit.rng, kit.words) for kit in self._kits]

    def _ready(self, tree: Tree) -> Any:
        """Load or compile all that a search calls, so that none of it happens on the clock."""
        actions, weights = self.kit.actions, self.kit.weights
        for call in (
            (known_node, tree, 0),
            (plant_root, tree, 0, 0, 0, actions, weights),
            (rehash, tree.nodes, tree.slots, 0, 0),
            (copy_below, tree, 0, tree),
            (favourite, tree.edges, tree.rules),
            (trace_line, tree, 0, actions),
        ):
            pinned(*call)
        self._queue = np.zeros(FIRST_MOVES + MOST_ROWS, np.int64)
        self._copy_top = pinned(
            copy_top, tree.nodes, tree.edges, 0, actions, 1.0, self._queue, np.zeros((1, 6))
        )
        if self.problem.compiled:
            return self._compile(_compiled, tree, 0)
        calls = {
            is_settled: (tree,),
            select: (tree, 0, 0, 0),
            follow: (tree, 0, 0.0, False),
            locate: (tree, 0, 0),
            expand: (tree, 0, 0, actions, weights, 0),
            back_up: (tree, 0, 0.0, 0),
        }
        return with_pinned(_simulate, calls)

    def _search(self, root: Any, legal: Ints, budget: Budget) -> Findings:
        engine, trees = self.problem.engine, self._trees
        if self.problem.has_changed():
            trees = [cleared(tree)._replace(rules=self._rules_now()) for tree in trees]
        self._trees = []  # a search that fails leaves half a simulation in its trees
        trees = [self._rooted(tree, root, legal, budget) for tree in trees or self._new_trees()]

        def run_one(thread: int, count: int) -> int:
            tree = trees[thread]
            if budget.is_early:
                tree = trees[thread] = with_slots(tree, int(tree.head["nodes"][0]) + count // 2)
            return self._run(engine, root, self._kits[thread], tree, count)  # type: ignore[no-any-return]

        def run(count: int) -> int:
            first = budget.done % len(trees)  # so that a thread's share does not depend on the batches
            shares = [
                (count + (first - thread - 1) % len(trees)) // len(trees) for thread in range(len(trees))
            ]
            others = [pool.submit(run_one, thread, shares[thread]) for thread in range(1, len(trees))]  # type: ignore[union-attr]
            return run_one(0, shares[0]) + sum(other.result() for other in others)

        with ThreadPoolExecutor(len(trees) - 1) if len(trees) > 1 else nullcontext() as pool:
            budget.spend(run)
        self._trees = trees
        if self._cuts_matter:
            self._tell_of_cuts(sum(int(tree.head["cuts"][0]) for tree in trees), budget.done)
        return self._findings()

    def _rooted(self, tree: Tree, root: Any, legal: Ints, budget: Budget) -> Tree:
        engine, priors = self.problem.engine, self.kit.weights
        key, head = engine.state_key(root), tree.head[0]
        known = known_node(tree, key) if self.keep_tree else NONE
        if known == NONE:
            tree = cleared(tree)
        elif head["nodes"] > len(tree.nodes) / 2 or head["edges"] + len(legal) > len(tree.edges) / 2:
            tree, known = pruned(tree, known, _KEPT_SHARE, _EDGES_KEPT_A_SECOND * max(budget.seconds_left, 0))
        if self._rules.has_prior:
            engine.fill_prior(root, legal, len(legal), priors)
        if not plant_root(tree, key, known, engine.side(root), legal.copy(), priors):
            raise InputError(f"max_memory is too small for a state with {len(legal):,} actions")
        return tree

    def _findings(self) -> Findings:
        edges, line = root_edges(self._trees), np.zeros(_LONGEST_LINE, np.int64)
        chosen, visits = favourite(edges, self._rules), edges["visits"].astype(np.int64)
        values = np.where(visits > 0, edges["value"], np.nan)
        # A prior or RAVE leaves many actions with a playout or two, whose value would flatter them.
        guided = self._rules.has_prior or self._rules.rave > 0
        trusted = (edges["plies"] > 0) | (visits >= guided * _WELL_TRIED * visits[chosen])
        order = best_first(np.where(trusted, values, np.nan), visits)
        order = np.concatenate([[chosen], order[order != chosen]])
        tree = max(self._trees, key=is_settled) if len(self._trees) > 1 else self._trees[0]
        length = trace_line(tree, int(edges["action"][chosen]), line)
        actions = edges["action"][order].astype(np.int64)
        top, root, sign = np.empty((MOST_ROWS, 6)), int(tree.head["root"][0]), float(self.problem.sign)
        rows = self._copy_top(tree.nodes, tree.edges, root, actions[:FIRST_MOVES], sign, self._queue, top)
        return Findings(
            actions,
            visits[order],
            values[order],
            edges["plies"][order] > 0,
            line[:length].tolist(),
            top=top[:rows],
        )


def _tree_policy_name(tree_policy: Any) -> str:
    if not isinstance(tree_policy, str) or tree_policy == "uniform":
        return "fixed"
    if (name := tree_policy.lower().replace("_", "-")) not in ("uct", "epsilon-greedy"):
        raise InputError(
            f'the tree policy is "uct", "epsilon-greedy", "uniform" or a policy, not {tree_policy!r}'
        )
    return name
