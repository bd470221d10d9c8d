"use strict";
// Makes written moves on a board. They are known to be legal, so nothing here checks a rule.
const RANKS = "A23456789TJQK";
const SUIT_LETTERS = "CDHS";
const PILES = "12345678abcdh";
const FIRST_CELL = 8;
const HOME = 12;
const N_KINDS = 5;

const rankOf = (card) => RANKS.indexOf(card[0]) + 1;
const suitOf = (card) => SUIT_LETTERS.indexOf(card[1]);
const isRed = (card) => "DH".includes(card[1]);

// The card that a move picks up, and its source and target.
function readMove(board, move) {
  const source = PILES.indexOf(move[0]);
  const target = PILES.indexOf(move[1]);
  let card;
  if (source === HOME) {
    const suit = move[2].toUpperCase();
    card = RANKS[board.foundations[SUIT_LETTERS.indexOf(suit)] - 1] + suit;
  } else if (source >= FIRST_CELL) {
    card = board.cells[source - FIRST_CELL];
  } else if (board.columns[target]?.length) {
    const wanted = rankOf(board.columns[target].at(-1)) - 1;
    card = board.columns[source].findLast((each) => rankOf(each) === wanted);
  } else {
    card = board.columns[source].at(-parseInt(move[3] ?? "1", 16));
  }
  return { move, card, source, target };
}

function boardAfter(board, { card, source, target }) {
  const after = structuredClone(board);
  let cards = [card];
  if (source === HOME) after.foundations[suitOf(card)] -= 1;
  else if (source >= FIRST_CELL) after.cells[source - FIRST_CELL] = null;
  else cards = after.columns[source].splice(after.columns[source].indexOf(card));

  if (target === HOME) after.foundations[suitOf(card)] += 1;
  else if (target >= FIRST_CELL) after.cells[target - FIRST_CELL] = card;
  else after.columns[target].push(...cards);
  return after;
}

// A position before each decision and one at the end, each with the automatic moves that led to it.
function positionsAlong(start, { moves, decisions }) {
  const positions = [];
  let board = start;
  let automatic = [];
  (moves ? moves.split(" ") : []).forEach((move, index) => {
    const played = readMove(board, move);
    if (index === decisions[positions.length]) {
      positions.push({ board, automatic, played });
      automatic = [];
    } else {
      automatic.push(played);
    }
    board = boardAfter(board, played);
  });
  return [...positions, { board, automatic, played: null }];
}

function pileOf(board, card) {
  if (board.cells.includes(card)) return FIRST_CELL + board.cells.indexOf(card);
  const column = board.columns.findIndex((cards) => cards.includes(card));
  return column < 0 ? HOME : column;
}

// An action is 5 * card + kind, as docs/environment.md has it.
function moveOfAction(board, action) {
  const number = Math.floor(action / N_KINDS);
  const card = RANKS[Math.floor(number / 4)] + SUIT_LETTERS[number % 4];
  const hosts = [...(isRed(card) ? "CS" : "DH")].map((suit) => RANKS[rankOf(card)] + suit);
  const targets = [
    HOME,
    FIRST_CELL + board.cells.indexOf(null),
    board.columns.findIndex((cards) => !cards.length),
    ...hosts.map((host) => pileOf(board, host)),
  ];
  const source = pileOf(board, card);
  const target = targets[action % N_KINDS];
  const run = board.columns[source]?.slice(board.columns[source].indexOf(card)) ?? [card];
  let move = PILES[source] + PILES[target];
  if (source === HOME) move += card[1].toLowerCase();
  if (run.length > 1 && !board.columns[target].length) move += `v${run.length.toString(16)}`;
  return { move, card, source, target };
}

// Any empty cell is as good as another, and so is any empty column.
function areAlike(board, one, other) {
  const placeOf = ({ target }) => {
    if (target >= FIRST_CELL) return target === HOME ? "home" : "cell";
    return board.columns[target].at(-1) ?? "column";
  };
  return one.card === other.card && placeOf(one) === placeOf(other);
}
