// Plays the videos within it in step, under one set of controls. A film has `src`, `rate`,
// `frames` and any `failure` time. A "frame" event tells of each frame that is shown.
customElements.define("rollout-player", class extends HTMLElement {
  tracks = [];
  playing = false;
  frame = 0;

  connectedCallback() {
    if (this.querySelector(".controls")) return;
    this.querySelector(".screens").insertAdjacentHTML("afterend", `<div class="controls">
      <button class="play">Play</button>
      <button class="back" aria-label="Previous frame">‹</button>
      <button class="on" aria-label="Next frame">›</button>
      <input type="range" min="0" max="0" value="0" aria-label="Time" autocomplete="off">
      <output aria-live="off"></output>
      <button class="failure" hidden>Go to the failure</button>
    </div>`);
    const part = (name) => this.querySelector(`.controls ${name}`);
    [this.button, this.slider, this.clock] = [".play", "input", "output"].map(part);
    this.button.onclick = () => this.toggle();
    part(".back").onclick = () => this.step(-1);
    part(".on").onclick = () => this.step(1);
    part(".failure").onclick = () => this.toFailure();
    this.slider.oninput = () => this.stopAt(this.slider.valueAsNumber);
  }

  load(films) {
    this.pause();
    const videos = [...this.querySelectorAll("video")];
    this.tracks = films.flatMap((film, index) => (film ? [{ ...film, video: videos[index] }] : []));
    videos.forEach((video, index) => {
      video.hidden = !films[index];
      if (films[index]) Object.assign(video, { muted: true, playsInline: true, src: films[index].src });
    });
    for (const track of this.tracks) track.video.onloadedmetadata = track.video.onseeked = () => this.catchUp(track);
    const lasts = (track) => track.frames / track.rate;
    this.lead = this.tracks.toSorted((one, other) => lasts(other) - lasts(one))[0];
    this.querySelector(".controls").hidden = !this.lead;
    if (!this.lead) return;
    this.slider.max = this.last;
    this.markFailure(this.tracks.find((track) => track.failure != null)?.failure);
    this.seek(0);
  }

  get last() { return this.lead.frames - 1; }
  get time() { return this.lead ? this.frame / this.lead.rate : 0; }

  markFailure(time) {
    this.failure = time;
    this.querySelector(".controls .failure").hidden = time == null;
  }

  toFailure() { if (this.failure != null) this.goTo(this.failure); }
  goTo(time) { if (this.lead) this.stopAt(Math.round(time * this.lead.rate)); }
  step(frames) { if (this.lead) this.stopAt(this.frame + frames); }
  toggle() { this.playing ? this.pause() : this.play(); }

  stopAt(frame) {
    this.pause();
    this.seek(frame);
  }

  seek(frame) {
    this.show(frame);
    for (const track of this.tracks) {
      // To the middle of a frame, since its edge may round to the one before.
      track.wanted = (Math.min(Math.round(this.time * track.rate), track.frames - 1) + 0.5) / track.rate;
      this.catchUp(track);
    }
  }

  // One seek at a time: Chromium may never end one that interrupts another.
  catchUp(track) {
    const { video, wanted } = track;
    if (wanted == null || video.seeking || video.readyState < video.HAVE_METADATA) return;
    track.wanted = null;
    video.currentTime = wanted;
  }

  play() {
    if (!this.lead) return;
    this.pause();
    if (this.frame === this.last) this.seek(0);
    this.setPlaying(true);
    for (const { video, rate, frames } of this.tracks) {
      // A pause or a new film may come before it has begun.
      if (this.time * rate < frames - 1) video.play().catch(() => {});
    }
    this.follow();
  }

  pause() {
    if (!this.playing) return;
    this.setPlaying(false);
    cancelAnimationFrame(this.request);
    for (const { video } of this.tracks) video.pause();
    this.seek(this.frame);
  }

  follow() {
    const now = this.lead.wanted ?? this.lead.video.currentTime;
    this.show(Math.floor(now * this.lead.rate));
    if (this.frame === this.last) return this.pause();
    for (const { video } of this.tracks) {
      const isAdrift = Math.abs(video.currentTime - now) > 0.15 && now < video.duration;
      if (isAdrift && !video.seeking) video.currentTime = now;
    }
    this.request = requestAnimationFrame(() => this.follow());
  }

  show(frame) {
    this.slider.value = this.frame = Math.max(0, Math.min(frame, this.last));
    const seconds = (each) => (each / this.lead.rate).toFixed(this.lead.rate > 10.5 ? 2 : 1);
    this.clock.value = this.slider.ariaValueText = `${seconds(this.frame)} of ${seconds(this.last)} s`;
    this.dispatchEvent(new Event("frame"));
  }

  setPlaying(playing) {
    this.playing = playing;
    this.button.textContent = playing ? "Pause" : "Play";
  }
});
