// What the viewer asks of the page around its canvas. page.rs declares the same functions.

export function fragment() {
  return location.hash.slice(1);
}

export function setFragment(text) {
  history.replaceState(null, "", `#${text}`);
}

export function describe(title, status, isBusy) {
  document.title = title;
  const line = document.getElementById("status");
  line.ariaBusy = isBusy;
  // A screen reader would say it again.
  if (line.textContent !== status) line.textContent = status;
}

export function warnOnLeaving(warns) {
  window.onbeforeunload = warns ? (event) => event.preventDefault() : null;
}

export function afterPaint() {
  return new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
}

const picker = Object.assign(document.createElement("input"), { type: "file" });

export function chooseFile() {
  picker.value = "";
  picker.click();
}

export function onFile(receive) {
  const read = (file) =>
    file?.arrayBuffer().then(
      (contents) => receive(file.name, new Uint8Array(contents), ""),
      (error) => receive(file.name, undefined, error.message),
    );
  picker.onchange = () => read(picker.files[0]);
  // A drop is taken before it reaches egui, which would give the viewer only its name.
  const drop = (event) => {
    event.preventDefault();
    event.stopPropagation();
    read(event.dataTransfer.files[0]);
  };
  addEventListener("drop", drop, { capture: true });
}

export function download(name, contents) {
  const href = URL.createObjectURL(new Blob([contents]));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
