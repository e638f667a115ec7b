import { isCanonical, type Job } from "./tty.ts";

/** A line that stands this long is a prompt, though the kernel does not show who reads behind it. */
const STANDS_MS = 5000;
/** A progress bar looks like a prompt for as long as it runs, and each question to the kernel starts a process. */
const ASK_EVERY_MS = 1000;

/**
 * Tells a prompt from half a line such as `Warning: `, after which a program may discard its input or ask a question.
 * A line editor takes the terminal out of canonical mode before it draws its prompt.
 */
export class PromptProof {
  readonly #ttyPath: string;
  /** The last shell and the last other job that were found at a prompt. A shell outlives the jobs that it runs. */
  readonly #proven = { shell: "", other: "" };
  #asked = { jobId: "", atMs: 0 };

  constructor(ttyPath: string) {
    this.#ttyPath = ttyPath;
  }

  /** For a job whose line has looked like a prompt for `quietMs`. The kernel's answer shows in a later call. */
  holds({ id, isShell }: Job, quietMs: number): boolean {
    const kind = isShell ? "shell" : "other";
    if (quietMs >= STANDS_MS) this.#proven[kind] = id;
    if (this.#proven[kind] === id) return true;
    const now = performance.now();
    if (id !== this.#asked.jobId || now - this.#asked.atMs >= ASK_EVERY_MS) {
      this.#asked = { jobId: id, atMs: now };
      void isCanonical(this.#ttyPath).then((canonical) => {
        if (!canonical) this.#proven[kind] = id;
      });
    }
    return false;
  }
}
