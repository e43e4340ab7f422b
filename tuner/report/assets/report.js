// Draws the report's charts with Chart.js. Stored text reaches the page only as text nodes.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const winnerRows = document.querySelectorAll(".winners tbody tr");
const COLOURS = ["#1f6feb", "#d9730d", "#1a7f5a", "#9b4dca", "#c62f4b", "#0e8aa0"];
const ROOF_COLOURS = ["#222b36", "#9aa3b0", "#8a5a2b", "#6b5bb5", "#4f9aa8", "#b3a13c", "#c98aa0"];
const GREY = "#8a94a3";

const digits = (value) => String(Number(value.toPrecision(3)));
const colour = (index) => COLOURS[index % COLOURS.length];
const points = (pairs) => pairs.map(([x, y]) => ({ x, y }));

function timeText(ms) {
    if (ms >= 1000) return `${digits(ms / 1000)} s`;
    if (ms >= 1) return `${digits(ms)} ms`;
    return ms >= 1e-3 ? `${digits(ms * 1e3)} µs` : `${digits(ms * 1e6)} ns`;
}

function add(parent, tag, text, className) {
    const element = parent.appendChild(document.createElement(tag));
    if (text !== undefined) element.textContent = text;
    if (className) element.className = className;
    return element;
}

// Empties a section's body and returns it.
function clear(id) {
    const body = document.querySelector(`#${id} > div`);
    body.querySelectorAll("canvas").forEach((canvas) => Chart.getChart(canvas).destroy());
    body.replaceChildren();
    return body;
}

const say = (id, text) => add(clear(id), "p", text, "empty");

// Fills a section's menu, and shows the item at `first`.
function offer(id, items, label, show, first = 0) {
    const menu = document.querySelector(`#${id} select`);
    menu.replaceChildren(...items.map((item) => new Option(label(item))));
    menu.hidden = !items.length;
    menu.selectedIndex = first;
    menu.onchange = () => show(items[menu.selectedIndex]);
    menu.onchange();
}

function draw(parent, type, chartData, scales, describe, legend = true) {
    const canvas = add(add(parent, "div", undefined, "chart"), "canvas");
    const labels = { boxWidth: 10, boxHeight: 10 };
    const plugins = { legend: { display: legend, labels }, tooltip: { callbacks: { label: describe } } };
    const options = { animation: false, maintainAspectRatio: false, scales, plugins };
    return new Chart(canvas, { type, data: chartData, options });
}

const series = (label, values, tint, more) => ({
    label, data: values, borderColor: tint, backgroundColor: tint, borderWidth: 2, ...more,
});
const line = (label, values, tint, more) =>
    series(label, values, tint, { showLine: true, pointRadius: 0, pointHitRadius: 6, ...more });

const axis = (text, more) => ({ title: { display: Boolean(text), text }, ...more });

// Round ticks, from the coarsest ladder that gives at least three.
function logAxis(text, format = digits, more = {}) {
    const afterBuildTicks = (scale) => {
        const ladders = [[1], [1, 2, 5], [1, 1.5, 2, 3, 5, 7]].map((steps) => {
            const values = [];
            for (let power = Math.floor(Math.log10(scale.min)); 10 ** power <= scale.max; power++)
                values.push(...steps.map((step) => step * 10 ** power));
            return values.filter((value) => value >= scale.min && value <= scale.max);
        });
        const even = [scale.min, Math.sqrt(scale.min * scale.max), scale.max];
        scale.ticks = (ladders.find((values) => values.length >= 3) ?? even).map((value) => ({ value }));
    };
    return axis(text, { type: "logarithmic", afterBuildTicks, ticks: { callback: format }, ...more });
}

const around = (values, margin) => ({ min: Math.min(...values) / margin, max: Math.max(...values) * margin });

// An axis for times up to `last` seconds, and the seconds in its unit.
function clock(text, last) {
    const [unit, size] = last > 7200 ? ["hours", 3600] : last > 300 ? ["minutes", 60] : ["seconds", 1];
    return [axis(`${unit} ${text}`, { type: "linear", max: last / size || 1, ticks: { includeBounds: false } }), size];
}

const deviceKey = (row) => JSON.stringify([row.backend, row.device, row.machine, row.threads]);

// Reads slope up to the highest peak, and peaks run on from the fastest read.
function roofs(ceilings, { min, max }) {
    const highest = (reads) => Math.max(0, ...ceilings.filter((c) => (c.kind === "read") === reads).map((c) => c.rate));
    return ceilings.map(({ kind, level, rate }, index) => {
        const style = { borderWidth: 1.5, borderDash: level ? [5, 4] : [] };
        const tint = ROOF_COLOURS[index % ROOF_COLOURS.length];
        if (kind !== "read") {
            const start = highest(true) ? Math.max(min, rate / highest(true)) : min;
            return line(`${kind} ${digits(rate)} Gop/s`, points([[start, rate], [max, rate]]), tint, style);
        }
        const end = highest(false) ? Math.min(max, highest(false) / rate) : max;
        const label = `${level ?? "memory"} ${digits(rate)} GB/s`;
        return line(label, points([[min, min * rate], [end, end * rate]]), tint, style);
    });
}

