/** One safety check, taken out on purpose. */
export type Break = {
  name: string;
  /** Under src/. */
  file: string;
  /** Occurs exactly once in the file. */
  text: string;
  becomes: string;
  /** The test that must then fail: its file under test/, and part of its title. It must be harmless without the check. */
  test: string;
  title: string;
};

type Check = [name: string, file: string, text: string, becomes: string];

export const caughtBy = (test: string, title: string, ...checks: Check[]): Break[] =>
  checks.map(([name, file, text, becomes]) => ({ name, file, text, becomes, test: `${test}.test.ts`, title }));
