import os
import shutil
import sys
from functools import partial
from pathlib import Path

import pytest
from sgfmill import sgf, sgf_moves

import foreplan as fp

GO = fp.worlds.Go(5, komi=0.5)
GNUGO = shutil.which("gnugo", path=f"{os.environ['PATH']}{os.pathsep}/usr/games")
# It resigns, unless the file beside it names a fault.
MOCK = """
import os, pathlib, sys, time
here = pathlib.Path(__file__).parent
fault = (here / "fault").read_text()
with open(here / "started", "a") as log:
    print(os.getpid(), *sys.argv[1:], file=log)
for line in sys.stdin:
    command, reply = line.split()[0], "="
    if command == "quit":
        break
    if command == "play" and fault == "refuse":
        reply = "? illegal move"
    if command == "genmove":
        if fault == "crash":
            sys.exit("out of stones")
        if fault == "hang":
            time.sleep(600)
        while fault == "flood":
            print("= more")
        reply = {"nonsense": "hello", "illegal": "= A1", "far": "= T19"}.get(fault, "= resign")
    print(reply + "\\r\\n\\r", flush=True)
"""


class Scripted(fp.Player):
    """Its moves in order, and then passes."""

    def __init__(self, moves, name="scripted"):
        self.moves, self.name = moves, name

    def new_game(self, game, seat, seed):
        self._left = iter(self.moves.split())

    def choose(self, state, actions):
        return {GO.action_text(action): action for action in actions}[next(self._left, "pass")]

    def __repr__(self):
        return self.name


@pytest.fixture
def mock(tmp_path):
    (tmp_path / "mock.py").write_text(MOCK)

    def mock(fault, *words, timeout=30):
        (tmp_path / "fault").write_text(fault)
        return fp.GTPPlayer([sys.executable, "-IS", tmp_path / "mock.py", *words], timeout=timeout)

    return mock


def started(folder):
    return [line.split() for line in (folder / "started").read_text().splitlines()]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("crash", "exit status 1; it said 'out of stones'"),
        ("hang", "within 0.5 s"),
        ("flood", "not GTP"),
        ("nonsense", "'hello', which is not GTP"),
        ("illegal", "'A1', which is not a legal move"),
        ("far", "not a legal move"),
        ("refuse", 'refused "play B A1"'),
    ],
)
def test_a_broken_opponent_is_reported_stopped_and_retried(mock, tmp_path, fault, reason):
    def play(opponent):
        return fp.match(GO, Scripted("A1"), opponent, games=1, records=tmp_path / "games")

    with pytest.warns(fp.Notice, match="1 of the games failed"):
        result = play(mock(fault, timeout=0.5 if fault == "hang" else 30))
    assert result.tally == (0, 0, 0) and reason in result.failures[0].reason
    with pytest.raises(ProcessLookupError):
        os.kill(int(started(tmp_path)[0][0]), 0)
    result = play(mock("none"))
    assert result.tally == (1, 0, 0) and result.games[0].resigned and not result.failures


def test_a_match_is_extended_and_another_is_refused(mock, tmp_path):
    def play(games, **options):
        return fp.match(GO, "random", mock("none", "{seed}", "$HOME;"), games=games, **options)

    play(2, records=tmp_path / "games")
    assert play(3, records=tmp_path / "games") == play(3)
    seeds = [int(seed) for _, seed, _ in started(tmp_path)]
    assert seeds[:3] == seeds[3:] and len(set(seeds)) == 3 and all(0 < seed < 2**31 for seed in seeds)
    assert started(tmp_path)[0][2] == "$HOME;"
    records = [sgf.Sgf_game.from_bytes(path.read_bytes()) for path in sorted(tmp_path.glob("games/*.sgf"))]
    assert [record.get_root().get("RE") for record in records] == ["B+R", "W+R", "B+R"]
    assert [record.get_player_name("b") == "random" for record in records] == [True, False, True]
    with pytest.raises(fp.InputError, match="its seed is 0, not 1"):
        play(3, records=tmp_path / "games", seed=1)


def test_any_game_resumes(tmp_path):
    play = partial(fp.match, fp.worlds.TicTacToe(), "random", "random")
    play(games=4, records=tmp_path)
    assert len(list(tmp_path.glob("game-*"))) == 4
    assert play(games=6, records=tmp_path) == play(games=6)


@pytest.mark.filterwarnings("ignore::foreplan.Notice")
@pytest.mark.parametrize("max_moves", [None, 18])
def test_dead_stones_are_taken_off(tmp_path, max_moves):
    # Black has columns A to C but for White's dead A3, and White has D and E: 15 - 10 - 0.5.
    name = "x];B[aa\\ é"
    black, white = Scripted("C1 C2 C3 C4 C5 B2 B4 A2 A4", name), Scripted("D1 D2 D3 D4 D5 E2 E4 A3")
    result = fp.match(GO, black, white, games=1, records=tmp_path, max_moves=max_moves)
    (game,) = result.games
    assert (game.score, game.lead, game.cut) == (1, 4.5, bool(max_moves))
    record = sgf.Sgf_game.from_bytes((tmp_path / "game-0001.sgf").read_bytes())
    assert (record.get_root().get("RE"), record.get_komi(), record.get_player_name("b")) == (
        "B+4.5",
        0.5,
        name,
    )
    assert sgf_moves.get_setup_and_moves(record)[1][:3] == [("b", (0, 2)), ("w", (0, 3)), ("b", (1, 2))]


@pytest.mark.parametrize(
    ("player", "message"),
    [
        ("gtp:", "give the command"),
        ("gtp:no-such-program", "no such program"),
        ('gtp:"open', "cannot be split"),
        ("defualt", "the players of Go are default"),
        ("default:ravel=1", "no option ravel"),
    ],
)
def test_bad_players_are_refused(player, message):
    with pytest.raises(fp.InputError, match=message):
        fp.match(GO, player, "random")


@pytest.mark.skipif(GNUGO is None, reason="GNU Go is not installed (Debian's package gnugo)")
def test_gnu_go_beats_random_play_by_its_own_count(tmp_path):
    from foreplan.adapters.gtp_program import Program

    command = [GNUGO, "--mode", "gtp", "--chinese-rules", "--capture-all-dead", "--positional-superko"]
    opponent = fp.GTPPlayer([*command, "--level", "0"])
    (game,) = fp.match(fp.worlds.Go(7), opponent, "random", games=1, records=tmp_path).games
    judge = Program(command, 30)
    judge.ask(f"loadsgf {Path(tmp_path, 'game-0001.sgf')}")
    score = judge.ask("final_score")
    judge.close()
    assert game.score == 1 and score == f"B+{game.lead:g}"


def test_a_program_goes_by_its_name_and_by_more_only_against_itself(mock):
    python = Path(sys.executable).name
    assert fp.match(GO, mock(""), "random", games=1).first == python
    both = fp.match(GO, mock("", "weak"), mock("", "strong"), games=1)
    assert (both.first, both.second) == (f"{python} -IS mock.py weak", f"{python} -IS mock.py strong")