function showRoofline(winners) {
    if (!winners) return say("roofline", "No winner has counts of operations and bytes.");
    const ceilings = data.ceilings.filter((ceiling) => deviceKey(ceiling) === deviceKey(winners[0]));
    const place = (winner) => ({
        x: winner.flops / winner.bytes,
        y: winner.flops / (winner.kernel_ms ?? winner.time_ms) / 1e6,
        name: `${winner.op} ${winner.shape}`,
    });
    const range = around([1, ...winners.map((winner) => place(winner).x)], 4);
    const ops = [...new Set(winners.map((winner) => winner.op))];
    const datasets = ops.map((op, index) =>
        series(op, winners.filter((winner) => winner.op === op).map(place), colour(index), { pointRadius: 4 }));
    datasets.push(...roofs(ceilings, range));
    const heights = datasets.flatMap((dataset) => dataset.data.map((point) => point.y));
    const body = clear("roofline");
    draw(body, "scatter", { datasets },
        { x: logAxis("operations per byte", digits, range), y: logAxis("Gop/s", digits, around(heights, 1.5)) },
        ({ raw, dataset }) => (raw.name ? `${raw.name}: ${digits(raw.y)} Gop/s` : dataset.label));
    if (!ceilings.length)
        add(body, "p", `tune roofline --target ${winners[0].target} measures the ceilings.`, "empty");
}

const lastReading = (run) => Math.max(...[...run.sensors, ...run.controls].map((row) => row.seconds));

function showConditions(run) {
    if (!run) return say("conditions", "No sensors could be read during these runs.");
    const [x, unit] = clock("into the run", lastReading(run));
    const side = { position: "right", grid: { display: false }, grace: "10%" };
    const axes = {
        heat: axis("°C", { grace: "10%" }),
        clock: axis("MHz", { ...side, min: 0 }),
        drift: axis("control's time over its first", { ...side, suggestedMin: 0.9, suggestedMax: 1.1 }),
    };
    const datasets = [
        ["temperature", run.sensors, "temperature", "heat", COLOURS[4]],
        ["CPU", run.sensors, "cpu_mhz", "clock", COLOURS[0]],
        ["GPU", run.sensors, "gpu_mhz", "clock", COLOURS[2]],
        ["memory", run.sensors, "memory_mhz", "clock", COLOURS[3]],
        ["control", run.controls, "ratio", "drift", GREY],
    ].map(([label, rows, key, yAxisID, tint]) => {
        const values = rows.filter((row) => row[key] !== null).map((row) => ({ x: row.seconds / unit, y: row[key] }));
        return line(label, values, tint, { yAxisID, borderWidth: 1.5, pointRadius: values.length < 40 ? 2 : 0 });
    }).filter((dataset) => dataset.data.length);
    const scales = { x };
    for (const dataset of datasets) scales[dataset.yAxisID] = axes[dataset.yAxisID];
    Object.assign(scales[datasets[0].yAxisID], { position: "left", grid: {} });
    const body = clear("conditions");
    draw(body, "scatter", { datasets }, scales, ({ raw, dataset }) => `${dataset.label}: ${digits(raw.y)}`);
    if (!run.sensors.length) add(body, "p", "This machine showed no temperature or clocks.", "empty");
}

function showProgress(winner) {
    const { best, tried } = winner.progress;
    const last = Math.max(...[...best, ...tried].map(([seconds]) => seconds));
    const [x, unit] = clock("of tuning", last);
    const scaled = (pairs) => points(pairs.map(([seconds, time]) => [seconds / unit, time]));
    const datasets = [
        line("best so far", scaled([...best, [last, best.at(-1)[1]]]), COLOURS[0], { stepped: true }),
        series("variants tried", scaled(tried), `${GREY}88`, { pointRadius: 2, borderWidth: 0 }),
    ];
    if (winner.gain) {
        const time = winner.gain * winner.time_ms;
        datasets.push(line("default", scaled([[tried[0][0], time], [last, time]]), COLOURS[1], { borderDash: [5, 4], borderWidth: 1.5 }));
    }
    const times = datasets.flatMap((dataset) => dataset.data.map((point) => point.y));
    draw(clear("progress"), "scatter", { datasets }, { x, y: logAxis("", timeText, around(times, 1.1)) }, ({ raw }) => timeText(raw.y));
}

