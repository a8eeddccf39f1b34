// The open episode, or pair of them: video, plots and the label.
import { $, call, element, say, verdictButtons } from "./page.js";

const player = $("player");
let episodes = [], plots = [], opening = 0, isOpen = false, saving = Promise.resolve(), stores, onLabel;

export const outcomeTag = (side) =>
  element("span", { className: `outcome ${side.tone}` }, side.withheld ? "Not scored" : side.outcome);

export const episodeKeys = {
  f: () => player.toFailure(),
  t: () => $("mark").click(),
  n: () => $("note").focus(),
  u: () => $("unlabel").click(),
};

export async function openEpisodes(places, names, labelled) {
  const own = ++opening;
  [stores, onLabel, isOpen] = [names, labelled, false];
  player.pause();
  await saving;
  let found = [];
  try {
    found = await Promise.all(places.map((place) => call("episode", place)));
  } finally {
    if (own === opening) $("work").hidden = !found.length;
  }
  if (own !== opening || !found.length) return;

  [episodes, plots, isOpen] = [found, [], true];
  $("plots").replaceChildren();
  $("note").value = episodes[0].label.note;
  player.load([episodes[0].film, episodes[1]?.film]);
  draw();
  if (!matchMedia("(prefers-reduced-motion)").matches) player.play();
  await drawPlots();
}

function caption(episode) {
  const { failure, place } = episode;
  const facts = [episode.policy, stores.length > 1 ? stores[place.store] : "", episode.name || `episode ${place.index}`];
  const lines = [
    failure && element("strong", {}, `At ${failure.time.toFixed(1)} s (${failure.stage}): ${episode.explanation}`),
    episode.withheld,
    ...episode.details,
    episode.note && episode.note !== episode.explanation && `Note: ${episode.note}`,
  ];
  const cameras = episode.film ? `Cameras: ${episode.cameras.join(", ")}` : "It has no cameras";
  return [
    element("p", {}, outcomeTag(episode), ` ${facts.filter(Boolean).join(" · ")} `, element("span", { className: "quiet" }, `· ${cameras}`)),
    ...lines.filter(Boolean).map((line) => element("p", {}, line)),
    episode.printed && element("details", {}, element("summary", {}, "What the policy printed"), element("pre", {}, episode.printed)),
  ].filter(Boolean);
}

function draw() {
  const [first] = episodes;
  $("instruction").textContent = first.instruction ? `“${first.instruction}”` : first.task;
  $("rule").textContent = first.rule && `Success: ${first.rule}`;
  player.querySelectorAll("figure").forEach((figure, index) => {
    figure.hidden = !episodes[index];
    if (episodes[index]) figure.querySelector("figcaption").replaceChildren(...caption(episodes[index]));
  });
  if (player.lead) player.markFailure(episodes.find((each) => each.failure)?.failure.time);

  // With two episodes open, it would not be clear which of them a label is for.
  $("work").classList.toggle("pair", episodes.length > 1);
  $("verdicts").hidden = $("labelling").hidden = episodes.length > 1;
  verdictButtons(first.choices, (outcome) => label(() => ({ outcome })));
  for (const button of $("verdicts").children) button.ariaPressed = String(button.value === first.label.outcome);
  $("unlabel").disabled = !first.labelled;
  $("saved").textContent = first.labelled ? `Saved, as ${first.by}.` : "";
}

async function drawPlots() {
  const own = opening, shown = episodes;
  const width = Math.max(Math.round((episodes.length > 1 ? player.querySelector("figure") : $("plots")).clientWidth), 200);
  const found = await Promise.all(shown.map((each) => call("plot", { ...each.place, width })));
  if (own !== opening) return;
  plots = found.filter((plot) => plot.image).map((plot) => {
    const cursor = element("i", {}), image = element("img", { src: plot.image, alt: "Progress, state and actions against time" });
    const onclick = (event) => player.goTo((event.offsetX / image.clientWidth - plot.left) / (plot.right - plot.left) * plot.seconds);
    return { ...plot, cursor, box: element("div", { className: "plot", onclick }, image, cursor) };
  });
  $("plots").replaceChildren(...plots.map((plot) => plot.box));
  moveCursors();
}

function moveCursors() {
  for (const { cursor, left, right, seconds } of plots) {
    cursor.style.left = `${100 * (left + (right - left) * Math.min(player.time / seconds, 1))}%`;
  }
}

// Changes are sent in turn, each with how many this page has seen. The server refuses one if
// another page has moved on. None is taken while the next episode is still on its way.
function label(change) {
  if (episodes.length > 1) return;
  if (!isOpen) return say("The next episode was not shown yet, so that key labelled nothing.");
  const [episode] = episodes, { place, id } = episode;
  $("saved").textContent = "Saving…";
  saving = saving.then(async () => {
    const noted = episode.label.note, sent = { place, id, ...episode.label, ...change(episode.label) };
    try {
      Object.assign(episode, await call("label", {}, sent), { film: episode.film });
      say("");
    } catch (error) {
      say(error.message);
      $("saved").textContent = "Not saved.";
      const now = await call("label", place).catch(() => null);
      if (!now) return;
      Object.assign(episode, now, { film: episode.film });
    }
    onLabel(episode);
    if (episode !== episodes[0]) return;
    // A note that is being typed, or that was refused, stays in its box.
    if ($("note").value.trim() === noted) $("note").value = episode.label.note;
    draw();
    drawPlots().catch((error) => say(error.message));
  });
}

function saveNote() {
  const note = $("note").value.trim();
  if (episodes.length && note !== episodes[0].label.note) label(() => ({ note }));
}

player.addEventListener("frame", moveCursors);
$("mark").onclick = () => {
  player.pause();
  const time = player.time;
  label(({ outcome }) => ({ time, outcome: ["success", "unjudged"].includes(outcome) ? "failed" : outcome }));
};
$("unlabel").onclick = () => label(() => ({ outcome: null }));
$("note").onchange = saveNote;
$("labelling").onsubmit = (event) => { event.preventDefault(); $("note").blur(); };
