"""An OpenSpiel game, in C++ or in Python, as a problem."""

from dataclasses import dataclass
from typing import Any

import pyspiel

from foreplan.core.simulator import Interpreted, Kit
from foreplan.support.errors import InputError

_MOST_OUTCOMES = 100_000  # of one action
_MOST_KEPT = 20_000  # states of a Python game, in one search
# The board is the whole state in these, so two orders of moves may share what is found.
_POSITIONAL = frozenset({"connect_four", "mnk", "python_tic_tac_toe", "tic_tac_toe"})
_MISLABELLED = frozenset({"python_hangman"})  # it declares perfect information, yet its word is secret


def spiel_problem(game: Any) -> Interpreted:
    """For turn-taking games without secrets: one player, or two whose returns have a fixed sum."""
    if (fault := _fault(game)) is not None:
        raise InputError(f"{game.get_type().short_name} cannot be searched: {fault}")
    problem = SpielProblem(game)
    return _Remembering(problem) if problem.in_python and problem.deterministic else problem


def _fault(game: Any) -> str | None:
    kind, known = game.get_type(), pyspiel.GameType
    if kind.dynamics == known.Dynamics.MEAN_FIELD:
        return "it is a mean-field game, whose steps depend on a whole population"
    if kind.dynamics != known.Dynamics.SEQUENTIAL:
        return "its players make simultaneous moves, and a search would let one see the other's"
    if kind.information != known.Information.PERFECT_INFORMATION or kind.short_name in _MISLABELLED:
        return "it has hidden information, which a search on copies of the state would see"
    if kind.chance_mode == known.ChanceMode.SAMPLED_STOCHASTIC:
        return "it draws chance from a generator of its own, so copies of a state could see the real future"
    if game.num_players() > 2:
        return f"it has {game.num_players()} players, and a search takes one or two"
    if game.num_players() == 2 and kind.utility not in (known.Utility.ZERO_SUM, known.Utility.CONSTANT_SUM):
        return "it is general-sum, and a search needs one player's gain to be the other's loss"
    return None


class SpielProblem(Interpreted):
    """States are OpenSpiel's own, and never chance nodes: a step includes the chance that follows it."""

    lists_outcomes = True

    def __init__(self, game: Any) -> None:
        super().__init__()
        kind, known, first = game.get_type(), pyspiel.GameType, game.new_initial_state()
        self.game, self.players = game, game.num_players()
        self.deterministic = kind.chance_mode == known.ChanceMode.DETERMINISTIC
        self.longest, self.n_actions = max(game.max_game_length(), 1), game.num_distinct_actions()
        self._pays_on_the_way = kind.reward_model == known.RewardModel.REWARDS
        if not self._pays_on_the_way:
            self.best_return = max(0.0, game.max_utility(), -game.min_utility() * (self.players - 1))
        self._uneven = self.players == 2 and bool(game.utility_sum())
        self._seat, self._sign, self._changed = 0, 1.0, False
        self._positional = kind.short_name in _POSITIONAL
        self._listed: tuple[Any, list[Any]] = None, []
        own = {name for parent in type(first).__mro__[:-3] for name in vars(parent)}
        self.in_python = "_legal_actions" in own
        self._prints = not self.in_python or "__str__" in own
        # A Python game's legal_actions() would cross to C++ and back four times.
        self._legal = _legal_in_python if self.in_python else type(first).legal_actions

    def start(self, kit: Kit) -> Any:
        state = self.game.new_initial_state()
        _resolve_chance(state, kit.dice)
        return state

    def root(self, state: Any, kit: Kit) -> Any:
        state = self.game.new_initial_state() if state is None else state
        name = self.game.get_type().short_name
        if not isinstance(state, pyspiel.State):
            raise InputError(f"expected a state of {name}, as from game.new_initial_state(), not {state!r}")
        if _identity(state.get_game()) != _identity(self.game):
            raise InputError(
                f"the state is of the game {state.get_game()}, but this searcher is for {self.game}"
            )
        if state.is_chance_node():
            raise InputError(
                f"chance is to move in this state of {name}; apply one of state.chance_outcomes() with "
                "state.apply_action until a player is to move, and search that state"
            )
        # Where returns do not sum to 0, the mover's own are counted, so that the values are the mover's.
        seat = int(self._uneven and state.current_player() == 1)
        self._changed, self._seat, self._sign = seat != self._seat, seat, 1.0 - 2 * seat
        return state.clone()

    def has_changed(self) -> bool:
        return self._changed

    def action_text(self, state: Any, action: int) -> str:
        return str(state.action_to_string(state.current_player(), action))

    def fork(self, state: Any) -> Any:
        return state.clone()

    def side(self, state: Any) -> int:
        return -1 if state.current_player() == 1 else 1

    def state_key(self, state: Any) -> int:
        """The history decides repetitions and ko. The text tells apart positions set up without one."""
        if self._positional:
            return hash(str(state))
        return hash((state.history_str(), str(state) if self._prints else ""))

    def legal(self, state: Any) -> list[int]:
        return list(self._legal(state))

    def draw_action(self, state: Any, kit: Kit) -> int:
        legal = self._legal(state)
        return legal[int(self.uniform() * len(legal))] if legal else -1

    def advance(self, state: Any, action: int, dice: Any) -> tuple[Any, float, bool]:
        before = state.returns()[self._seat] if self._pays_on_the_way else 0.0
        state.apply_action(action)
        if not self.deterministic:
            _resolve_chance(state, dice)
        if (done := state.is_terminal()) or self._pays_on_the_way:
            return state, self._gain(state, before), done
        return state, 0.0, False

    def _gain(self, state: Any, before: float) -> float:
        """From the returns, since rewards() covers only the last of the moves that make a step."""
        return float(self._sign * (state.returns()[self._seat] - before))

    def count_outcomes(self, state: Any, action: int) -> int:
        return 1 if self.deterministic else len(self._outcomes(state, action))

    def outcome(self, state: Any, action: int, which: int, dice: Any) -> tuple[float, Any, float, bool]:
        if self.deterministic:
            return 1.0, *self.advance(state, action, dice)
        probability, after = self._outcomes(state, action)[which]
        before = state.returns()[self._seat] if self._pays_on_the_way else 0.0
        done = after.is_terminal()
        reward = self._gain(after, before) if done or self._pays_on_the_way else 0.0
        return probability, after.clone(), reward, done

    def _outcomes(self, state: Any, action: int) -> list[tuple[float, Any]]:
        """The last list is kept, as it is asked for once for each of its items."""
        if self._listed[0] != (pair := (self.state_key(state), action)):
            listed, waiting = [], [(1.0, state.child(action))]
            while waiting:
                probability, after = waiting.pop()
                if after.is_chance_node():
                    draws = after.chance_outcomes()
                    waiting += [
                        (probability * share, after.child(draw)) for draw, share in draws if share > 0
                    ]
                else:
                    listed.append((probability, after))
                if len(listed) + len(waiting) > _MOST_OUTCOMES:
                    raise InputError(
                        f"{self.action_text(state, action)} has over {_MOST_OUTCOMES:,} outcomes, "
                        "too many to list; use a search that samples them, such as MCTS"
                    )
            self._listed = pair, listed
        return self._listed[1]


