// The filters and the list. They and the open episode are in the address, so Back and reload work.
import { $, call, element, listenForKeys, say } from "./page.js";
import { episodeKeys, openEpisodes, outcomeTag } from "./episode.js";

const FILTERS = ["task", "policy", "outcome", "family"];
const form = $("filters").elements;
let stores, choices = [], rows = [], next, current = -1, search = 0;

const asked = () => Object.fromEntries(new URLSearchParams(location.search));
const guarded = (action) => (...given) => action(...given).catch((error) => say(error.message));
const placeOf = (row) => Object.values(row.sides[0].place).slice(0, 3).join(".");

function setAddress(changes, how) {
  const wanted = Object.entries({ ...asked(), ...changes }).filter(([, value]) => value);
  history[how](null, "", `?${new URLSearchParams(wanted)}`);
}

function offer(select, options, value = "") {
  if (!options.some(([each]) => each === value)) options.push([value, value]);
  select.replaceChildren(...options.map(([each, words]) => new Option(words, each)));
  select.value = value;
}

function drawFilters() {
  const now = asked(), store = Number(now.store ?? 0);
  offer(form.store, stores.map((name, index) => [String(index), name]), String(store));
  for (const name of FILTERS) {
    const known = (choices[store]?.choices[name] ?? []).map(([value, words, count]) => [value, `${words} (${count})`]);
    offer(form[name], [["", "Any"], ...known], now[name]);
  }
  if (document.activeElement !== form.words) form.words.value = now.words ?? "";

  const rivals = stores.flatMap((name, index) => {
    const policies = (choices[index]?.choices.policy ?? []).map(([each]) => each);
    const each = policies.map((policy) => [`${index}:${policy}`, index === store ? policy : `${policy} in ${name}`]);
    return [...(index === store ? [] : [[`${index}:`, `The same policy in ${name}`]]), ...(policies.length > 1 || index !== store ? each : [])];
  });
  offer(form.beside, [["", "Nothing"], ...rivals], now.beside);
  $("progress").textContent = choices[store] ? `${choices[store].total.toLocaleString()} episodes` : "";
}

function rowButton(row, index) {
  const [first] = row.sides, sides = row.sides.map((side) => {
    const where = row.sides.length > 1 && stores.length > 1 ? stores[side.place.store] : "";
    const facts = [side.name || `#${side.place.index}`, side.policy, where, side.family, side.labelled ? "labelled" : ""];
    return element("span", { className: "quiet" }, outcomeTag(side), ` ${facts.filter(Boolean).join(" · ")}`);
  });
  const why = row.sides.length === 1 && first.explanation && element("span", { className: "quiet" }, first.explanation);
  const properties = { onclick: () => choose(index, true), ariaCurrent: String(index === current) };
  return element("button", properties, first.instruction || first.task, ...sides, why);
}

function relist(episode) {
  rows.forEach((row, index) => {
    const side = row.sides.findIndex((each) => JSON.stringify(each.place) === JSON.stringify(episode.place));
    if (side < 0) return;
    row.sides[side] = episode;
    $("rows").children[index].replaceChildren(...rowButton(row, index).childNodes);
  });
}

async function loadMore() {
  const { beside, open, ...filters } = asked(), own = search, [store, ...rival] = (beside ?? "").split(":");
  const before = rows.length, from = next;
  $("more").hidden = true;
  next = null;
  for (let after = from; after;) {
    const query = { ...filters, ...after, ...(beside && { beside: store, rival: rival.join(":") }) };
    const page = await call(beside ? "pairs" : "episodes", query);
    if (own !== search) return;
    for (const row of page.rows) $("rows").append(rowButton(row, rows.push(row) - 1));
    if (page.problems.length) say(`Some episodes are left out: ${page.problems[0]}`);
    $("count").textContent = !beside
      ? `${rows.length} ${page.next ? "shown so far" : "found"}`
      : page.pairs
        ? `${page.pairs} shared cases. The ${page.disagreements} with a success and a failure come first.`
        : "These share no case. Evaluate both with the same suite and seed.";
    after = rows.length === before && page.next;
    if (!after) next = page.next;
  }
  $("more").hidden = !next;
}

const choose = guarded(async (index, isByHand) => {
  if (index === rows.length && next) await loadMore();
  if (!rows[index]) return;
  current = index;
  [...$("rows").children].forEach((each, row) => { each.ariaCurrent = String(row === index); });
  $("previous").disabled = index === 0;
  $("next").disabled = index === rows.length - 1 && !next;
  setAddress({ open: placeOf(rows[index]) }, "replaceState");
  const isStacked = $("work").offsetLeft === $("list").offsetLeft;
  if (isByHand && isStacked) $("work").scrollIntoView();
  if (!isStacked) $("list").scrollTop = $("rows").children[index].offsetTop - $("list").clientHeight / 2;
  await openEpisodes(rows[index].sides.map((side) => side.place), stores, relist);
});

const refresh = guarded(async () => {
  const { open } = asked(), own = ++search;
  [rows, next, current] = [[], {}, -1];
  say("");
  drawFilters();
  $("rows").replaceChildren();
  $("count").textContent = "Searching…";
  await loadMore();
  while (own === search && open && next && !rows.some((row) => placeOf(row) === open)) await loadMore();
  if (own !== search) return;
  if (!rows.length) return openEpisodes([]);
  await choose(Math.max(rows.findIndex((row) => placeOf(row) === open), 0));
});

function changeFilters(event) {
  const { name, value } = event.target;
  const others = name === "store" ? Object.fromEntries([...FILTERS, "beside"].map((each) => [each, ""])) : {};
  setAddress({ ...others, [name]: value, open: "" }, name === "words" && asked().words ? "replaceState" : "pushState");
  refresh();
}

export async function start(state) {
  stores = state.stores;
  $("stores").hidden = stores.length === 1;
  document.title = $("title").textContent = stores.length === 1 ? stores[0] : "Rollyard";
  $("filters").oninput = changeFilters;
  $("filters").onsubmit = (event) => { event.preventDefault(); form.words.blur(); };
  $("more").onclick = guarded(loadMore);
  $("previous").onclick = () => choose(current - 1);
  $("next").onclick = () => choose(current + 1);
  onpopstate = refresh;
  listenForKeys({ ...episodeKeys, "/": () => form.words.focus() });

  // The filters' values take a pass over the whole store, so the first page comes before them.
  await refresh();
  for (const store of stores.keys()) {
    choices[store] = await call("choices", { store });
    drawFilters();
  }
}
