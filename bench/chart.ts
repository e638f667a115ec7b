// `node bench/chart.ts`: draws docs/images/performance.svg from the figures in docs/performance.md.
import { readFileSync, writeFileSync } from "node:fs";

const MEASURES = [
  "Ctrl-C to prompt under a flood, client drawing 1 MB/s",
  "Ctrl-C to prompt under a build log, 8 Mbit/s link",
  "20 MB of build log, every byte delivered (tmux skips)",
  "Echo p50, keys 10 ms apart",
];
const CONTENDERS = ["Baton", "ttyd", "ttyd+tmux", "WeTTY"];
const [WIDTH, LABEL_WIDTH, BAR_MAX, ROW, GAP] = [640, 90, 430, 19, 34];

const rows = readFileSync("docs/performance.md", "utf8")
  .split("\n")
  .map((line) => line.split("|").map((cell) => cell.trim()));

function panel(measure: string, top: number): string {
  const [, , own, others] = rows.find(([, name]) => name === measure) ?? [];
  if (!own || !others) throw new Error(`docs/performance.md has no row "${measure}".`);
  const figures = [`Baton ${own.replace(" ms", "")}`, ...others.split("; ")];
  const bars = CONTENDERS.map((name) => {
    const text = figures.find((figure) => figure.startsWith(`${name} `))?.slice(name.length + 1) ?? "";
    return { name, text, ms: Number(text.replace(/[^\d.]/g, "")) };
  });
  const longestMs = Math.max(...bars.map(({ ms }) => ms));
  const drawn = bars.map(({ name, text, ms }, index) => {
    const [y, width] = [top + (index + 1) * ROW, Math.max(1, Math.round((ms / longestMs) * BAR_MAX))];
    return `<text x="12" y="${y}">${name}</text><rect x="${LABEL_WIDTH}" y="${y - 11}" width="${width}" height="13" fill="${index === 0 ? "#e8913a" : "#9aa0ab"}"/><text x="${LABEL_WIDTH + width + 6}" y="${y}">${text} ms</text>`;
  });
  return [`<text x="12" y="${top}" font-weight="bold">${measure}</text>`, ...drawn].join("\n");
}

const panelHeight = CONTENDERS.length * ROW + GAP;
const panels = MEASURES.map((measure, index) => panel(measure, 24 + index * panelHeight));
writeFileSync(
  "docs/images/performance.svg",
  `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${MEASURES.length * panelHeight + 6}" font-family="sans-serif" font-size="12">
<title>Baton against ttyd, ttyd with tmux, and WeTTY. Shorter is better.</title>
<rect width="100%" height="100%" fill="#fff"/>
${panels.join("\n")}
</svg>
`,
);
