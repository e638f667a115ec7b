import type { Command } from "commander";
import manifest from "../../../package.json" with { type: "json" };
import { allSandboxes } from "../../client/all-sandboxes.ts";
import type { Baton, Sandbox } from "../../client/index.ts";
import { isLoopback } from "../../client/loopback.ts";
import type { Capabilities } from "../../protocol/capabilities.ts";
import { SECOND_MS } from "../../protocol/limits.ts";
import { EXIT } from "../exit.ts";
import { plain, print } from "../output.ts";
import { connect, connectSandbox, type SandboxFlags, sandboxCommand } from "../target.ts";

const CHECK_DEADLINE_MS = 20 * SECOND_MS;
const SKEW_MAX_MS = 30 * SECOND_MS;

type Verdict = { level: "ok" | "warn" | "fail"; found: string; fix?: string };
type Finding = Verdict & { check: string };

type Check = {
  name: string;
  /** The advice for when the check throws. */
  fix: string;
  /** The later checks would only fail for the same reason. */
  essential?: true;
  run(signal: AbortSignal): Promise<Verdict>;
};

const ok = (found: string): Verdict => ({ level: "ok", found });
const warn = (found: string, fix: string): Verdict => ({ level: "warn", found, fix });

const gatewayChecks = (baton: Baton): Check[] => [
  {
    name: "gateway",
    fix: "Check --gateway and that it is running. If the message names a secret or setting, correct that.",
    essential: true,
    async run(signal) {
      const { info } = await baton.http.json<{ info: { version: string } }>("GET", "/v1/openapi.json", { signal });
      const exposed = new URL(baton.url).protocol === "http:" && !isLoopback(baton.url);
      const found = `${baton.url}, version ${info.version}`;
      return exposed
        ? warn(found, "Keys and keystrokes cross the network in the clear. Serve it over HTTPS.")
        : ok(found);
    },
  },
  {
    name: "key",
    fix: "Set BATON_API_KEY to the root key, or to a key from `baton keys create`.",
    essential: true,
    async run() {
      const sandboxes = await allSandboxes(baton);
      const running = sandboxes.filter(({ status }) => status === "running").length;
      return ok(`accepted; ${running} of ${sandboxes.length} sandboxes running`);
    },
  },
  {
    name: "clock",
    fix: "Try again.",
    async run(signal) {
      const skewMs = Math.abs(Date.parse((await baton.fleet.backends({ signal })).timestamp) - Date.now());
      const found = `${Math.round(skewMs / SECOND_MS)} s from the gateway's`;
      return skewMs < SKEW_MAX_MS
        ? ok(found)
        : warn(found, "Tokens and leases will seem to end at the wrong time. Turn on NTP.");
    },
  },
  {
    name: "streams",
    fix: "A proxy in front of the gateway may be buffering answers. Turn that off for text/event-stream.",
    async run(signal) {
      for await (const _ of baton.http.events("GET", "/v1/events", { query: { since: "now" }, signal })) {
        return ok("events arrive as they happen");
      }
      throw new Error("The event feed ended at once.");
    },
  },
];

const sidecarChecks = (baton: Baton, sandbox: Sandbox): Check[] => [
  {
    name: "sandbox",
    fix: "Run `baton sidecar` on the machine, and read what it prints.",
    essential: true,
    async run(signal) {
      const { status, offlineSince, paused, draining } = await sandbox.info({ signal });
      if (status === "pending") throw new Error(`No sidecar has linked to ${sandbox.id} yet.`);
      if (status === "stopped") throw new Error(`The sidecar of ${sandbox.id} has been offline since ${offlineSince}.`);
      if (paused) return { level: "fail", found: "paused", fix: `Run \`baton sandboxes resume ${sandbox.id}\`.` };
      if (draining) return { level: "fail", found: "draining", fix: "Start the sidecar again once it has exited." };
      return ok(`${sandbox.id} is running`);
    },
  },
  {
    name: "sidecar",
    fix: "It is linked but does not answer. Read its log, and check that the machine is not out of memory.",
    essential: true,
    async run(signal) {
      const { sidecarVersion, interactiveAgent } = await sandbox.runtime.json<Capabilities>("GET", "/capabilities", {
        signal,
      });
      const found = `version ${sidecarVersion}`;
      if (!interactiveAgent.start) {
        return {
          level: "fail",
          found: `${found}, with no terminals`,
          fix: "Its log says why. Reinstall it on that machine.",
        };
      }
      return sidecarVersion === manifest.version
        ? ok(found)
        : warn(found, `This command is version ${manifest.version}. Upgrade the older.`);
    },
  },
  {
    name: "terminal",
    fix: "If the message names no cause, check that any proxy in front of the gateway passes WebSockets.",
    async run(signal) {
      const options = { cols: 80, rows: 24, command: "exit 0", onOutput: (): void => {}, signal };
      const ended = await (await sandbox.terminal("baton-doctor").attach(options)).ended();
      if (ended.state !== "exited") throw new Error(`The terminal's connection ended as "${ended.state}".`);
      return ok("a command ran in a PTY, over a WebSocket");
    },
  },
  {
    name: "agents",
    fix: "Try again.",
    async run(signal) {
      const { backends } = await baton.fleet.backends({ sandboxId: sandbox.id, signal });
      const agents = backends.map(({ type }) => type).filter((type) => type !== "cli-base");
      return agents.length > 0
        ? ok(agents.join(", "))
        : warn(
            "none found",
            "Shells work. For an agent, put it on the sidecar's PATH, and check that its --version works.",
          );
    },
  },
];

/** Adds a finding for each check, and says whether it got to the end. */
async function examine(checks: Check[], findings: Finding[]): Promise<boolean> {
  for (const { name, fix, essential, run } of checks) {
    const verdict = await run(AbortSignal.timeout(CHECK_DEADLINE_MS)).catch(
      (error: Error): Verdict => ({ level: "fail", found: error.message, fix }),
    );
    findings.push({ check: name, ...verdict });
    if (essential && verdict.level === "fail") return false;
  }
  return true;
}

const show = ({ level, check, found, fix }: Finding): string =>
  `${level.padEnd(6)}${check.padEnd(10)}${plain(found)}${fix ? `\n${" ".repeat(16)}${plain(fix)}` : ""}`;

export function registerDoctor(program: Command): void {
  sandboxCommand(program, "doctor")
    .description("check a gateway and a sidecar, and say what to fix")
    .action(async (flags: SandboxFlags) => {
      const baton = await connect(flags);
      const findings: Finding[] = [];
      if (await examine(gatewayChecks(baton), findings)) {
        const sandbox = await connectSandbox(flags).catch((error: Error) => {
          findings.push({ check: "sandbox", ...warn("no sidecar was checked", error.message) });
        });
        if (sandbox) await examine(sidecarChecks(baton, sandbox), findings);
      }
      print(flags, findings, () => findings.map(show).join("\n"));
      if (findings.some(({ level }) => level === "fail")) process.exitCode = EXIT.failed;
    });
}
