// The interactive map, the table of targets and their cards. Users' names only ever reach the page as textContent.
"use strict";
document.documentElement.classList.add("scripted");

addEventListener("DOMContentLoaded", async () => {
  const data = JSON.parse(document.getElementById("map-data").textContent);
  const [frame, chooser, legend, readout] = ["map", "layer", "legend", "readout"].map((id) => document.getElementById(id));
  const cards = [...document.querySelectorAll(".card")];
  const rows = [...document.querySelectorAll("#targets tbody tr")];
  const REACH = 16; // pixels, within which a click or the pointer finds a mark
  const RED = "#e8112d";

  async function unpack(layer) {
    const bytes = Uint8Array.from(atob(layer.steps), (letter) => letter.charCodeAt(0));
    const buffer = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
    const codes = layer.readings.length < 256 ? new Uint8Array(buffer) : new Uint16Array(buffer);
    for (let at = 1; at < codes.length; at++) codes[at] += codes[at - 1];
    layer.codes = codes;
  }

  function make(tag, text, parent) {
    const element = parent.appendChild(document.createElement(tag));
    element.textContent = text;
    return element;
  }

  await Promise.all(data.layers.map(unpack));
  Bokeh.logger.set_level("error");
  const { ndarray } = Bokeh.require("core/util/ndarray");
  const [xRange, yRange] = data.size.map((end) => new Bokeh.Range1d({ start: 0, end }));
  const wheel = new Bokeh.WheelZoomTool({ zoom_on_axis: false, maintain_focus: false });
  const plot = Bokeh.Plotting.figure({
    x_range: xRange, y_range: yRange, sizing_mode: "stretch_both", tools: ["pan", wheel], toolbar_location: null,
    x_axis_type: null, y_axis_type: null, min_border: 0, background_fill_color: "#eef0f2", outline_line_color: null,
  });
  plot.toolbar.active_scroll = wheel;
  plot.add_layout(new Bokeh.ScaleBar({ range: xRange, unit: "m", location: "bottom_left", bar_length: 0.2 }));

  const picture = new Bokeh.ColumnDataSource({ data: { image: [], x: [], y: [], dw: [], dh: [] } });
  const fields = Object.fromEntries(Object.keys(picture.data).map((field) => [field, { field }]));
  plot.image_rgba({ ...fields, source: picture });
  const lines = (rings, look) => plot.multi_line({ xs: rings.map(([x]) => x), ys: rings.map(([, y]) => y), ...look });
  const places = (some) => ({ x: some.map(({ at }) => at[0]), y: some.map(({ at }) => at[1]) });
  const ring = { fill_alpha: 0, line_color: RED };
  const leading = data.targets.slice(0, 10);
  const marks = {
    licences: [lines(data.licences, { line_color: "white", line_width: 4 }), lines(data.licences, { line_color: "black", line_width: 2 })],
    points: [plot.scatter({ ...data.points, marker: "triangle", size: data.names.length > 300 ? 5 : 9, fill_color: "white", line_color: "black" })],
    targets: [
      lines(data.targets.flatMap((target) => target.rings), { line_color: RED, line_width: 1.5 }),
      plot.scatter({ ...places(leading), ...ring, size: 18, line_width: 2 }),
      plot.text({
        ...places(leading), text: leading.map(({ label }) => label), x_offset: 11, y_offset: -6, text_font_size: "13px",
        text_font_style: "bold", text_color: "black", background_fill_color: "white", padding: 1,
      }),
    ],
  };
  const chosen = plot.scatter({ x: [], y: [], ...ring, line_color: "white", size: 28, line_width: 3 });

  function look(x, y, metresAPixel) {
    const [across, down] = [frame.clientWidth, frame.clientHeight].map((pixels) => (pixels * metresAPixel) / 2);
    xRange.setv({ start: x - across, end: x + across });
    yRange.setv({ start: y - down, end: y + down });
  }
  const middle = (range) => (range.start + range.end) / 2;
  let width = frame.clientWidth;
  const scale = () => (xRange.end - xRange.start) / width;
  const wholeScale = () => 1.02 * Math.max(data.size[0] / frame.clientWidth, data.size[1] / frame.clientHeight);
  const zoom = (factor) => look(middle(xRange), middle(yRange), scale() * factor);
  const showAll = () => look(data.size[0] / 2, data.size[1] / 2, wholeScale());

  function showLayer() {
    const layer = data.layers[chooser.value];
    const palette = new Uint8Array(4 * (layer.colours.length + 1));
    layer.colours.forEach((colour, at) => palette.set([1, 3, 5].map((i) => parseInt(colour.slice(i, i + 2), 16)).concat(255), 4 * at + 4));
    const colours = new Uint32Array(palette.buffer);
    const image = ndarray(Uint32Array.from(layer.codes, (code) => colours[code]), { dtype: "uint32", shape: layer.shape });
    const [west, south, east, north] = layer.box;
    picture.data = { image: [image], x: [west], y: [south], dw: [east - west], dh: [north - south] };
    legend.replaceChildren();
    for (const [colour, words] of layer.key) make("span", words, legend).style.borderLeftColor = colour;
  }

  function under(event) {
    const box = frame.getBoundingClientRect();
    return [xRange.start + (event.clientX - box.left) * scale(), yRange.end - (event.clientY - box.top) * scale()];
  }

  function nearest(xs, ys, [x, y]) {
    const gaps = xs.map((own, at) => Math.hypot(own - x, ys[at] - y));
    const least = gaps.reduce((one, other) => Math.min(one, other), REACH * scale());
    return gaps.indexOf(least);
  }

  function targetAt([x, y]) {
    const within = (values, value) => Math.min(...values) <= value && value <= Math.max(...values);
    const inside = data.targets.findIndex(({ rings }) => rings.some(([xs, ys]) => within(xs, x) && within(ys, y)));
    return inside >= 0 ? inside : nearest(places(data.targets).x, places(data.targets).y, [x, y]);
  }

  function read(event) {
    const place = under(event);
    readout.replaceChildren();
    const xy = place.map((metres, axis) => (data.corner[axis] + metres / data.metres[axis]).toFixed(data.decimals));
    const [point, target] = [nearest(data.points.x, data.points.y, place), targetAt(place)];
    const named = [target >= 0 && `Target ${data.targets[target].label}`, point >= 0 && data.names[point], `${xy.join(", ")} (${data.crs})`];
    make("p", named.filter(Boolean).join(" · "), readout);
    const shown = data.layers[chooser.value];
    for (const layer of [shown, ...data.layers.filter((other) => other !== shown)]) {
      const [west, south, east, north] = layer.box;
      const [height, across] = layer.shape;
      const [col, row] = [((place[0] - west) / (east - west)) * across, ((place[1] - south) / (north - south)) * height].map(Math.floor);
      const code = col >= 0 && col < across && row >= 0 && row < height ? layer.codes[row * across + col] : 0;
      make("b", code ? layer.readings[code - 1] : "no data", make("span", `${layer.title} `, readout));
    }
  }

  function choose(at, travel) {
    cards.forEach((card, own) => card.classList.toggle("chosen", own === at));
    rows.forEach((row, own) => row.setAttribute("aria-selected", own === at));
    const target = data.targets[at];
    chosen.data_source.data = places([target]);
    if (travel) look(...target.at, Math.min(scale(), wholeScale() / 4));
  }

  for (const group of new Set(data.layers.map((layer) => layer.group))) {
    const options = make("optgroup", "", chooser);
    options.label = group;
    data.layers.forEach((layer, at) => layer.group === group && (make("option", layer.title, options).value = at));
  }
  chooser.onchange = showLayer;
  for (const box of document.querySelectorAll("#switches input")) {
    box.onchange = () => marks[box.name].forEach((mark) => (mark.visible = box.checked));
  }
  document.getElementById("closer").onclick = () => zoom(0.5);
  document.getElementById("farther").onclick = () => zoom(2);
  document.getElementById("whole").onclick = showAll;

  let pressed = [0, 0];
  frame.addEventListener("pointerdown", (event) => (pressed = [event.clientX, event.clientY]), true);
  frame.addEventListener("pointermove", read, true);
  frame.addEventListener("pointerup", (event) => {
    if (Math.hypot(event.clientX - pressed[0], event.clientY - pressed[1]) > 5) return; // a drag
    read(event);
    const at = marks.targets[0].visible ? targetAt(under(event)) : -1;
    if (at < 0) return;
    choose(at, false);
    cards[at]?.scrollIntoView({ block: "nearest" });
  }, true);
  rows.forEach((row, at) => {
    row.onclick = () => {
      choose(at, true);
      cards[at].scrollIntoView({ block: "nearest" });
    };
    row.onkeydown = (event) => event.key === "Enter" && row.click();
  });

  function sortBy(column, rising) {
    const value = (row) => row.cells[column].dataset.value;
    const order = (one, other) => value(one) - value(other) || value(one).localeCompare(value(other));
    rows[0].parentNode.append(...[...rows].sort((one, other) => (rising ? order(one, other) : order(other, one))));
    document.querySelectorAll("#targets th").forEach((heading, own) => {
      heading.setAttribute("aria-sort", own !== column ? "none" : rising ? "ascending" : "descending");
    });
  }
  document.querySelectorAll("#targets th").forEach((heading, column) => {
    heading.onclick = () => sortBy(column, heading.getAttribute("aria-sort") !== "ascending");
  });
  addEventListener("beforeprint", () => rows.length && sortBy(0, true));

  showAll();
  showLayer();
  if (cards.length) choose(0, false);
  await Bokeh.Plotting.show(plot, frame);
  new ResizeObserver(() => {
    if (!frame.clientWidth) return;
    const held = scale();
    width = frame.clientWidth;
    look(middle(xRange), middle(yRange), held);
  }).observe(frame);
  frame.dataset.ready = true;
});
