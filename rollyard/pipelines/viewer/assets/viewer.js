import { call, say } from "./page.js";

try {
  const state = await call("state");
  document.body.dataset.mode = state.mode;
  const { start } = await import(state.mode === "judging" ? "./judging.js" : "./browsing.js");
  await start(state);
} catch (error) {
  say(error.message);
}
