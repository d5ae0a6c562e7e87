import io
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foreplan.adapters.gtp_lines import GAME_COMMANDS, serve
from foreplan.experiments.clock import Clock
from foreplan.experiments.go_players import GoPlayer
from foreplan.experiments.gtp_engine import Engine

pytestmark = pytest.mark.filterwarnings("ignore::foreplan.Notice")


class Lowest(GoPlayer):
    """Needs no searcher."""

    def new_game(self, game, seat, seed):
        pass

    def choose(self, state, actions):
        return actions[0]


def talk(text, engine=None):
    """The replies to commands, which may be separated by a semicolon."""
    sink, lines = io.BytesIO(), text if isinstance(text, bytes) else text.replace(";", "\n").encode()
    serve((engine or Engine(Lowest())).commands, io.BytesIO(lines), sink)
    *replies, rest = sink.getvalue().decode().split("\n\n")
    assert rest == ""
    return [reply.rstrip() for reply in replies]


def stones(picture):
    return "".join(re.findall("[.XO]", picture.rpartition("\n")[0]))


def test_the_frame_of_the_protocol():
    lines = b"\n # note\n7\tproto\x00col_version # why\r\nknown_command undo\nknown_command x\n8 x\n9\n"
    lines += (
        b"3 play " + b"x" * 10**5 + b"\nprotocol_version #" + b"x" * 10**5 + b"\nquit now\n4 quit\nundo\n"
    )
    assert talk(lines) == [
        *("=7 2", "= true", "= false", "?8 unknown command", "?9 unknown command"),
        *("?3 line too long", "= 2", "? syntax error", "=4"),
    ]


@pytest.mark.parametrize(
    ("commands", "last"),
    [
        ("boardsize 4", "? unacceptable size"),
        ("boardsize 20", "? unacceptable size"),
        ("boardsize " + "9" * 5000, "? unacceptable size"),
        ("boardsize five", "? syntax error"),
        ("komi nan", "? syntax error"),
        ("play b I1", "? syntax error"),
        ("play b F1", "? illegal move"),
        ("play b a1;play WHITE A1", "? illegal move"),
        ("play b A2;play b B1;play w A1", "? illegal move"),
        ("play b A2;play b B1;play w C1;play w B2;play w A1;play b B1", "? illegal move"),
        ("play b A1;undo;undo", "? cannot undo"),
        ("play b A1;clear_board;undo", "? cannot undo"),
        ("play b pass;play w pass;genmove b", "= A1"),
        ("genmove w;reg_genmove w;genmove w", "= B1"),
        ("play b A2;play w A1;play b B1;undo;play b A1", "? illegal move"),
        ("play b C3;komi 2;final_score", "= B+23"),
        ("komi 0;final_score", "= 0"),
        ("komi 1234567.5;boardsize 6;play b C3;final_score", "= W+1234531.5"),
        ("komi -2000;final_score", "= B+2000"),
        ("boardsize 19;fixed_handicap 7", "= D4 Q16 D16 Q4 D10 Q10 K10"),
        ("boardsize 9;fixed_handicap 8", "= C3 G7 C7 G3 C5 G5 E3 E7"),
        ("boardsize 7;fixed_handicap 5", "? invalid number of stones"),
        ("place_free_handicap 2;undo", "? cannot undo"),
        ("play b A1;set_free_handicap B2 C3", "? board not empty"),
        ("set_free_handicap B2 b2 C3", "? bad vertex list"),
        ("kgs-time_settings byoyomi 1 2", "? syntax error"),
    ],
)
def test_replies(commands, last):
    *before, reply = talk(f"boardsize 5;{commands}")
    assert reply == last and all(one[0] == "=" for one in before)


@pytest.mark.parametrize(
    "commands",
    [
        "komi 0.5;boardsize 9;clear_board;set_free_handicap C3 G7;play W E5;undo",  # as Sabaki does
        "boardsize 9;clear_board;set_free_handicap C3 G7;komi 0.5;time_settings 0 1 0",  # as GoGui does
    ],
)
def test_a_game_is_set_up_in_either_order(commands):
    *before, score = talk(f"protocol_version;list_commands;{commands};final_score")
    assert all(one[0] == "=" for one in before) and score == "= B+80.5"


