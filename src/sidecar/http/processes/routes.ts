import { Hono } from "hono";
import { readJson } from "../../../protocol/body.ts";
import { parse } from "../../../protocol/parse.ts";
import {
  type CommandAnswer,
  CommandRequest,
  type FinishedProcess,
  LogsQuery,
  SignalRequest,
  SpawnRequest,
} from "../../../protocol/processes.ts";
import type { SidecarContext } from "../../contracts.ts";
import { shellText } from "../../shell-text.ts";
import { wrapped } from "../requests.ts";
import type { Job } from "./job.ts";
import { Jobs } from "./jobs.ts";
import { logFeed } from "./log-feed.ts";
import { UsedKeys } from "./used-keys.ts";

export function processRoutes({ launcher, stateDir }: Pick<SidecarContext, "launcher" | "stateDir">): Hono {
  const jobs = new Jobs(launcher, new UsedKeys(stateDir));
  const app = new Hono();

  app.post("/process/spawn", async ({ req }) => {
    const request = await readJson(req.raw, SpawnRequest);
    const job = await jobs.spawn(request);
    if (request.blocking) return wrapped(await resultFor(job, req.raw.signal));
    const { pid, command } = job.info();
    return wrapped({ pid, command, logsUrl: `/process/${pid}/logs` }, 201);
  });

  app.get("/process", () => wrapped(jobs.list().map((job) => job.info())));
  app.get("/process/:pid", ({ req }) => wrapped(jobs.get(req.param("pid")).info()));

  app.delete("/process/:pid", async ({ req }) => {
    const job = jobs.get(req.param("pid"));
    const { signal, tree } = await readJson(req.raw, SignalRequest);
    if (job.running || tree) await job.child.signal(signal, tree);
    return wrapped(job.info());
  });

  app.get("/process/:pid/logs", ({ req }) => {
    const query = { ...req.query(), since: req.header("last-event-id") ?? req.query("since") };
    const { since = 0, encoding } = parse(LogsQuery, query, "query");
    return logFeed(jobs.get(req.param("pid")).log, since, encoding);
  });

  app.post("/terminals/commands", async ({ req }) => {
    const { command, cwd, env, timeout } = await readJson(req.raw, CommandRequest);
    const job = await jobs.run({
      executable: "/bin/sh",
      args: ["-c", "--", shellText(command)],
      cwd,
      env,
      timeoutMs: timeout,
      blocking: true,
    });
    const { exitCode, stdout, stderr, truncated, durationMs } = await resultFor(job, req.raw.signal);
    const answer: CommandAnswer = {
      success: true,
      result: { exitCode, stdout, stderr, truncated, duration: durationMs },
    };
    return Response.json(answer);
  });

  return app;
}

/** A caller who leaves stops the process, unless it gave a key with which it can come back for the result. */
async function resultFor(job: Job, left: AbortSignal): Promise<FinishedProcess> {
  const stop = (): void => void job.child.stop();
  if (job.idempotencyKey === undefined) {
    if (left.aborted) stop();
    left.addEventListener("abort", stop);
  }
  try {
    return await job.result();
  } finally {
    left.removeEventListener("abort", stop);
  }
}
