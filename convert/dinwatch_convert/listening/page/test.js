// The server decides what comes next. This page only plays it and sends the answer.
const $ = (id) => document.getElementById(id);
const RETRY_MS = 1000;

let code = localStorage.getItem("code");
let design, state, sound, rating, heard, audio, playing, timer;

// Waits for as long as the server is away, so that no answer is lost with it.
async function api(path, body, read = (response) => response.json()) {
  const headers = { "X-Code": code ?? "", "X-Invitation": location.hash.slice(1) };
  const options = body === undefined ? { headers } : { headers, method: "POST", body: JSON.stringify(body) };
  for (;;) {
    try {
      const response = await fetch(`api/${path}`, options);
      if (response.status < 500) {
        const result = response.ok ? await read(response) : null;
        $("problem").textContent = "";
        return result;
      }
    } catch {
      // as for a server error
    }
    $("problem").textContent = "The server is not answering. Keep this page open; the test will go on by itself.";
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

async function fetchSound(path) {
  const bytes = await api(path, undefined, (response) => response.arrayBuffer());
  return bytes && audio.decodeAudioData(bytes);
}

function show(id, focus) {
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== id;
  focus?.focus();
}

function stop() {
  clearInterval(timer);
  if (!playing) return;
  playing.onended = null;
  playing.stop();
  playing = null;
}

function play(buffer, loop = false) {
  stop();
  audio.resume();
  playing = new AudioBufferSourceNode(audio, { buffer, loop });
  playing.connect(audio.destination);
  playing.start();
}

async function begin() {
  audio ??= new AudioContext({ sampleRate: 48000 });
  design = await api("design");
  if (!design) {
    $("problem").textContent = "That code does not belong to this test.";
    return;
  }
  localStorage.setItem("code", code);
  state = await api("state");
  $("who").textContent = `Listener ${state.listener}`;
  $("own-code").textContent = code.match(/.{4}/g).join(" ");
  $("reference-db").textContent = `${design.reference_db} dB(A)`;
  buildScale();
  if (state.trial === state.trials) go(state);
  else show("level", $("reference"));
}

function buildScale() {
  const anchored = design.protocol === "anchored";
  $("question").textContent = anchored
    ? "How annoying is the second sound, compared with the first?"
    : "How much does this sound bother, disturb or annoy you?";
  $("keys").textContent = anchored ? "Press 1 to 7" : "Press 0 to 9, T for ten,";
  $("scale").replaceChildren(...design.scale.map(([value, words], index) => {
    const button = document.createElement("button");
    const label = document.createElement("small");
    label.textContent = anchored ? `${words} annoying` : words;
    button.append(anchored ? index + 1 : value, label);
    button.setAttribute("role", "radio");
    button.dataset.key = anchored ? index + 1 : value === 10 ? "t" : value;
    button.tabIndex = -1;
    button.onclick = () => choose(index);
    return button;
  }));
}

function choose(index) {
  rating = index;
  [...$("scale").children].forEach((button, each) => {
    button.setAttribute("aria-checked", each === index);
    button.disabled = !heard;
  });
  $("next").disabled = index === null || !heard;
  $("replay").disabled = !heard;
}

function playTrial() {
  play(sound);
  const began = audio.currentTime;
  const describe = () => {
    const second = audio.currentTime - began >= design.anchor_s + design.pause_s;
    $("playing").textContent = design.anchor_s ? `Playing the ${second ? "second" : "first"} sound…` : "Playing…";
  };
  describe();
  timer = setInterval(describe, 100);
  playing.onended = () => {
    stop();
    heard = true;
    $("playing").textContent = "Your answer, please.";
    choose(rating);
  };
}

async function go(next) {
  stop();
  state = next;
  if (state.step === "trial") {
    heard = false;
    choose(null);
    $("count").textContent = state.is_practice
      ? `Practice ${state.trial + 1} of ${state.practice}: this answer does not count`
      : `Sound ${state.trial - state.practice + 1} of ${state.trials - state.practice}`;
    $("progress").value = state.trial / state.trials;
    $("playing").textContent = "Loading…";
    show("trial");
    sound = await fetchSound(`sound/${state.trial}`);
    if (sound) playTrial();
    else go(await api("state"));
  } else if (state.step === "break") {
    const end = performance.now() + 1000 * state.rest_s;
    const tick = () => {
      const left = Math.max(0, Math.ceil((end - performance.now()) / 1000));
      $("rest").textContent = `${Math.floor(left / 60)}:${String(left % 60).padStart(2, "0")}`;
      if (!left && $("rested").disabled) setTimeout(() => $("rested").focus());
      $("rested").disabled = left > 0;
    };
    tick();
    timer = setInterval(tick, 250);
    show("break");
  } else if (state.step === "questions") {
    $("fields").replaceChildren(...design.questions.map((question) => {
      const label = document.createElement("label");
      label.append(question, Object.assign(document.createElement("input"), { maxLength: 500 }));
      return label;
    }));
    show("questions", $("fields").querySelector("input"));
  } else {
    show("done");
  }
}

$("join").onclick = async () => {
  $("join").disabled = true;
  const joined = await api("listeners", {});
  $("join").disabled = false;
  if (joined) {
    code = joined.code;
    begin();
  } else {
    $("problem").textContent = "You cannot join. Open the whole link that the organiser gave you.";
  }
};
$("continue").onclick = () => {
  code = localStorage.getItem("code");
  begin();
};
$("resume").onsubmit = (event) => {
  event.preventDefault();
  code = $("code").value.toUpperCase().replace(/[^A-Z0-9]/g, "");
  begin();
};
$("reference").onclick = async () => {
  play(await fetchSound("reference"), true);
  $("level-set").disabled = false;
  $("level-set").focus();
};
$("level-set").onclick = $("rested").onclick = async () => go(await api("state"));
$("replay").onclick = playTrial;
$("next").onclick = async () => {
  const answer = { trial: state.trial, rating: design.scale[rating][0] };
  stop();
  heard = false;
  choose(rating);
  go(await api("answers", answer));
};
$("replies").onsubmit = async (event) => {
  event.preventDefault();
  go(await api("replies", [...$("fields").querySelectorAll("input")].map((input) => input.value)));
};
$("leave").onclick = () => {
  localStorage.removeItem("code");
  location.reload();
};

document.onkeydown = (event) => {
  if ($("trial").hidden || !heard || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  const last = design.scale.length - 1;
  const step = { arrowleft: -1, arrowright: 1 }[key];
  if (step) choose(rating === null ? last / 2 : Math.min(last, Math.max(0, rating + step)));
  else if (key === "r") $("replay").click();
  else if (key === "enter" && event.target !== $("replay")) {
    event.preventDefault();
    $("next").click();
  } else [...$("scale").children].find((button) => button.dataset.key === key)?.click();
};

$("continue").hidden = !code;
$("join").classList.toggle("main", !code);
show("welcome", $(code ? "continue" : "join"));