function showHeat({ heat, effects }) {
    if (!heat) return say("heat", "Fewer than two parameters vary.");
    // The parameter with more values goes down the side, where there is room.
    const flip = effects[1].values.length > effects[0].values.length;
    const [down, across] = flip ? [effects[1], effects[0]] : effects;
    const times = heat.flat().filter((time) => time !== null);
    const best = Math.min(...times);
    const span = Math.log(Math.max(...times) / best) || 1;
    const body = clear("heat");
    const table = add(add(body, "div", undefined, "scroll"), "table", undefined, "heat");
    const titles = add(table, "tr");
    add(titles, "th", `${down.name} ↓ ${across.name} →`);
    across.values.forEach(({ value }) => add(titles, "th", value));
    down.values.forEach(({ value }, i) => {
        const row = add(table, "tr");
        add(row, "th", value);
        across.values.forEach((_, j) => {
            const time = flip ? heat[j][i] : heat[i][j];
            const cell = add(row, "td", time === null ? "" : timeText(time));
            const slowness = Math.sqrt(Math.log(time / best) / span);
            cell.style.background = time === null ? "#fafafa" : `hsl(214, 75%, ${34 + 60 * slowness}%)`;
            cell.style.color = slowness < 0.35 ? "#fff" : "";
        });
    });
    add(body, "p", "The best time of each pair. Darker is faster; blank was not tried, or failed.", "empty");
}

function showEffects({ effects, count }) {
    if (!effects.length) return say("effects", "No parameter varies.");
    const body = clear("effects");
    const grid = add(body, "div", undefined, "multiples");
    const times = effects.flatMap(({ values }) => values.flatMap((v) => (v.count ? [v.best, v.median] : [])));
    for (const { name, share, values } of effects) {
        const panel = add(grid, "div");
        const title = add(panel, "h3");
        add(title, "b", name);
        title.append(` explains ${Math.round(100 * share)}%`);
        const datasets = [["best", COLOURS[0]], ["median", GREY]].map(([key, tint]) =>
            series(key, values.map((v) => v[key] ?? null), tint, { pointRadius: 2.5, borderWidth: 1.5 }));
        const describe = ({ raw, dataset, dataIndex }) =>
            `${dataset.label} ${timeText(raw)} of ${values[dataIndex].count}; ${values[dataIndex].failed} failed`;
        draw(panel, "line", { labels: values.map((v) => String(v.value)), datasets },
            { x: { offset: true, grid: { display: false } }, y: logAxis("", timeText, times.length ? around(times, 1.1) : {}) },
            describe, false);
    }
    add(body, "p", `Best (blue) and median (grey) time at each value, over ${count} results of the ` +
        "template chosen above. Shares are of the variance of log time, and overlap where the " +
        "search tried values together.", "empty");
}

function showSearch(winner) {
    if (!winner) return ["progress", "heat", "effects"].forEach((id) => say(id, "No winners yet."));
    data.winners.forEach((other, index) => winnerRows[index].classList.toggle("chosen", other === winner));
    showProgress(winner);
    offer("heat", winner.templates, (entry) => entry.template, (entry) => {
        showHeat(entry);
        showEffects(entry);
    });
}

function showAll() {
    const devices = new Map();
    for (const winner of data.winners.filter(({ flops, bytes }) => flops > 0 && bytes > 0))
        devices.set(deviceKey(winner), [...(devices.get(deviceKey(winner)) ?? []), winner]);
    const groups = [...devices.values()].sort((a, b) => b.length - a.length);
    offer("roofline", groups, ([{ target, device, machine, threads }]) => {
        const alike = groups.filter(([other]) => other.device === device).length > 1;
        return `${target}: ${device}${alike ? ` on ${machine}, ${threads} threads` : ""}`;
    }, showRoofline);
    const sensed = data.runs.some((run) => run.sensors.length);
    const lengths = data.runs.map((run) => (sensed && !run.sensors.length ? 0 : lastReading(run)));
    offer("conditions", data.runs, (run) => `run ${run.run}: ${run.target}, ${run.started}`, showConditions,
        lengths.indexOf(Math.max(...lengths)));

    const searches = data.winners.filter((winner) => winner.progress?.best.length);
    const sizes = searches.map((winner) => winner.progress.count);
    const several = new Set(searches.map((w) => w.device)).size > new Set(searches.map((w) => w.target)).size;
    offer("progress", searches, (w) => `${w.target}${several ? ` (${w.device})` : ""} ${w.op} ${w.shape}`,
        showSearch, sizes.indexOf(Math.max(...sizes)));

    const menu = document.querySelector("#progress select");
    searches.forEach((winner, index) => {
        const row = winnerRows[data.winners.indexOf(winner)];
        row.classList.add("searched");
        row.onclick = () => {
            menu.selectedIndex = index;
            menu.onchange();
            menu.scrollIntoView({ block: "center", behavior: "smooth" });
        };
    });
}

if (window.Chart) {
    Chart.defaults.font.size = 11;
    showAll();
} else {
    document.querySelectorAll("select").forEach((menu) => menu.remove());
    for (const section of document.querySelectorAll("section[id]"))
        say(section.id, "This tune was built without Chart.js (libjs-chart.js).");
}
document.body.dataset.drawn = document.querySelectorAll("canvas").length;
