// Runs in a page that holds a report in frames of several widths, and prints what is amiss in each.

function overlap(a, b) {
  const across = Math.min(a.right, b.right) - Math.max(a.left, b.left);
  const down = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
  // A text's box is taller than its letters.
  return across > 0.25 * Math.min(a.height, b.height, a.width, b.width) && down > 0.3 * Math.min(a.height, b.height);
}

function pictureFaults(svg) {
  const frame = svg.getBoundingClientRect();
  const texts = [...svg.querySelectorAll("text")].map((text) => [text.textContent, text.getBoundingClientRect()]);
  const faults = [];
  texts.forEach(([words, box], index) => {
    const beyond = Math.max(frame.left - box.left, box.right - frame.right, frame.top - box.top, box.bottom - frame.bottom);
    if (beyond > 2) faults.push(`cut off: ${words}`);
    for (const [other, otherBox] of texts.slice(index + 1)) {
      if (overlap(box, otherBox)) faults.push(`overlap: ${words} | ${other}`);
    }
  });
  return faults;
}

function measure(frame) {
  const page = frame.contentDocument;
  page.querySelectorAll("details").forEach((details) => (details.open = true));
  const pictures = [...page.querySelectorAll("figure svg")];
  const faults = pictures.flatMap(pictureFaults);
  for (const table of page.querySelectorAll("table")) {
    if (table.offsetWidth > table.parentElement.clientWidth + 1) faults.push(`too wide: ${table.rows[0].textContent}`);
  }
  if (page.documentElement.scrollWidth > page.documentElement.clientWidth) faults.push("the page scrolls sideways");
  return { faults, pictures: pictures.length, text: page.body.innerText };
}

addEventListener("load", () => {
  const results = [...document.querySelectorAll("iframe")].map(measure);
  document.body.textContent = `RESULTS${JSON.stringify(results)}END`;
});