def test_a_regression_move_does_not_depend_on_earlier_searches():
    class Restless(Lowest):
        def new_game(self, game, seat, seed):
            self.draws = random.Random(seed)

        def choose(self, state, actions):
            return self.draws.choice(actions)

    assert len(set(talk("boardsize 5" + ";reg_genmove b" * 5, Engine(Restless()))[1:])) == 1


def test_loadsgf_and_the_count(tmp_path):
    (good := tmp_path / "good.sgf").write_text(
        "(;SZ[5]KM[0.5]AB[ca:ce][ab:bb][ad:bd]AW[da:de];W[eb];W[ed];B[];W[ac])"
    )
    *_, score, dead, alive = talk(
        f"loadsgf {good};final_score;final_status_list dead;final_status_list alive"
    )
    assert (score, dead) == ("= B+4.5", "= A3")
    assert [len(chain.split()) for chain in alive[2:].splitlines()] == [9, 7]
    _, early, _, setup, refusal = talk(f"loadsgf {good} 2;showboard;undo;showboard;undo")
    assert stones(early) == "..XO.XXXOO..XO.XXXO...XO."
    assert (stones(setup), refusal) == ("..XO.XXXO...XO.XXXO...XO.", "? cannot undo")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "(;SZ[21])",
        "(;SZ[5];B[aa];W[aa])",
        "(;SZ[5];B[zz])",
        "(;SZ[5]KM[x])",
        "(;CA[no])",
        "(;SZ[5]AB[aa]AW[ab][ba])",
    ],
)
def test_a_bad_record_changes_nothing(tmp_path, text):
    (path := tmp_path / "bad.sgf").write_text(text)
    *_, before, refusal, after = talk(f"boardsize 6;play b A1;showboard;loadsgf {path};showboard")
    assert refusal == "? cannot load file" and before == after


WORDS = [
    "b",
    "W",
    "a1",
    "E5",
    "z99",
    "pass",
    "0",
    "2",
    "5",
    "-1",
    "1e999",
    "9" * 5000,
    "dead",
    "byoyomi",
    "\u0665",
]
JUNK = st.binary(max_size=8).map(lambda junk: re.sub(b"[\n/]", b"", junk))
LINES = st.tuples(
    st.sampled_from(GAME_COMMANDS).map(str.encode) | JUNK,
    st.lists(st.sampled_from(WORDS).map(str.encode) | JUNK, max_size=3),
)


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(st.lists(LINES, max_size=8))
def test_each_line_gets_one_reply_and_a_refusal_changes_nothing(lines):
    engine = Engine(Lowest())
    talk("boardsize 5;play b C3", engine)
    for command, words in lines:
        line = b" ".join([b"12", command, *words])
        before, reply, after = talk(b"showboard\n" + line + b"\nshowboard", engine)
        assert re.match(r"[=?]12\b", reply) and (reply[0] == "=" or before == after)


@pytest.mark.parametrize(
    ("main", "period", "moves"), [(10, 0, 0), (300, 0, 0), (0, 1, 1), (5, 10, 25), (60, 5, 1)]
)
def test_the_clock_lasts_a_long_game_and_is_used(main, period, moves):
    clock, left, due, spent = Clock(main, period, moves), main, 0, 0
    for move in range(150):
        seconds = clock.share(max(81 - 2 * move, 10)) * 1.1 + 0.005
        clock.charge(seconds)
        left, spent = left - seconds, spent + seconds
        if left < 0 and not due:
            left, due = left + period, moves
        assert left > 0
        if due and not (due := due - 1):
            left, due = period, moves
    assert spent > (main + period) / 2


def test_the_clock_limits_the_budget():
    engine = Engine(player := Lowest(simulations=77, seconds=20))
    for commands, low, high in [
        ("boardsize 5;time_settings 0 1 0;genmove b", 20, 20),
        ("boardsize 5;time_settings 0 0 0;genmove b", 20, 20),
        ("time_settings 0 10 1;genmove b", 5, 9),
        ("time_left b 10 5;time_left w 99 1;genmove b", 1, 2),
        ("kgs-time_settings byoyomi 0 10 5;time_left b 10 5;genmove b", 5, 9),
        ("time_settings 600 0 0;time_left b 0 0;genmove b", 1e-4, 0.01),
    ]:
        talk(commands, engine)
        assert player.budget["simulations"] == 77 and low <= player.budget["seconds"] <= high
