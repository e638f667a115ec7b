import { Hono } from "hono";
import { readJson } from "../../protocol/body.ts";
import { OutputQuery, PAGE_DEFAULT_BYTES, RECORDING_MEDIA_TYPE, WaitRequest } from "../../protocol/driving.ts";
import { BatonError } from "../../protocol/errors.ts";
import { IncarnationQuery } from "../../protocol/interactive.ts";
import { readQuery, wrapped } from "../http/requests.ts";
import type { Recordings } from "../recording/recordings.ts";
import type { Redactor } from "../redact/redactor.ts";
import { readScreen } from "./screen-text.ts";
import { type Awaitable, waitAfterSend, waitForPage } from "./wait.ts";

export type DrivingContext = {
  terminal(sessionId: string): Awaitable | undefined;
  redactor: Redactor;
  recordings: Recordings;
};

/** The routes under `/terminals` that read. Whatever types goes through the session's link. */
export function drivingRoutes(context: DrivingContext): Hono {
  const { redactor, recordings } = context;
  const find = (sessionId: string, incarnationId: string | undefined): Awaitable => {
    const terminal = context.terminal(sessionId);
    if (terminal && (incarnationId ?? terminal.incarnationId) === terminal.incarnationId) return terminal;
    if (incarnationId) throw new BatonError("EXPIRED", "That process has ended, and its output is no longer kept.");
    throw new BatonError("NOT_FOUND", "This session has no terminal, or it ended too long ago.");
  };
  const app = new Hono();
  app.get("/:id/output", async ({ req }) => {
    const query = readQuery(req.raw, OutputQuery);
    const { cursor = 0, waitMs = 0, maxBytes = PAGE_DEFAULT_BYTES, format = "plain" } = query;
    const terminal = find(req.param("id"), query.incarnationId);
    return wrapped(await waitForPage(redactor, terminal, { cursor, waitMs, maxBytes, format }, req.raw.signal));
  });
  app.post("/:id/wait", async ({ req }) => {
    const request = await readJson(req.raw, WaitRequest);
    return wrapped(
      await waitAfterSend(redactor, find(req.param("id"), request.incarnationId), request, req.raw.signal),
    );
  });
  app.get("/:id/screen", ({ req }) =>
    wrapped(readScreen(redactor, find(req.param("id"), readQuery(req.raw, IncarnationQuery).incarnationId))),
  );
  app.get("/:id/recording", async ({ req }) => {
    const body = await recordings.read(req.param("id"), readQuery(req.raw, IncarnationQuery).incarnationId);
    return new Response(body, { headers: { "content-type": RECORDING_MEDIA_TYPE } });
  });
  return app;
}
