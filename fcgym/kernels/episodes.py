"""Episodes: resets, steps, rewards and endings, for any number of games at once."""

import numpy as np

from fcgym.kernels.cards import DECK, N_CARDS, holds
from fcgym.kernels.dealing import deal, draw_deal
from fcgym.kernels.jit import (
    Array,
    Record,
    copy_record,
    count,
    inlined,
    kernel,
    lowest,
    scratch,
    subroutine,
)
from fcgym.kernels.position import CELL_PILES, COLUMN_PILES, POSITION, breaks, hash_after, move
from fcgym.kernels.rules import (
    AUTOPLAY,
    MASK_REPEATS,
    N_ACTIONS,
    N_KINDS,
    TO_CELL,
    TO_HOME,
    act,
    autoplay,
    find_legal,
    is_legal,
    is_won,
    next_home,
    safe_cards,
    support_after,
    target_of,
    write_mask,
)

PLAYING, WON, DEAD_END, ONLY_REPEATS, ILLEGAL_ACTION = range(5)

# What a reset can ask for, apart from a deal number.
DRAW, KEEP_POSITION = 0, -1
ANY_PILE = 63
"""The value of `pile` that lets a step take the first empty cell or column."""
NO_ACTION = -1
"""Pads the lists of actions of games that have ended."""

EPISODE = np.dtype(
    [
        ("deal", "i8"),
        ("state", "u8"),  # of the RNG
        ("cards", "i8", N_KINDS),  # the legal actions, as in rules.LEGAL
        ("have_been", "i8", N_KINDS),  # by kind of action, the cards already seen in such a place
        ("steps", "i8"),
        ("max_steps", "i8"),
        ("action", "i8"),  # of the next step
        ("reward", "f8"),  # of the last step
        ("n_seen", "i4"),
        ("switches", "i2"),  # of the rules
        ("pile", "i1"),  # the empty cell or column that the next action should use
        ("end_reason", "i1"),
        ("terminated", "?"),
        ("truncated", "?"),
        ("ranks", "i1"),
        ("next_cells", "i1"),  # for the next deal
        ("next_ranks", "i1"),
        ("progress_reward", "?"),
        ("illegal_terminates", "?"),
        ("resets_itself", "?"),  # on the step after its last
        ("illegal", "?"),  # whether the last action was illegal
    ],
    align=True,
)

# The rows of a time step's flags.
TERMINATED, TRUNCATED, IS_SUCCESS, ILLEGAL = range(4)
N_FLAGS = 4
# The rows of a time step's numbers.
DEAL, CARDS_HOME, END_REASON = range(3)
N_NUMBERS = 3


@inlined
def _has_seen(episode: Record, seen: Array, position_hash: int) -> bool:
    found = False
    for i in range(episode.n_seen):
        found |= seen[i] == position_hash
    return found


@inlined
def _remember(position: Record, episode: Record, seen: Array) -> None:
    places = position.home, position.in_cells, position.bases, position.on_minor, position.on_major
    for kind in range(N_KINDS):
        earlier = episode.have_been[kind] if episode.n_seen else 0
        episode.have_been[kind] = earlier | places[kind]
    if episode.n_seen < len(seen):  # always, unless Python was interrupted before it made room
        seen[episode.n_seen] = position.hash
        episode.n_seen += 1


@subroutine
def _mask_repeats(position: Record, episode: Record, seen: Array) -> None:
    child = scratch(POSITION)
    sets_off_autoplay = next_home(position) & safe_cards(position)
    for kind in range(N_KINDS):
        # In a repeat the card lands where it has been, or autoplay takes it home again.
        cards = episode.cards[kind] & (episode.have_been[kind] | episode.have_been[TO_HOME])
        while cards:
            card = lowest(cards)
            cards &= cards - 1
            if kind == TO_HOME or holds(sets_off_autoplay, position.under[card]):
                copy_record(child, position)
                act(child, N_KINDS * card + kind, episode.switches)
                child_hash = child.hash
            else:
                child_hash = hash_after(position, card, support_after(card, kind))
            episode.cards[kind] ^= int(_has_seen(episode, seen, child_hash)) << card


@inlined
def _has_actions(episode: Record) -> bool:
    cards = 0
    for kind in range(N_KINDS):
        cards |= episode.cards[kind]
    return cards != 0


@inlined
def _finish(episode: Record, reason: int) -> None:
    """End the game. Only action 0 stays in the mask, as libraries cannot sample an empty mask."""
    episode.end_reason = reason
    for kind in range(N_KINDS):
        episode.cards[kind] = kind == 0


@subroutine
def _arrive(position: Record, episode: Record, seen: Array) -> None:
    """Find a new position's legal actions, and whether the game is over."""
    find_legal(position, episode.switches, episode)
    if is_won(position):
        _finish(episode, WON)
    elif not _has_actions(episode):
        _finish(episode, DEAD_END)
    elif episode.switches & MASK_REPEATS:
        _remember(position, episode, seen)
        _mask_repeats(position, episode, seen)
        if not _has_actions(episode):
            _finish(episode, ONLY_REPEATS)


@subroutine
def _reset(position: Record, episode: Record, seen: Array, pool: Array, request: int) -> None:
    episode.deal = draw_deal(episode, pool) if request == DRAW else max(request, 0)
    episode.ranks = episode.next_ranks
    if request != KEEP_POSITION:
        deal(position, episode.deal, episode.next_cells, episode.ranks, episode)
    if episode.switches & AUTOPLAY:
        autoplay(position)
    episode.steps = episode.n_seen = 0
    episode.end_reason = PLAYING
    episode.terminated = episode.truncated = episode.illegal = False
    _arrive(position, episode, seen)


