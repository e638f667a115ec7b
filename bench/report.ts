/** A measured value. A `censored` one was cut off, and the true value is larger. */
export type Figure = number | { censored: number };

export type Row = {
  measure: string;
  unit: string;
  baton: Figure;
  /** Peers, floors and baselines from the same run. */
  others?: Record<string, Figure>;
  /** Which of `others` the ratio is taken against. */
  against?: string;
  target?: { text: string; met(ratio: number, baton: number): boolean };
};

type Target = NonNullable<Row["target"]>;

export const ratioAtMost = (limit: number): Target => ({ text: `≤ ${limit}x`, met: (ratio) => ratio <= limit });
export const ratioAtLeast = (limit: number): Target => ({ text: `≥ ${limit}x`, met: (ratio) => ratio >= limit });
export const atMost = (limit: number, unit: string): Target => ({
  text: `≤ ${limit} ${unit}`,
  met: (_, baton) => baton <= limit,
});
export const ratioOrRate = (ratioMin: number, rateMin: number): Target => ({
  text: `≥ ${ratioMin}x or ${rateMin} MB/s`,
  met: (ratio, baton) => ratio >= ratioMin || baton >= rateMin,
});

export const amount = (figure: Figure): number => (typeof figure === "number" ? figure : figure.censored);

/** The name of the best figure: the lowest by default. */
export function best(figures: Record<string, Figure>, pick = Math.min): string {
  const value = pick(...Object.values(figures).map(amount));
  return Object.entries(figures).find(([, figure]) => amount(figure) === value)?.[0] as string;
}

export const TABLE_HEAD = "| Measure | Baton | Same run | Ratio | Target | Result |\n|---|---|---|---|---|---|";

const digits = (value: number): string => value.toLocaleString("en-US", { maximumSignificantDigits: 3 });
const show = (figure: Figure): string => (typeof figure === "number" ? "" : "over ") + digits(amount(figure));

export function formatRow({ measure, unit, baton, others = {}, against, target }: Row): string {
  const reference = against === undefined ? undefined : others[against];
  const ratio = reference === undefined ? Number.NaN : amount(baton) / amount(reference);
  const met = typeof baton === "number" && target?.met(ratio, baton);
  const cells = [
    measure,
    `${show(baton)} ${unit}`,
    Object.entries(others)
      .map(([name, figure]) => `${name} ${show(figure)}`)
      .join("; "),
    reference === undefined ? "" : `${digits(ratio)}x ${against}`,
    target?.text ?? "",
    target ? (met ? "pass" : "**miss**") : "",
  ];
  return `| ${cells.join(" | ")} |`;
}
