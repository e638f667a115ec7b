import { callSandbox } from "../../durable/env.ts";
import {
  APPROVAL_LASTS_MS,
  APPROVAL_PENDING_MS,
  Approval,
  ApprovalDecision,
  ApprovalList,
  ApprovalQuery,
  noSuchApproval,
} from "../../protocol/approvals.ts";
import { type Route, type RouteContext, route } from "../route.ts";
import { askSession } from "../session-call.ts";

type Context = Pick<RouteContext, "env" | "address" | "caller">;

const REQUESTS_READ = 1000;

/** Each Session keeps its own approvals. The sandbox's log tells which sessions have asked for one lately. */
async function recentRequests({ env, address, caller }: Context): Promise<{ id: unknown; sessionId: string }[]> {
  const query = { type: "approval.requested", last: REQUESTS_READ, limit: REQUESTS_READ };
  const { events } = await callSandbox(env, address, (sandbox) => sandbox.events(caller, query));
  const sinceMs = Date.now() - APPROVAL_PENDING_MS - APPROVAL_LASTS_MS;
  return events
    .filter(({ at }) => Date.parse(at) > sinceMs)
    .map(({ sessionId, data }) => ({ id: data.approvalId, sessionId: sessionId as string }));
}

export const approvalRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/sandboxes/:sandboxId/approvals",
    right: "account",
    summary: "List the guarded inputs that wait for a person",
    query: ApprovalQuery,
    answer: ApprovalList,
    async handle(context) {
      const named = context.query.sessionId;
      const sessionIds =
        named === undefined ? new Set((await recentRequests(context)).map(({ sessionId }) => sessionId)) : [named];
      const lists = await Promise.all(
        [...sessionIds].map((sessionId) =>
          askSession({ ...context, params: { sessionId } }, "listApprovals", undefined),
        ),
      );
      return { approvals: lists.flat().sort((a, b) => Date.parse(a.requestedAt) - Date.parse(b.requestedAt)) };
    },
  }),
  route({
    method: "POST",
    path: "/v1/sandboxes/:sandboxId/approvals/:approvalId",
    right: "account",
    summary: "Approve a guarded input for one use within 60 s, or deny it",
    body: ApprovalDecision,
    answer: Approval,
    async handle(context) {
      const id = context.params.approvalId;
      const { decision, sessionId = (await recentRequests(context)).find((request) => request.id === id)?.sessionId } =
        context.body;
      if (sessionId === undefined) throw noSuchApproval();
      return askSession({ ...context, params: { sessionId } }, "decideApproval", { id, decision });
    },
  }),
];
