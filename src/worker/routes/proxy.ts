import * as z from "zod";
import { Capabilities, Health, Metrics } from "../../protocol/capabilities.ts";
import * as files from "../../protocol/files.ts";
import * as processes from "../../protocol/processes.ts";
import { answerEarly } from "../early-answer.ts";
import { type Forwarded, forward } from "../forwarding.ts";
import { type Route, route } from "../route.ts";
import { askSessionOnce } from "../session-call.ts";

const handle = (context: Forwarded): Promise<Response> => forward(context);
const wrapped = true;
const runToEnd = (context: Forwarded, timeoutMs: number | undefined): Promise<Response> =>
  answerEarly(context.request, forward(context, { starts: true, takesMs: timeoutMs || processes.BLOCKING_DEFAULT_MS }));

const machineRoutes: Route[] = [
  route({
    method: "GET",
    path: "{R}/capabilities",
    right: "health",
    summary: "What works on this sidecar now",
    answer: Capabilities,
    handle,
  }),
  route({
    method: "GET",
    path: "{R}/health",
    right: "health",
    summary: "Whether the sidecar answers",
    answer: Health,
    handle,
  }),
  route({
    method: "GET",
    path: "{R}/metrics/json",
    right: "machine.read",
    summary: "The sidecar's memory and CPU time",
    answer: Metrics,
    handle,
  }),
];

const processRoutes: Route[] = [
  route({
    method: "POST",
    path: "{R}/process/spawn",
    right: "machine.write",
    summary: "Start a process, and wait for it if blocking",
    body: processes.SpawnRequest,
    answer: z.union([processes.SpawnedProcess, processes.FinishedProcess]),
    wrapped,
    status: 201,
    handle(context) {
      const { blocking, timeoutMs } = context.body;
      return blocking ? runToEnd(context, timeoutMs) : forward(context, { starts: true });
    },
  }),
  route({
    method: "GET",
    path: "{R}/process",
    right: "machine.read",
    summary: "List the spawned processes",
    answer: z.array(processes.ProcessInfo),
    wrapped,
    handle,
  }),
  route({
    method: "GET",
    path: "{R}/process/:pid",
    right: "machine.read",
    summary: "Read a spawned process",
    answer: processes.ProcessInfo,
    wrapped,
    handle,
  }),
  route({
    method: "DELETE",
    path: "{R}/process/:pid",
    right: "machine.stop",
    summary: "Signal a spawned process or its tree",
    body: processes.SignalRequest,
    answer: processes.ProcessInfo,
    wrapped,
    handle,
  }),
  route({
    method: "GET",
    path: "{R}/process/:pid/logs",
    right: "machine.read",
    summary: "Follow a spawned process's output",
    query: processes.LogsQuery,
    produces: "text/event-stream",
    handle,
  }),
  route({
    method: "POST",
    path: "{R}/terminals/commands",
    right: "machine.command",
    summary: "Run a shell command to its end",
    body: processes.CommandRequest,
    answer: processes.CommandAnswer,
    async handle(context) {
      const { token } = context.caller;
      // Only a session's token can be guarded and hold this right, and its Session keeps its approvals.
      if (token?.guard)
        await askSessionOnce(
          { ...context, params: { sessionId: token.sessionId as string } },
          "guardCommand",
          context.body,
        );
      return runToEnd(context, context.body.timeout);
    },
  }),
];

const fileRoutes: Route[] = [
  route({
    method: "POST",
    path: "{R}/files/write",
    right: "machine.write",
    summary: "Write a file atomically",
    unreadBody: files.WriteRequest,
    answer: files.WrittenFile,
    wrapped,
    handle,
  }),
  route({
    method: "POST",
    path: "{R}/files/write-batch",
    right: "machine.write",
    summary: "Write several files",
    unreadBody: files.WriteBatchRequest,
    answer: files.WrittenFiles,
    wrapped,
    handle,
  }),
  route({
    method: "POST",
    path: "{R}/files/read",
    right: "machine.read",
    summary: "Read a file",
    body: files.ReadRequest,
    answer: files.FileContent,
    wrapped,
    handle,
  }),
  route({
    method: "POST",
    path: "{R}/files/delete",
    right: "machine.write",
    summary: "Delete a file, link or folder",
    body: files.DeleteRequest,
    answer: files.ChangedPath,
    wrapped,
    handle,
  }),
  route({
    method: "POST",
    path: "{R}/files/rename",
    right: "machine.write",
    summary: "Move a file, link or folder",
    body: files.RenameRequest,
    answer: files.ChangedPath,
    wrapped,
    handle,
  }),
  route({
    method: "GET",
    path: "{R}/files/tree",
    right: "machine.read",
    summary: "List a folder and what is below it",
    query: files.TreeQuery,
    answer: files.FileTree,
    wrapped,
    handle,
  }),
  route({
    method: "GET",
    path: "{R}/files/raw",
    right: "machine.read",
    summary: "Download a file",
    query: files.DownloadQuery,
    produces: "application/octet-stream",
    handle,
  }),
  route({
    method: "PUT",
    path: "{R}/files/raw",
    right: "machine.write",
    summary: "Upload a file atomically",
    query: files.UploadQuery,
    unreadBody: "application/octet-stream",
    answer: files.WrittenFile,
    wrapped,
    handle,
  }),
];

export const proxyRoutes: Route[] = [
  ...machineRoutes,
  ...processRoutes,
  ...fileRoutes,
  route({
    method: "ALL",
    path: "{R}/*",
    right: "machine.other",
    summary: "Any other request for the sidecar",
    // The gateway cannot tell what an unknown route does, so the kill switch lets through only reads.
    handle: (context) => forward(context, { starts: !["GET", "HEAD"].includes(context.request.method) }),
  }),
];
