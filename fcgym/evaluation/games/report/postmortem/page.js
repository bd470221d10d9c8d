const page = JSON.parse(document.getElementById("data").textContent);
const SUITS = { C: "\u2663\ufe0e", D: "\u2662", H: "\u2661", S: "\u2660\ufe0e" };
const POSITION_VERDICTS = {
  solvable: "\u2713 The game can still be won.",
  unsolvable: "\u2717 The game can no longer be won.",
  unknown: "? Unknown: the solver could not tell whether the game can be won.",
};
const MOVE_VERDICTS = { solvable: "\u2713 wins", unsolvable: "\u2717 loses", unknown: "? unknown" };

let deal, game, positions, line, fatal;
let at = 0;
let cameFrom = null; // the id of the link in the report
let onLine = null; // the position on the winning line, if that is on show
const isOpen = { Rules: false, Prompt: false, Retry: false, Reasoning: false, Reply: true };

const byId = (id) => document.getElementById(id);
const cardText = (card) => card[0].replace("T", "10") + SUITS[card[1]];
const within = (index, list) => Math.max(0, Math.min(Math.trunc(index) || 0, list.length - 1));

function element(tag, text = "", className = "") {
  const made = document.createElement(tag);
  made.textContent = text;
  made.className = className;
  return made;
}

