"use strict";
const game = JSON.parse(document.getElementById("data").textContent);
const RANKS = "A23456789TJQK";
const SUITS = { C: "\u2663\ufe0e", D: "\u2662", H: "\u2661", S: "\u2660\ufe0e" };
const FIRST_CELL = 8;
const HOME = 12;
const POSITION_VERDICTS = {
  solvable: "\u2713 The game can still be won.",
  unsolvable: "\u2717 The game can no longer be won.",
  unknown: "? Unknown: the solver could not tell whether the game can be won.",
};
const MOVE_VERDICTS = { solvable: "\u2713 wins", unsolvable: "\u2717 loses", unknown: "? unknown" };

let onLine = false;
let index = 0;

const byId = (id) => document.getElementById(id);
const shownPositions = () => (onLine ? game.line : game.positions);
const cardText = (card) => card[0].replace("T", "10") + SUITS[card[1]];

function element(tag, text = "", className = "") {
  const made = document.createElement(tag);
  made.textContent = text;
  made.className = className;
  return made;
}

function cardElement(card, emptyText = "") {
  if (!card) return element("div", emptyText, "card empty");
  const made = element("div", cardText(card), "DH".includes(card[1]) ? "card red" : "card");
  made.dataset.card = card;
  return made;
}

function pileElement(name, cards, played, isTarget, emptyText) {
  const pile = element("div", "", "pile");
  pile.dataset.pile = name;
  const faces = cards.length ? cards.map((c) => cardElement(c)) : [cardElement(null, emptyText)];
  const first = played ? cards.indexOf(played.card) : -1;
  if (first >= 0) faces.slice(first).forEach((face) => face.classList.add("moving"));
  if (isTarget) faces.at(-1).classList.add("target");
  pile.append(element("div", name, "name"), ...faces);
  return pile;
}

function drawBoard({ columns, cells, foundations, played }) {
  const piles = [..."abcd"].map((name, i) => {
    if (i >= cells.length) return element("div");
    const isTarget = played?.target === FIRST_CELL + i;
    return pileElement(name, cells[i] ? [cells[i]] : [], played, isTarget);
  });
  Object.keys(SUITS).forEach((suit, i) => {
    const top = foundations[i] ? [RANKS[foundations[i] - 1] + suit] : [];
    const isTarget = played?.target === HOME && played.card[1] === suit;
    piles.push(pileElement("h", top, played, isTarget, SUITS[suit]));
  });
  columns.forEach((cards, i) => {
    piles.push(pileElement(String(i + 1), cards, played, played?.target === i));
  });
  byId("board").replaceChildren(...piles);
}

function drawMoves(moves) {
  const hasChances = moves.some((move) => "probability" in move);
  const header = element("tr");
  const names = ["legal move", "card", "verdict", ...(hasChances ? ["network"] : [])];
  header.append(...names.map((name) => element("th", name)));
  const likeliestFirst = [...moves].sort((a, b) => (b.probability ?? 0) - (a.probability ?? 0));
  const rows = likeliestFirst.map((move) => {
    const row = element("tr", "", move.played ? "played" : "");
    row.append(
      element("td", move.played ? `${move.move} (played)` : move.move),
      element("td", cardText(move.card)),
      element("td", MOVE_VERDICTS[move.verdict], move.verdict),
    );
    if (hasChances) row.append(element("td", `${(100 * move.probability).toFixed(1)}%`));
    return row;
  });
  byId("moves").replaceChildren(...(rows.length ? [header, ...rows] : []));
}

function drawTurns(turns) {
  const parts = [];
  const add = (label, text, isOpen) => {
    const part = element("details");
    part.open = isOpen;
    part.append(element("summary", label), element("pre", text));
    parts.push(part);
  };
  for (const turn of turns) {
    add("Prompt", turn.prompt, false);
    if (turn.reasoning) add("Reasoning", turn.reasoning, false);
    add(turn.refusal ? `Reply, refused: ${turn.refusal}` : "Reply", turn.reply ?? "(none)", true);
  }
  byId("turns").replaceChildren(...parts);
}

function heading(position) {
  const last = shownPositions().length - 1;
  const move = position.played?.move;
  if (onLine) {
    return move ? `Winning line, ${index + 1} of ${last}: ${move}` : "Winning line: won";
  }
  if (!move) return "The last position";
  return `Decision ${index + 1} of ${last}: ${move}${index === game.fatal ? ", the fatal move" : ""}`;
}

function draw() {
  const positions = shownPositions();
  const position = positions[index];
  const verdictOf = (each) => each.verdict ?? "solvable";
  const isWon = position.foundations.every((rank) => rank === RANKS.length);
  drawBoard(position);
  drawMoves(position.moves ?? []);
  drawTurns(position.turns ?? []);
  byId("where").textContent = heading(position);
  byId("verdict").textContent = isWon ? "\u2713 Won." : POSITION_VERDICTS[verdictOf(position)];
  byId("verdict").className = verdictOf(position);
  byId("estimate").textContent = position.estimate ?? "";
  const lineMoves = game.line.slice(0, -1).map((each) => each.played.move);
  const showsLine = lineMoves.length && (onLine || index === game.line_from);
  byId("line-moves").textContent = showsLine
    ? `A win from decision ${game.line_from + 1}: ${lineMoves.join(" ")}`
    : "";
  byId("timeline").replaceChildren(...positions.map((each) => element("span", "", verdictOf(each))));
  byId("slider").max = positions.length - 1;
  byId("slider").value = index;
  byId("line").textContent = onLine ? "The game" : "Winning line";
}

function goTo(wanted) {
  index = Math.max(0, Math.min(wanted, shownPositions().length - 1));
  draw();
}

const actions = {
  first: () => goTo(0),
  back: () => goTo(index - 1),
  next: () => goTo(index + 1),
  last: () => goTo(Infinity),
  fatal: () => {
    if (game.fatal === null) return;
    onLine = false;
    goTo(game.fatal);
  },
  line: () => {
    if (!game.line.length) return;
    onLine = !onLine;
    goTo(onLine ? 0 : game.line_from);
  },
};
const KEYS = { ArrowLeft: "back", ArrowRight: "next", Home: "first", End: "last", f: "fatal", w: "line" };

for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", action);
byId("slider").addEventListener("input", (event) => goTo(Number(event.target.value)));
document.addEventListener("keydown", (event) => {
  const name = KEYS[event.key] ?? KEYS[event.key.toLowerCase()];
  if (!name || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  actions[name]();
});

byId("ending").textContent = game.ending;
byId("rules").textContent = game.rules;
byId("fatal").disabled = game.fatal === null;
byId("line").disabled = !game.line.length;
if (game.fatal !== null) {
  const { move, kind, better } = game.mistake;
  byId("mistake").textContent =
    `Decision ${game.fatal + 1} is fatal: the move ${move} (${kind}). The move ${better} wins.`;
} else if (game.mistake.kind) {
  byId("mistake").textContent = `No fatal move is named: ${game.mistake.kind}.`;
}
// The board keeps the height of its tallest position, so that the buttons stay in place.
const heights = [...game.positions, ...game.line].flatMap((p) => p.columns.map((c) => c.length));
byId("board").style.minHeight = `calc(${Math.max(...heights) + 1} * (1.65rem + 2px) + 3.7rem)`;
goTo(location.hash === "#fatal" ? (game.fatal ?? 0) : 0);
