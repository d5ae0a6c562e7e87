"""Connect Four as an OpenSpiel game in plain Python, as a user would write it."""

import pyspiel

KIND = pyspiel.GameType(
    short_name="python_four",
    long_name="Connect Four in Python",
    dynamics=pyspiel.GameType.Dynamics.SEQUENTIAL,
    chance_mode=pyspiel.GameType.ChanceMode.DETERMINISTIC,
    information=pyspiel.GameType.Information.PERFECT_INFORMATION,
    utility=pyspiel.GameType.Utility.ZERO_SUM,
    reward_model=pyspiel.GameType.RewardModel.TERMINAL,
    max_num_players=2,
    min_num_players=2,
    provides_information_state_string=False,
    provides_information_state_tensor=False,
    provides_observation_string=False,
    provides_observation_tensor=False,
)
SIZES = pyspiel.GameInfo(7, 0, 2, -1.0, 1.0, 0.0, 42)


class PythonFour(pyspiel.Game):
    def __init__(self, parameters=None):
        super().__init__(KIND, SIZES, parameters or {})

    def new_initial_state(self):
        return Board(self)


class Board(pyspiel.State):
    def __init__(self, game):
        super().__init__(game)
        self.cells, self.heights, self.moves, self.score = [0] * 42, [0] * 7, 0, 0.0

    def current_player(self):
        return pyspiel.PlayerId.TERMINAL if self.is_terminal() else self.moves % 2

    def is_terminal(self):
        return self.score != 0 or self.moves == 42

    def returns(self):
        return [self.score, -self.score]

    def _legal_actions(self, player):
        return [column for column in range(7) if self.heights[column] < 6]

    def _apply_action(self, column):
        row, mark = self.heights[column], 1 - 2 * (self.moves % 2)
        self.cells[7 * row + column] = mark
        self.heights[column] += 1
        self.moves += 1
        for up, right in (0, 1), (1, 0), (1, 1), (1, -1):
            length = 1
            for way in 1, -1:
                y, x = row + way * up, column + way * right
                while 0 <= y < 6 and 0 <= x < 7 and self.cells[7 * y + x] == mark:
                    length, y, x = length + 1, y + way * up, x + way * right
            if length >= 4:
                self.score = float(mark)

    def __str__(self):
        return str(self.cells)


pyspiel.register_game(KIND, PythonFour)
