"""Mazes, positions and records of Go, well or badly typed."""

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import foreplan as fp
from foreplan.adapters.sgf import read_sgf

GAMES = [fp.worlds.TicTacToe(), fp.worlds.ConnectFour(), fp.worlds.Go(5)]
ROWS = st.integers(1, 4).flatmap(lambda n: st.lists(st.text("SG##...", min_size=n, max_size=n), max_size=4))
PROPERTIES = ["B[aa]", "W[bc]", "B[]", "W[tt]", "B[zz]", "B[a]", "AB[aa:cc]", "AW[cc:aa]", "AE[aa]", "AB[]"]
PROPERTIES += [
    "SZ[5]",
    "SZ[0]",
    "SZ[99]",
    "SZ[5:7]",
    "KM[6.5]",
    "KM[x]",
    "KM[nan]",
    "GM[2]",
    "CA[no]",
    "CA[hex]",
]
fuzzed = settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])


def is_maze(rows):
    cells = {(y, x): mark for y, row in enumerate(rows) for x, mark in enumerate(row)}
    reached = {cell for cell, mark in cells.items() if mark == "G"}
    for _ in cells:
        near = {
            (y + down, x + right) for y, x in reached for down, right in ((0, 1), (1, 0), (0, -1), (-1, 0))
        }
        reached |= {cell for cell in near if cells.get(cell, "#") != "#"}
    starts = {cell for cell, mark in cells.items() if mark == "S"}
    return len(set(map(len, rows))) == 1 and set(cells.values()) <= set("SG#.") and set() < starts <= reached


@fuzzed
@given(ROWS, st.sampled_from(["\n", "\r\n", " \n\n\t"]), st.just("") | st.text("S#s\0é", max_size=1))
@example(["S.", "#G"], "\r\n", "")
def test_a_maze_is_drawn_back_or_refused(rows, gap, stray):
    rows = [*rows[:-1], "".join(rows[-1:]) + stray]
    if is_maze(rows):
        assert fp.worlds.Maze(gap.join(rows)).picture() == "\n".join(rows)
    else:
        with pytest.raises(fp.InputError, match="the maze"):
            fp.worlds.Maze(gap.join(rows))


@pytest.mark.parametrize("game", GAMES, ids=repr)
@settings(fuzzed, max_examples=25)
@given(
    st.lists(st.integers(0, 25), max_size=12),
    st.sampled_from([" ", ",", "\r\n", "\xa0"]),
    st.text("0x-²\0", max_size=2),
)
def test_a_position_is_its_moves_or_is_refused(game, picks, gap, stray):
    state, moves = game.start(), []
    for pick in picks:
        if legal := game.actions(state):
            moves.append(game.action_text(action := legal[pick % len(legal)]))
            state = game.step(state, action)[0]
    if stray:
        with pytest.raises(fp.InputError, match=f"move {len(moves) + 1} of"):
            game.position(gap.join([*moves, stray]))
    else:
        assert game.picture(game.position(gap.join(moves))) == game.picture(state)


@pytest.mark.parametrize(
    ("game", "state"),
    [(0, (1, 1)), (0, (512, 0)), (1, (0, 2, 0, 0, 1)), (1, (1, 0, 0, 0, 0)), (1, (0, 1, 0, 0, 2))],
)
def test_numbers_that_are_no_board_are_refused(game, state):
    with pytest.raises(fp.InputError, match="not a state"):
        GAMES[game].actions(state)


@fuzzed
@given(st.lists(st.sampled_from([*PROPERTIES, *";;;;()[]\\é"]), max_size=8))
@example(["SZ[5]", ";", "B[aa]"])
def test_a_record_of_go_is_on_its_board_or_is_refused(tmp_path, parts):
    (path := tmp_path / "game.sgf").write_text(f"(;{''.join(parts)})", "utf-8")
    try:
        record = read_sgf(str(path))
    except fp.InputError as error:
        assert str(error).startswith(f"{path}: ")
    else:
        assert all(colour in (0, 1) and 0 <= at <= record.size**2 for colour, at in record.moves)
        assert all(colour in (0, 1) and 0 <= at < record.size**2 for colour, at in record.setup)


@pytest.mark.parametrize(("typed", "komi"), [("KM[6.5]", 6.5), ("KM[6,5]", 6.5), ("KM[]", None), ("", None)])
def test_komi_as_editors_write_it(tmp_path, typed, komi):
    (path := tmp_path / "game.sgf").write_text(f"(;SZ[5]{typed};B[be])")
    assert read_sgf(str(path)) == (5, komi, [], [(0, 1)])
