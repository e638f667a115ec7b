// `npm run test:mutation [-- --sim] [NAME...]`: takes safety checks out of a temporary copy of the tree, one at a time,
// and fails unless each one's test notices. With --sim it says instead which of them the simulation notices.
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, existsSync, readFileSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import type { JsonTestResults } from "vitest/node";
import { tempDir } from "../support/temp-dir.ts";
import { AUTHORITY } from "./authority.ts";
import type { Break } from "./break.ts";
import { SIMULATED } from "./simulated.ts";
import { WRITING } from "./writing.ts";

type Target = Pick<Break, "test" | "title">;
type Result = Target & { status: string; cause: string | undefined };

const SIMULATION: Target = { test: "sim/simulation.test.ts", title: "keeps every guarantee" };

function choose(names: string[]): Break[] {
  const all = [...WRITING, ...AUTHORITY, ...SIMULATED];
  const unknown = names.find((name) => !all.some((each) => each.name === name));
  if (unknown) throw new Error(`No break is named ${unknown}. There are: ${all.map(({ name }) => name).join(", ")}.`);
  return all.filter(({ name }) => names.length === 0 || names.includes(name));
}

function copyTree(root: string): void {
  const listed = execFileSync("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
  for (const file of listed.toString().split("\0").filter(existsSync)) cpSync(file, join(root, file));
  symlinkSync(realpathSync("node_modules"), join(root, "node_modules"));
}

function brokenSource({ name, file, text, becomes }: Break, source: string): string {
  const parts = source.split(text);
  if (parts.length !== 2) throw new Error(`${name}: src/${file} has its text ${parts.length - 1} times, not once.`);
  return parts.join(becomes);
}

/** Reads the report and not the exit code, because a break that does not compile would fail too. */
function runTests(root: string, targets: Target[]): Result[] {
  const report = join(root, "report.json");
  rmSync(report, { force: true });
  const files = new Set(targets.map(({ test }) => `test/${test}`));
  const titles = targets.map(({ title }) => title.replace(/[^\w ]/g, ".")).join("|");
  const options = ["-t", titles, "--bail=1", "--reporter=json", `--outputFile=${report}`];
  const env = { SIM_HISTORIES: "300", ...process.env, SIM_NO_SHRINK: "1" };
  const { stderr } = spawnSync("vitest", ["run", ...files, ...options], { cwd: root, env, maxBuffer: Infinity });
  if (!existsSync(report)) throw new Error(`vitest gave no report.\n${stderr}`);
  const { testResults } = JSON.parse(readFileSync(report, "utf8")) as JsonTestResults;
  return testResults.flatMap(({ name, assertionResults }) =>
    assertionResults.map(({ fullName, status, failureMessages }) => ({
      test: name,
      title: fullName,
      status,
      cause: failureMessages?.[0]?.split("\n")[0],
    })),
  );
}

/** A test that fails anyway would seem to catch everything. */
function requirePassing(root: string, targets: Target[]): void {
  const results = runTests(root, targets);
  const failed = results.find(({ status }) => status === "failed");
  if (failed) throw new Error(`"${failed.title}" fails with nothing broken: ${failed.cause}`);
  for (const { test, title } of targets) {
    if (!results.some((each) => each.status === "passed" && each.test.endsWith(test) && each.title.includes(title))) {
      throw new Error(`No test in test/${test} with "${title}" in its title has passed.`);
    }
  }
}

function failureUnder(root: string, each: Break, target: Target): Result | undefined {
  const path = join(root, "src", each.file);
  const source = readFileSync(path, "utf8");
  writeFileSync(path, brokenSource(each, source));
  const results = runTests(root, [target]);
  writeFileSync(path, source);
  if (!results.some(({ status }) => status === "passed" || status === "failed")) {
    throw new Error(`${each.name}: no test ran. Does the broken code compile?`);
  }
  return results.find(({ status }) => status === "failed");
}

const { values, positionals } = parseArgs({ options: { sim: { type: "boolean" } }, allowPositionals: true });
const breaks = choose(positionals);
for (const each of breaks) brokenSource(each, readFileSync(join("src", each.file), "utf8"));

await using copy = await tempDir();
copyTree(copy.path);
requirePassing(copy.path, values.sim ? [SIMULATION] : breaks);
for (const each of breaks) {
  const failure = failureUnder(copy.path, each, values.sim ? SIMULATION : each);
  console.info(failure ? `caught    ${each.name}: ${failure.cause?.slice(0, 100)}` : `SURVIVED  ${each.name}`);
  if (!failure && !values.sim) process.exitCode = 1;
}
