const films = JSON.parse(document.getElementById("films").textContent);

// A browser decodes only so many videos at once, so each is loaded as it comes into view.
const watcher = new IntersectionObserver((entries) => {
  for (const { target: player, isIntersecting } of entries) {
    if (!isIntersecting) player.pause();
    if (!isIntersecting || player.lead) continue;
    player.load([...player.querySelectorAll("video")].map((video) => films[video.dataset.film]));
    if (!matchMedia("(prefers-reduced-motion)").matches) player.play();
  }
});
for (const player of document.querySelectorAll("rollout-player")) watcher.observe(player);

// The filters are kept in the page's history, so that after Back they and the list agree.
const controls = [...document.querySelectorAll(".listing .filters [name]")];

function applyFilters() {
  for (const listing of document.querySelectorAll(".listing")) {
    const choices = [...listing.querySelectorAll(".filters select")].filter((each) => each.value);
    const words = listing.querySelector("[name=words]").value.toLowerCase();
    const rows = [...listing.querySelectorAll("details")];
    for (const row of rows) {
      const isChosen = choices.every((select) => row.dataset[select.name] === select.value);
      row.hidden = !(isChosen && row.querySelector("summary").textContent.toLowerCase().includes(words));
    }
    listing.querySelector(".shown").value = `${rows.filter((row) => !row.hidden).length} of ${rows.length} shown`;
  }
}

function keepFilters() {
  history.replaceState(controls.map((each) => each.value), "");
}

function restoreFilters() {
  if (history.state) controls.forEach((each, index) => { each.value = history.state[index] ?? ""; });
  keepFilters();
  applyFilters();
}

for (const control of controls) control.oninput = () => { keepFilters(); applyFilters(); };
onpageshow = onpopstate = restoreFilters;
