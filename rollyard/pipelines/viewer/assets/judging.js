// Blind judging of a rig's run. The page is told nothing of the policy, or of the trials' order.
import { $, call, element, listenForKeys, say, verdictButtons } from "./page.js";

// Nothing that has just appeared can be clicked sooner, so a double click counts once.
const GLANCE_MS = 1000;
const player = $("player");
let state, video, place = 0, busy = false, openedAt = 0, endShown = false;

// One thing at a time, so that a verdict never lands on a video that has not been shown.
async function act(action) {
  if (busy) return;
  busy = true;
  drawVerdicts();
  let problem;
  try {
    await action();
  } catch (error) {
    problem = error.message;
    ({ state } = await call("state").catch(() => ({ state })));
  }
  busy = false;
  draw();
  if (problem) say(problem);
}

// A video that cannot be read is still gone to, so that those beyond it can be reached.
async function open(wanted) {
  [place, video, endShown] = [wanted, null, false];
  player.load([]);
  $("verdicts").replaceChildren();
  ({ state, ...video } = await call(`video/${wanted}`));
  verdictButtons(video.choices, rule);
  player.load([video.film]);
  player.play();
  openedAt = performance.now();
  setTimeout(drawVerdicts, GLANCE_MS + 20);
}

function draw() {
  const total = state.verdicts.length, done = state.verdicts.filter(Boolean).length;
  $("work").hidden = $("finish").hidden = state.final;
  $("progress").textContent = `${done} of ${total} judged`;
  if (state.final) {
    $("title").textContent = "Judging is done";
    return say("The verdicts are final, and the run has its results. You can close this page.");
  }

  say(state.unrun && done === total ? `Trials that have yet to be run: ${state.unrun}. Judge again after them.` : "");
  $("title").textContent = `Video ${place + 1} of ${total}${state.twin ? ", from the twin" : ""}`;
  $("instruction").textContent = video ? `“${video.instruction}”` : "This video cannot be shown.";
  $("hint").textContent = video?.hint ?? "";
  $("rule").textContent = video?.rule ?? "";
  if (!video) $("readout").textContent = state.verdicts[place] ? `Its saved verdict is: ${state.labels[state.verdicts[place]]}.` : "";
  $("previous").disabled = place === 0;
  $("next").disabled = place === total - 1;
  $("hold").disabled = !video;
  $("finish").disabled = done < total || state.unrun > 0;
  drawVerdicts();
}

function drawVerdicts() {
  const seen = endShown || Boolean(state.verdicts[place]);
  $("unseen").hidden = seen || !video;
  for (const button of $("verdicts").children) {
    button.disabled = busy || !seen || performance.now() - openedAt < GLANCE_MS;
    button.ariaPressed = String(button.value === state.verdicts[place]);
  }
}

// Each change says what this page was showing. The server refuses it if another page has moved on.
const rule = (outcome) => act(async () => {
  ({ state } = await call(`video/${place}/${outcome}`, {}, { shown: state.verdicts[place] }));
  const later = state.verdicts.indexOf(null, place), next = later < 0 ? state.verdicts.indexOf(null) : later;
  if (next >= 0) await open(next).catch((error) => { throw new Error(`Your verdict was saved. ${error.message}`); });
});

function review() {
  const shown = state.verdicts;
  $("tally").replaceChildren(...[...new Set(shown)].map((value) => {
    const videos = shown.flatMap((each, index) => (each === value ? [index + 1] : []));
    const which = `video${videos.length > 1 ? "s" : ""} ${videos.join(", ")}`;
    return element("li", {}, `${state.labels[value]}: ${videos.length} (${which})`);
  }));
  $("confirm").disabled = true;
  const pause = setTimeout(() => { $("confirm").disabled = false; }, GLANCE_MS);
  $("review").onclose = () => clearTimeout(pause);
  $("confirm").onclick = () => {
    $("review").close();
    act(async () => { ({ state } = await call("finish", {}, { shown })); });
  };
  $("review").showModal();
}

export function start(first) {
  state = first.state;
  document.title = "Rollyard judging";
  $("previous").onclick = () => act(() => open(place - 1));
  $("next").onclick = () => act(() => open(place + 1));
  $("finish").onclick = () => { if (!busy) review(); };
  $("cancel").onclick = () => $("review").close();
  $("hold").onclick = () => { player.goTo(video.ending); player.play(); };
  player.addEventListener("frame", () => {
    $("readout").textContent = video?.captions[player.frame] ?? "";
    endShown ||= player.frame === player.last && player.lead.video.readyState > 0;
    drawVerdicts();
  });
  listenForKeys({ e: () => $("hold").click() });
  return act(() => open(Math.max(state.verdicts.indexOf(null), 0)));
}
