/** One argument, so that the value is never read as a flag. yargs strips quotes that enclose it; a space keeps them. */
export const yargsOption = (flag: string, value: string): string =>
  `${flag}=${value}${/^(["']).*\1$/s.test(value) ? " " : ""}`;