function cardElement(card, emptyText = "") {
  if (!card) return element("div", emptyText, "card empty");
  const made = element("div", cardText(card), isRed(card) ? "card red" : "card");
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

function drawBoard({ columns, cells, foundations }, played) {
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

function verdictAt(index) {
  if (index < game.winnable_before) return "solvable";
  return index >= game.lost_from ? "unsolvable" : "unknown";
}

// All legal moves, or else those that the evaluation knows something of.
function knownMoves({ board, played }) {
  const pairs = game.chances?.[at] ?? [];
  const chances = new Map();
  for (let i = 0; i < pairs.length; i += 2) chances.set(pairs[i], pairs[i + 1] / 10);
  const legal = game.legal[at];
  const actions = legal ? Object.keys(legal).map(Number) : [...chances.keys()];
  const moves = actions.map((action) => ({
    ...moveOfAction(board, action),
    verdict: legal?.[action],
    chance: chances.get(action),
  }));
  const entryOf = (move) => {
    if (!moves.some((each) => areAlike(board, each, move))) moves.push({ ...move });
    return moves.find((each) => areAlike(board, each, move));
  };
  if (played) {
    Object.assign(entryOf(played), { move: played.move, isPlayed: true });
    entryOf(played).verdict ??= verdictAt(at + 1);
  }
  if (at === fatal && game.mistake?.better) entryOf(readMove(board, game.mistake.better)).verdict = "solvable";
  if (at === game.winnable_before - 1 && line[0]?.played && !line[0].automatic.length) {
    entryOf(line[0].played).verdict = "solvable";
  }
  if (verdictAt(at) === "unsolvable") moves.forEach((move) => (move.verdict = "unsolvable"));
  return moves.sort((one, other) => (other.chance ?? 0) - (one.chance ?? 0));
}

function drawMoves(moves) {
  const hasChances = moves.some((move) => move.chance !== undefined);
  const names = ["move", "card", ...(hasChances ? ["network picks"] : []), "verdict"];
  // A phone shows two moves side by side, each under a header.
  const headers = moves.slice(0, 2).map((_, index) => {
    const header = element("tr", "", index ? "second-header" : "");
    header.append(...names.map((name) => element("th", name)));
    return header;
  });
  const rows = moves.map((move) => {
    const row = element("tr", "", move.isPlayed ? "played" : "");
    row.append(element("td", move.move), element("td", cardText(move.card)));
    if (hasChances) row.append(element("td", `${(move.chance ?? 0).toFixed(1)}%`));
    row.append(element("td", MOVE_VERDICTS[move.verdict] ?? "not tried", move.verdict));
    return row;
  });
  byId("moves").replaceChildren(...headers, ...rows);
}

// A part that was opened or closed stays so from step to step.
function turnPart(kind, label, text) {
  const part = element("details");
  const summary = element("summary", label);
  const box = element("pre", text, kind.toLowerCase());
  part.open = isOpen[kind];
  box.tabIndex = 0;
  summary.addEventListener("click", () => (isOpen[kind] = !part.open));
  part.append(summary, box);
  return part;
}

function drawTurns(turns) {
  const parts = turns.flatMap((turn, index) => {
    const preamble = index === 0 && game.turns.preambles[turn.preamble];
    const replyLabel = turn.refusal ? `Reply, refused: ${turn.refusal}` : "Reply";
    return [
      preamble && turnPart("Rules", "Prompt: the rules", preamble),
      turnPart(index ? "Retry" : "Prompt", index ? "Prompt, again" : "Prompt", turn.prompt),
      turn.reasoning && turnPart("Reasoning", "Reasoning", turn.reasoning),
      turnPart("Reply", replyLabel, turn.reply ?? "(none)"),
      turn.server_said && element("p", `The server said: ${turn.server_said}`),
    ];
  });
  byId("turns").replaceChildren(...parts.filter(Boolean));
}

function drawTimeline() {
  const marks = (onLine === null ? positions : line).map((_, index) => {
    if (onLine !== null) return element("span", "", "solvable");
    const isRefused = game.turns.each.some((turn) => turn.at === index && turn.refusal);
    return element("span", "", isRefused ? `${verdictAt(index)} refused` : verdictAt(index));
  });
  byId("timeline").replaceChildren(...marks);
  byId("slider").max = marks.length - 1;
  byId("slider").value = onLine ?? at;
}

function heading({ played }) {
  if (onLine !== null) {
    if (!played) return "Winning line: won";
    return `Winning line, ${onLine + 1} of ${line.length - 1}: ${played.move}`;
  }
  if (!played) return "The last position";
  const remark = at === fatal ? ", the fatal move" : "";
  return `Decision ${at + 1} of ${positions.length - 1}: ${played.move}${remark}`;
}

function estimateText() {
  const value = onLine === null ? game.values?.[at] : undefined;
  if (value === undefined) return "";
  if (game.estimate === "distance") {
    return `The network expects a win to take ${value.toFixed(1)} decisions.`;
  }
  return `The network's value, its expected return: ${value.toFixed(2)}.`;
}

// Automatic moves stand in brackets, and the move on show is marked.
function lineParts() {
  const { moves, decisions } = game.line;
  const parts = moves.split(" ").map((move, index) => {
    if (!decisions.includes(index)) return element("span", `(${move}) `, "automatic");
    return element(index === decisions[onLine] ? "mark" : "span", `${move} `);
  });
  const from = game.winnable_before;
  return [`A win from decision ${from}, with automatic moves in brackets: `, ...parts];
}

function draw() {
  const isGame = onLine === null;
  const position = isGame ? positions[at] : line[onLine];
  const verdict = isGame ? verdictAt(at) : "solvable";
  const isWon = position.board.foundations.every((rank) => rank === RANKS.length);
  const automatic = position.automatic.map(({ move, card }) => `${cardText(card)} (${move})`);
  drawBoard(position.board, position.played);
  drawMoves(isGame ? knownMoves(position) : []);
  drawTurns(isGame ? game.turns.each.filter((turn) => turn.at === at) : []);
  drawTimeline();
  byId("where").textContent = heading(position);
  byId("automatic").textContent = automatic.length
    ? `Just went home by themselves: ${automatic.join(", ")}.`
    : "";
  const isForfeit = isGame && !isWon && !position.played && verdict === "solvable";
  const said = isWon ? "\u2713 Won." : POSITION_VERDICTS[verdict];
  const forfeit = `\u2717 ${game.ending} The position itself can be won.`;
  byId("verdict").textContent = isForfeit ? forfeit : said;
  byId("verdict").className = isForfeit ? "unsolvable" : verdict;
  byId("ending").hidden = isForfeit;
  byId("estimate").textContent = estimateText();
  const showsLine = line.length && (!isGame || at === game.winnable_before - 1);
  byId("line-moves").replaceChildren(...(showsLine ? lineParts() : []));
  byId("to-line").textContent = isGame ? "Winning line" : "The game";
}

const lostGame = (step) => {
  const lost = Object.keys(page.games).filter((each) => !page.games[each].is_won);
  return step > 0 ? lost.find((each) => +each > +deal) : lost.findLast((each) => +each < +deal);
};
const refusedAt = () => game.turns.each.filter((turn) => turn.refusal).map((turn) => turn.at);

function mistakeText() {
  const { move, kind, better } = game.mistake ?? {};
  if (move) return `Decision ${fatal + 1} is fatal: the move ${move} (${kind}). The move ${better} wins.`;
  if (game.lost_from === 0) return "The deal cannot be won.";
  if (game.winnable_before === positions.length) return "";
  if (!game.winnable_before || game.lost_from === positions.length) return "The fatal move is unknown.";
  if (fatal !== null) return `Decision ${fatal + 1} is fatal.`;
  return `The fatal move is one of decisions ${game.winnable_before} to ${game.lost_from}.`;
}

// A list of deals is written as 1-10,15.
function isAmong(deals, wanted) {
  const ranges = deals.split(",").map((range) => range.split("-").map(Number));
  return ranges.some((range) => range[0] <= wanted && wanted <= range.at(-1));
}

function whyAbsent() {
  if (!/^\d+$/.test(deal)) return "that is no deal number";
  const known = page.absent.find(([deals]) => isAmong(deals, Number(deal)));
  return known?.[1] ?? "it is not among the deals that were played";
}

function open() {
  const columns = game.columns.map((cards) => (cards ? cards.split(" ") : []));
  positions = positionsAlong({ columns, cells: game.cells, foundations: game.foundations }, game);
  line = game.line ? positionsAlong(positions[game.winnable_before - 1].board, game.line) : [];
  const isFound = game.winnable_before === game.lost_from && game.lost_from < positions.length;
  fatal = isFound && game.lost_from ? game.lost_from - 1 : null;

  document.title = byId("title").textContent = game.title;
  byId("ending").textContent = game.ending;
  byId("rules").textContent = game.rules;
  byId("to-fatal").disabled = fatal === null;
  byId("to-line").disabled = !line.length;
  byId("to-refused").hidden = !refusedAt().length;
  byId("mistake").textContent = mistakeText();
  const more = game.more ? [`${game.more} `, element("code", game.command)] : [];
  byId("more").replaceChildren(...more);
  // The board keeps the height of its tallest position, so that the buttons stay in place.
  const heights = [...positions, ...line].flatMap(({ board }) => board.columns.map((c) => c.length));
  byId("board").style.setProperty("--rows", Math.max(...heights) + 1);
}

function followAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  deal = (address.get("deal") ?? Object.keys(page.games)[0]).replace(/^0+(?=\d)/, "");
  game = Object.hasOwn(page.games, deal) ? page.games[deal] : null;
  cameFrom = address.get("from");
  if (page.report) byId("report").href = `${page.report}#${cameFrom ?? game?.link ?? "lost"}`;
  byId("deal").value = deal;
  byId("previous-game").disabled = !lostGame(-1);
  byId("next-game").disabled = !lostGame(1);
  document.querySelector("main").hidden = document.querySelector("footer").hidden = !game;
  byId("missing").hidden = Boolean(game);
  if (!game) {
    document.title = byId("title").textContent = "No such game";
    byId("missing").textContent = `This page has no game of deal ${deal}: ${whyAbsent()}.`;
    return;
  }
  open();
  const lostAt = fatal ?? (game.is_won ? 0 : Infinity);
  at = within(address.has("fatal") ? lostAt : address.get("at"), positions);
  onLine = address.has("line") && line.length ? within(address.get("line"), line) : null;
  draw();
}

// Safari limits how often this may be done, so a drag or a held key does it only at its end.
function writeAddress() {
  const address = new URLSearchParams({ deal, at });
  if (onLine !== null) address.set("line", onLine);
  if (cameFrom) address.set("from", cameFrom);
  if (game && location.hash !== `#${address}`) history.replaceState(null, "", `#${address}`);
}

function goToGame(wanted) {
  if (!wanted) return;
  byId("deal").blur(); // so that the keys step through the game
  history.pushState(null, "", `#deal=${encodeURIComponent(wanted)}&fatal`);
  followAddress();
}

function goTo(index) {
  if (onLine === null) at = within(index, positions);
  else onLine = within(index, line);
  draw();
}

function goToInGame(index) {
  if (index === null || index === undefined) return;
  onLine = null;
  goTo(index);
}

const actions = {
  first: () => goTo(0),
  back: () => goTo((onLine ?? at) - 1),
  next: () => goTo((onLine ?? at) + 1),
  last: () => goTo(Infinity),
  "to-fatal": () => goToInGame(fatal),
  "to-refused": () => goToInGame(refusedAt().find((index) => index > at) ?? refusedAt()[0]),
  "to-line": () => {
    if (!line.length) return;
    onLine = onLine === null ? 0 : null;
    draw();
  },
  "previous-game": () => goToGame(lostGame(-1)),
  "next-game": () => goToGame(lostGame(1)),
};
const KEYS = {
  arrowleft: "back", arrowright: "next", home: "first", end: "last", f: "to-fatal", w: "to-line",
  r: "to-refused", p: "previous-game", n: "next-game",
};

for (const [id, action] of Object.entries(actions)) {
  byId(id).addEventListener("click", action);
  byId(id).addEventListener("click", writeAddress);
}
byId("slider").addEventListener("input", (event) => goTo(Number(event.target.value)));
byId("slider").addEventListener("change", writeAddress);
byId("deal").addEventListener("change", (event) => goToGame(event.target.value.trim()));
byId("deal").addEventListener("keydown", (event) => event.key === "Enter" && event.target.blur());
window.addEventListener("hashchange", followAddress);
document.addEventListener("keyup", writeAddress);
document.addEventListener("keydown", (event) => {
  const name = KEYS[event.key.toLowerCase()];
  const scrollsBox = event.target.tagName === "PRE" && ["first", "last"].includes(name);
  const isOurs = game && event.target.id !== "deal" && !scrollsBox;
  if (!name || !isOurs || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  actions[name]();
});
byId("report").hidden = !page.report;
byId("games").hidden = Object.keys(page.games).length < 2;
byId("deals").append(...Object.keys(page.games).map((each) => new Option(each)));
followAddress();
