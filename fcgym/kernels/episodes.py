"""Episodes: resets, steps, rewards and endings, for any number of games at once."""

import numpy as np

from fcgym.kernels.cards import N_CARDS, holds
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
    N_ACTIONS,
    N_KINDS,
    TO_CELL,
    TO_HOME,
    act,
    autoplay,
    find_legal,
    is_legal,
    is_won,
    keep_single_cards,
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
"""The pile of a step that takes the first empty cell or column."""

EPISODE = np.dtype(
    [
        ("deal", "i8"),
        ("state", "u8"),  # of the random stream
        ("cards", "i8", N_KINDS),  # the legal actions, as in rules.LEGAL
        ("have_been", "i8", N_KINDS),  # the cards that lay, in a seen position, where a kind leads
        ("steps", "i8"),
        ("max_steps", "i8"),
        ("n_seen", "i4"),
        ("end_reason", "i1"),
        ("terminated", "?"),
        ("truncated", "?"),
        ("n_cells", "i1"),
        ("ranks", "i1"),
        ("autoplay", "?"),
        ("take_back", "?"),
        ("supermoves", "?"),
        ("mask_repeats", "?"),
        ("progress_reward", "?"),
        ("illegal_terminates", "?"),
        ("resets_itself", "?"),  # on the step after its last
        ("illegal", "?"),  # the last action was
    ]
)

# The rows of a time step's flags.
TERMINATED, TRUNCATED, IS_SUCCESS, ILLEGAL = range(4)
N_FLAGS = 4
# The rows of its numbers.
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
        episode.have_been[kind] = places[kind] | (episode.have_been[kind] if episode.n_seen else 0)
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
                act(child, N_KINDS * card + kind, episode.autoplay)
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
    """Leave action 0 alone in the mask, since libraries cannot sample from an empty one."""
    episode.end_reason = reason
    for kind in range(N_KINDS):
        episode.cards[kind] = kind == 0


@subroutine
def _arrive(position: Record, episode: Record, seen: Array) -> None:
    """Take stock of a new position: its legal actions, and whether the game is over."""
    find_legal(position, episode.take_back, episode.autoplay, episode)
    if not episode.supermoves:
        keep_single_cards(position, episode)
    if is_won(position):
        _finish(episode, WON)
    elif not _has_actions(episode):
        _finish(episode, DEAD_END)
    elif episode.mask_repeats:
        _remember(position, episode, seen)
        _mask_repeats(position, episode, seen)
        if not _has_actions(episode):
            _finish(episode, ONLY_REPEATS)


@subroutine
def _reset(position: Record, episode: Record, seen: Array, pool: Array, request: int) -> None:
    episode.deal = draw_deal(episode, pool) if request == DRAW else max(request, 0)
    if request != KEEP_POSITION:
        deal(position, episode.deal, episode.n_cells, episode.ranks, episode)
    if episode.autoplay:
        autoplay(position)
    episode.steps = episode.n_seen = 0
    episode.end_reason = PLAYING
    episode.terminated = episode.truncated = episode.illegal = False
    _arrive(position, episode, seen)


@inlined
def _act_into(position: Record, action: int, pile: int, autoplays: bool) -> None:
    """Make a legal action. It goes to `pile` if that is as empty as the pile it would take."""
    card, pile = action // N_KINDS, pile & ANY_PILE
    kind = action - N_KINDS * card
    target = target_of(position, card, kind)
    alike = position.vacant & (CELL_PILES if kind == TO_CELL else COLUMN_PILES)
    move(position, card, pile if holds(alike, target) & holds(alike, pile) else target)
    if autoplays:
        autoplay(position)


@inlined
def _step(position: Record, episode: Record, seen: Array, action: int, pile: int) -> float:
    reward = 0.0
    episode.illegal = episode.end_reason == PLAYING and not is_legal(episode, action)
    if episode.illegal:
        if episode.illegal_terminates:
            _finish(episode, ILLEGAL_ACTION)
    elif episode.end_reason == PLAYING:
        home_before, breaks_before = count(position.home), breaks(position)
        _act_into(position, action, pile, episode.autoplay)
        if breaks(position) != breaks_before:
            episode.n_seen = 0  # no earlier position can come again
        _arrive(position, episode, seen)
        if episode.progress_reward:
            reward = (count(position.home) - home_before) / N_CARDS
    if episode.end_reason == WON and not episode.terminated:
        reward += 1.0
    episode.steps += 1
    episode.terminated = episode.end_reason != PLAYING
    episode.truncated = episode.steps >= episode.max_steps
    return reward


@kernel
def reset_many(
    positions: Array, episodes: Array, seen: Array, pool: Array, rows: Array, requests: Array
) -> None:
    for i in range(len(rows)):
        row = rows[i]
        _reset(positions[row], episodes[row], seen[row], pool, requests[i])


@kernel
def step_many(
    positions: Array,
    episodes: Array,
    seen: Array,
    pool: Array,
    actions: Array,
    piles: Array,
    rewards: Array,
) -> int:
    """`piles` may be empty. Return the most positions that a game has in `seen`."""
    most_seen = 0
    for i in range(len(positions)):
        episode = episodes[i]
        if episode.resets_itself and (episode.terminated or episode.truncated):
            _reset(positions[i], episode, seen[i], pool, DRAW)
            rewards[i] = 0.0
        else:
            pile = piles[i] if i < len(piles) else ANY_PILE
            rewards[i] = _step(positions[i], episode, seen[i], actions[i], pile)
        most_seen = max(most_seen, episode.n_seen)
    return most_seen


@kernel
def report_many(
    positions: Array, episodes: Array, first: int, masks: Array, flags: Array, numbers: Array
) -> None:
    """Describe each game, from column `first` of `flags` and `numbers` on."""
    for i in range(len(positions)):
        episode = episodes[i]
        write_mask(episode, masks[i])
        flags[TERMINATED, first + i] = episode.terminated
        flags[TRUNCATED, first + i] = episode.truncated
        flags[IS_SUCCESS, first + i] = episode.end_reason == WON
        flags[ILLEGAL, first + i] = episode.illegal
        numbers[DEAL, first + i] = episode.deal
        numbers[CARDS_HOME, first + i] = count(positions[i].home)
        numbers[END_REASON, first + i] = episode.end_reason


@kernel
def step_one(
    positions: Array, episodes: Array, seen: Array, action: int, pile: int, mask: Array
) -> tuple[float, bool, int, int, int, int]:
    """Step and report in one call, which is most of what a single env costs."""
    position, episode = positions[0], episodes[0]
    reward = _step(position, episode, seen[0], action, pile)
    write_mask(episode, mask)
    cards_home = count(position.home)
    return reward, episode.illegal, episode.deal, cards_home, episode.end_reason, episode.n_seen


@kernel
def first_refused(episodes: Array, actions: Array, refuse_illegal: bool) -> int:
    """The first game whose action is out of range, or illegal if that is refused too; or -1."""
    for i in range(len(episodes)):
        episode = episodes[i]
        if episode.resets_itself and (episode.terminated or episode.truncated):
            continue
        if not 0 <= actions[i] < N_ACTIONS:
            return i
        if refuse_illegal and episode.end_reason == PLAYING and not is_legal(episode, actions[i]):
            return i
    return -1


@kernel
def write_masks(episodes: Array, masks: Array) -> None:
    for i in range(len(episodes)):
        write_mask(episodes[i], masks[i])
