// Enough of the shell's grammar to see which programs a line runs, and with what. It never fails: text in another
// language comes out as commands that nothing recognises.

export type Word = {
  /** With quotes removed. What the shell would expand is left as it was written. */
  text: string;
  /** It holds a variable or a substitution, so its value is not known. */
  expands: boolean;
  /** It holds an unquoted wildcard or brace. */
  globs: boolean;
  /** The scripts inside its `$(…)`, `<(…)` and backticks. */
  scripts: string[];
};

export type Command = { words: Word[]; reads: Word[]; writes: Word[] };
export type Pipeline = Command[];

/** `plain` is false if a shell may read it otherwise: it has parentheses, a here-document or a quote that never closes. */
export type Script = { pipelines: Pipeline[]; plain: boolean };

const REDIRECTION = /\d?(?:&>>?|>>|>\||>&|<>|<<<|<<-?|<&|>|<)(?!\()/y;
const SEPARATOR = /&&|\|\||\|&?|[;&\n()]/y;
/** Interactive zsh has no comments, so one is read as words, unless its quote would then hide the lines that follow. */
const COMMENT_WITH_QUOTE = /#[^\n'"`\\]{0,1000}['"`\\][^\n]*/y;
const WORD_END = /[\s;&|()<>]/;

export const parseShell = (source: string): Script => new Parser(source).script();

class Parser {
  readonly #source: string;
  #at = 0;
  #plain = true;

  constructor(source: string) {
    this.#source = source;
  }

  script(): Script {
    const pipelines: Pipeline[] = [];
    let command: Command | undefined;
    let piped = false;
    const current = (): Command => {
      if (command) return command;
      command = { words: [], reads: [], writes: [] };
      if (!piped || pipelines.length === 0) pipelines.push([]);
      pipelines.at(-1)?.push(command);
      piped = false;
      return command;
    };

    while (this.#skipBlanks()) {
      if (this.#take(COMMENT_WITH_QUOTE)) {
        this.#plain = false;
        continue;
      }
      const redirection = this.#take(REDIRECTION);
      const separator = redirection ? undefined : this.#take(SEPARATOR);
      if (redirection) {
        if (/(?<!<)<<-?$/.test(redirection)) this.#plain = false;
        this.#skipBlanks();
        const target = this.#word();
        const joinsDescriptors = redirection.endsWith("&") && /^(\d+|-)$/.test(target.text);
        if (!joinsDescriptors) current()[redirection.includes(">") ? "writes" : "reads"].push(target);
      } else if (separator) {
        if (separator === "(" || separator === ")") this.#plain = false;
        piped ||= separator === "|" || separator === "|&";
        command = undefined;
      } else {
        current().words.push(this.#word());
      }
    }
    return { pipelines, plain: this.#plain };
  }

  #skipBlanks(): boolean {
    this.#take(/(?:[^\S\n]|\\\n)+/y);
    return this.#at < this.#source.length;
  }

  #take(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.#at;
    const found = pattern.exec(this.#source)?.[0];
    this.#at += found?.length ?? 0;
    return found;
  }

  #word(): Word {
    const word: Word = { text: "", expands: false, globs: false, scripts: [] };
    let quoted = false;
    while (this.#at < this.#source.length) {
      const character = this.#source[this.#at] as string;
      const opening = this.#take(quoted ? /\$\(|`/y : /[$<>]\(|`/y);
      if (opening) {
        const script = this.#until(opening === "`" ? "`" : ")");
        word.scripts.push(script);
        word.text += `$(${script})`;
        word.expands = true;
        continue;
      }
      if (!quoted && WORD_END.test(character)) break;
      this.#at++;
      if (character === '"') {
        quoted = !quoted;
      } else if (character === "\\") {
        const next = this.#source[this.#at++];
        if (next === undefined) this.#plain = false;
        else if (next !== "\n") word.text += next;
      } else if (character === "'" && !quoted) {
        word.text += this.#until("'");
      } else {
        const next = this.#source[this.#at] ?? "";
        // `$'…'` has escapes of its own, `${…}` can assign and evaluate, and `!` recalls history.
        if (character === "$" && (/[{[]/.test(next) || (next === "'" && !quoted))) this.#plain = false;
        if (character === "!" && /[^\s="]/.test(next)) this.#plain = false;
        word.expands ||= character === "$" && /[\w{@*?$'-]/.test(next);
        word.globs ||= !quoted && /[*?[{]/.test(character);
        word.text += character;
      }
    }
    if (quoted) this.#plain = false;
    return word;
  }

  /** The text up to the closer, which is consumed. Parentheses nest. */
  #until(closer: string): string {
    const start = this.#at;
    for (let depth = 1; this.#at < this.#source.length; this.#at++) {
      const character = this.#source[this.#at];
      if (closer === ")" && character === "(") depth++;
      if (character === closer && --depth === 0) return this.#source.slice(start, this.#at++);
    }
    this.#plain = false;
    return this.#source.slice(start);
  }
}