@inlined
def _act_into(position: Record, action: int, pile: int, switches: int) -> None:
    """Make a legal action. If it needs an empty cell or column and `pile` is one, use `pile`."""
    card, pile = action // N_KINDS, pile & ANY_PILE
    kind = action - N_KINDS * card
    target = target_of(position, card, kind)
    alike = position.vacant & (CELL_PILES if kind == TO_CELL else COLUMN_PILES)
    move(position, card, pile if holds(alike, target) & holds(alike, pile) else target)
    if switches & AUTOPLAY:
        autoplay(position)


@inlined
def _play(position: Record, episode: Record, seen: Array) -> None:
    """Make `episode.action`, which must be legal, in a game that has not ended."""
    home_before, breaks_before = count(position.home), breaks(position)
    _act_into(position, episode.action, episode.pile, episode.switches)
    if breaks(position) != breaks_before:
        episode.n_seen = 0  # no earlier position can come again
    _arrive(position, episode, seen)
    if episode.progress_reward:
        episode.reward = (count(position.home) - home_before) / N_CARDS


@inlined
def _has_ended(episode: Record) -> bool:
    return bool(episode.terminated or episode.truncated)


@inlined
def _sits_out(episode: Record) -> bool:
    return bool(episode.terminated or (episode.truncated and episode.action == NO_ACTION))


@inlined
def _step(position: Record, episode: Record, seen: Array) -> None:
    """Step one game. A game that was over as dealt terminates on one uncounted step."""
    episode.truncated = episode.steps + 1 >= episode.max_steps
    if episode.end_reason == PLAYING:
        episode.steps += 1
        episode.illegal = not is_legal(episode, episode.action)
        if not episode.illegal:
            _play(position, episode, seen)
        elif episode.illegal_terminates:
            _finish(episode, ILLEGAL_ACTION)
    if episode.end_reason == WON:
        episode.reward += 1.0
    episode.terminated = episode.end_reason != PLAYING


@kernel
def reset_many(
    positions: Array, episodes: Array, seen: Array, pool: Array, rows: Array, requests: Array
) -> None:
    for i in range(len(rows)):
        row = rows[i]
        _reset(positions[row], episodes[row], seen[row], pool, requests[i])


@kernel
def resume_many(positions: Array, episodes: Array, seen: Array) -> None:
    """Recompute the legal actions of games restored with their end reasons and `seen` hashes."""
    for i in range(len(positions)):
        episode = episodes[i]
        for kind in range(N_KINDS):
            episode.have_been[kind] = DECK  # only an optimisation, so the full deck is safe
        if episode.end_reason == PLAYING:
            episode.n_seen = max(episode.n_seen - 1, 0)  # the position itself is seen again
            _arrive(positions[i], episode, seen[i])
        else:
            _finish(episode, episode.end_reason)


@kernel
def step_many(positions: Array, episodes: Array, seen: Array, pool: Array) -> int:
    """Make each episode's `action`. Return the most positions that a game has in `seen`."""
    most_seen = 0
    for i in range(len(positions)):
        episode = episodes[i]
        episode.reward = 0.0
        episode.illegal = False
        if episode.resets_itself and _has_ended(episode):
            _reset(positions[i], episode, seen[i], pool, DRAW)
        elif not _sits_out(episode):
            _step(positions[i], episode, seen[i])
        episode.pile = ANY_PILE
        most_seen = max(most_seen, episode.n_seen)
    return most_seen


@kernel
def report_many(
    positions: Array,
    episodes: Array,
    first: int,
    rewards: Array,
    masks: Array,
    flags: Array,
    numbers: Array,
) -> None:
    """Write each game's time step, using the columns of `flags` and `numbers` from `first` on."""
    for i in range(len(positions)):
        episode = episodes[i]
        rewards[i] = episode.reward
        write_mask(episode, masks[i])
        flags[TERMINATED, first + i] = episode.terminated
        flags[TRUNCATED, first + i] = episode.truncated
        flags[IS_SUCCESS, first + i] = episode.end_reason == WON
        flags[ILLEGAL, first + i] = episode.illegal
        numbers[DEAL, first + i] = episode.deal
        numbers[CARDS_HOME, first + i] = count(positions[i].home)
        numbers[END_REASON, first + i] = episode.end_reason


@kernel
def report_one(positions: Array, episodes: Array, mask: Array) -> tuple[float, bool, int, int, int]:
    """`report_many` for a single env, returning Python scalars."""
    episode = episodes[0]
    write_mask(episode, mask)
    cards_home = count(positions[0].home)
    return episode.reward, episode.illegal, episode.deal, cards_home, episode.end_reason


@kernel
def load_actions(episodes: Array, actions: Array, refuse_illegal: bool) -> int:
    """Give each game its action. Return the index of the first game that refuses one, or -1.

    A game in progress refuses a number out of range and, with `refuse_illegal`, an illegal action.
    """
    for i in range(len(episodes)):
        episode = episodes[i]
        episode.action = actions[i]
        restarts = episode.resets_itself and _has_ended(episode)
        if restarts or episode.end_reason != PLAYING or _sits_out(episode):
            continue
        if not 0 <= actions[i] < N_ACTIONS:
            return i
        if refuse_illegal and not is_legal(episode, actions[i]):
            return i
    return -1


@kernel
def write_masks(episodes: Array, masks: Array) -> None:
    for i in range(len(episodes)):
        write_mask(episodes[i], masks[i])