@dataclass(slots=True)
class _Held:
    state: Any
    steps: dict[int, Any] | None = None  # None unless it is kept, and then `state` is never changed


class _Remembering(Interpreted):
    """A Python game's steps are slow, so one that is taken a second time is kept, and not taken again."""

    def __init__(self, inner: SpielProblem) -> None:
        super().__init__()
        self._inner, self._room = inner, 0
        for trait in ("players", "deterministic", "lists_outcomes", "longest", "n_actions", "best_return"):
            setattr(self, trait, getattr(inner, trait))

    def start(self, kit: Kit) -> _Held:
        return _Held(self._inner.start(kit))

    def root(self, state: Any, kit: Kit) -> _Held:
        self._room = _MOST_KEPT
        return _Held(self._inner.root(state, kit), {})

    def has_changed(self) -> bool:
        return self._inner.has_changed()

    def shown(self, state: _Held) -> Any:
        return state.state

    def action_text(self, state: _Held, action: int) -> str:
        return self._inner.action_text(state.state, action)

    def fork(self, state: _Held) -> _Held:
        return _Held(state.state.clone()) if state.steps is None else state

    def side(self, state: _Held) -> int:
        return self._inner.side(state.state)

    def state_key(self, state: _Held) -> int:
        return self._inner.state_key(state.state)

    def legal(self, state: _Held) -> list[int]:
        return _legal_in_python(state.state)  # type: ignore[no-any-return]

    def advance(self, state: _Held, action: int, dice: Any) -> tuple[_Held, float, bool]:
        if (steps := state.steps) is None:
            return state, *self._inner.advance(state.state, action, dice)[1:]
        if steps.get(action):
            return steps[action]  # type: ignore[no-any-return]
        after, reward, done = self._inner.advance(state.state.clone(), action, dice)
        if action in steps and self._room > 0:
            self._room -= 1
            kept = steps[action] = _Held(after, {}), reward, done
            return kept
        steps[action] = None
        return _Held(after), reward, done

    def count_outcomes(self, state: _Held, action: int) -> int:
        return 1

    def outcome(self, state: _Held, action: int, which: int, dice: Any) -> tuple[float, _Held, float, bool]:
        return 1.0, *self.advance(state, action, dice)


def _identity(game: Any) -> tuple[str, dict[str, Any]]:
    return game.get_type().short_name, game.get_parameters()


def _legal_in_python(state: Any) -> Any:
    return [] if state.is_terminal() else list(state._legal_actions(state.current_player()))


def _resolve_chance(state: Any, dice: Any) -> None:
    while state.is_chance_node():
        left = dice.random()
        for draw, probability in state.chance_outcomes():
            if probability > 0:
                drawn, left = draw, left - probability
                if left < 0:
                    break
        state.apply_action(drawn)
