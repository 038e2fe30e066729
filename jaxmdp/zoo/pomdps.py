"""Classic POMDPs, built from their descriptions as float64 host arrays."""

import numpy as np

from jaxmdp.models import POMDP, Labels

_MOVES = {"north": (-1, 0), "south": (1, 0), "east": (0, 1), "west": (0, -1)}
_SQUARES = tuple(map(str, range(11)))
_SHUTTLE_STATES = (
    *("docked-old", "facing-new", "space-facing-new", "back-to-old"),
    *("back-to-new", "space-facing-old", "facing-old", "docked-new"),
)
# By command-line name. In the cheese maze an observation is named for the sides with a wall.
LABELS = {
    "cheese": Labels(_SQUARES, (*_MOVES,), ("NW", "NS", "N", "NE", "EW", "SEW", "cheese")),
    "shuttle": Labels(
        _SHUTTLE_STATES,
        ("turn", "forward", "back"),
        ("see-old", "see-new", "in-new", "nothing", "in-old"),
    ),
    "4x3": Labels(_SQUARES, (*_MOVES,), ("left", "right", "neither", "both", "good", "bad")),
    "tiger": Labels(
        ("left", "right"), ("listen", "open-left", "open-right"), ("hear-left", "hear-right")
    ),
}


def cheese() -> POMDP:
    """McCallum's cheese maze. The mouse sees only the walls around it, and the cheese.

        0 1 2 3 4
        5 # 6 # 7
        8 # C # 9

    Actions are north, south, east and west. Reaching the cheese, state 10, pays 1; the next
    step puts the mouse on any other square.
    """
    squares = [*((0, c) for c in range(5)), (1, 0), (1, 2), (1, 4), (2, 0), (2, 4), (2, 2)]
    moves, goal = _maze_moves(squares), np.arange(len(squares)) == 10
    views = [(*moves[s, :, s], goal[s]) for s in range(len(squares))]
    seen = [list(dict.fromkeys(views)).index(view) for view in views]
    return _restarting_maze(moves, goal, seen, np.broadcast_to(goal, moves.shape) * 1.0)


def four_by_three() -> POMDP:
    """Russell and Norvig's 4×3 maze.

        0 1 2 +
        4 # 5 -
        7 8 9 10

    A move north, south, east or west slips to either side with probability 0.1. A step costs
    0.04, except from + (state 3) and - (state 6), which pay 1 and -1 and restart on any other
    square. The agent sees a wall on the left, the right, neither or both, or that it is on + or -.

    As in the file that published results use, going east from 9 slips to 8, not into the wall.
    """
    squares = [(r, c) for r in range(3) for c in range(4) if (r, c) != (1, 1)]
    moves = _maze_moves(squares)
    slips = np.kron(1 - np.eye(2), np.full((2, 2), 0.1)) + 0.8 * np.eye(4)
    walls = [(1, 0), (0, 1), (0, 0), (1, 1)]
    seen = np.array([walls.index((moves[s, 3, s], moves[s, 2, s])) for s in range(len(squares))])
    reward = np.full((len(squares), 4), -0.04)
    seen[[3, 6]], reward[3], reward[6] = (4, 5), 1, -1
    transition = slips @ moves
    transition[9, 2, [8, 9]] = 0.1, 0
    return _restarting_maze(transition, seen >= 4, seen, reward)


def _maze_moves(squares: list[tuple[int, int]]) -> np.ndarray:
    """Sure moves `[S, 4, S]` between `squares`; a wall leaves the agent where it is."""
    index = {square: s for s, square in enumerate(squares)}
    reached = [
        [index.get((r + dr, c + dc), s) for dr, dc in _MOVES.values()]
        for (r, c), s in index.items()
    ]
    return np.eye(len(squares))[reached]


def _restarting_maze(
    moves: np.ndarray, final: np.ndarray, seen: list[int] | np.ndarray, reward: np.ndarray
) -> POMDP:
    start = ~final / (~final).sum()
    observation = np.eye(max(seen) + 1)[seen][:, None].repeat(len(_MOVES), 1)
    return POMDP(np.where(final[:, None, None], start, moves), observation, reward, start)


def shuttle() -> POMDP:
    """Chrisman's space shuttle, which ferries supplies between two stations.

    Actions are turn around, go forward and back up; backing up is unreliable. Docking, by
    backing into the station visited less recently, pays 10. Flying into a station costs 3.
    """
    # "Old" is the station visited less recently, "new" the other.
    docked_old, facing_new, space_facing_new, back_to_old = 0, 1, 2, 3
    back_to_new, space_facing_old, facing_old, docked_new = 4, 5, 6, 7
    turn, forward, back = range(3)
    transition = np.zeros((8, 3, 8))
    for docked in (docked_old, docked_new):
        transition[docked, [turn, forward, back], [facing_new, back_to_new, docked_new]] = 1
    # Each side of the route, from its station outwards, mirrors the other.
    sides = [
        (docked_new, facing_new, back_to_new, space_facing_new, space_facing_old),
        (docked_old, facing_old, back_to_old, space_facing_old, space_facing_new),
    ]
    for (dock, facing, backed, inbound, outbound), (_, far_facing, far_backed, *_) in zip(
        sides, sides[::-1], strict=True
    ):
        transition[[facing, backed, inbound], turn, [backed, facing, outbound]] = 1
        transition[[facing, backed, inbound], forward, [facing, outbound, facing]] = 1
        transition[facing, back, [facing, inbound, backed]] = 0.4, 0.3, 0.3
        transition[inbound, back, [inbound, far_backed, far_facing]] = 0.1, 0.8, 0.1
        transition[backed, back, [dock, backed]] = 0.7, 0.3

    see_old, see_new, in_new, nothing, in_old = np.eye(5)
    views = [in_old, see_new, 0.7 * see_new + 0.3 * nothing, nothing]
    views += [nothing, 0.7 * see_old + 0.3 * nothing, see_old, in_new]
    reward = np.zeros((8, 3, 8))
    reward[[facing_new, facing_old], forward, [facing_new, facing_old]] = -3
    reward[back_to_old, back, docked_old] = 10
    return POMDP(transition, np.array(views)[:, None].repeat(3, 1), reward, np.eye(8)[docked_new])


def tiger() -> POMDP:
    """The tiger problem of Kaelbling, Littman and Cassandra.

    A tiger is behind the left or the right door. Listening costs 1 and is right with
    probability 0.85. Opening the left or right door pays 10, or -100 for the tiger's, and
    starts afresh.
    """
    transition, observation = np.full((2, 2, 3, 2), 0.5)
    transition[:, 0], observation[:, 0] = np.eye(2), np.where(np.eye(2), 0.85, 0.15)
    reward = np.array([[-1.0, -100, 10], [-1, 10, -100]])
    return POMDP(transition, observation, reward, np.full(2, 0.5))
