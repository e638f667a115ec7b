import type { ReactElement } from "react";
import { type FleetSession, holderName } from "../../client/index.ts";
import { hrefOf } from "../address.ts";
import { Badge, type Tone } from "../ui.tsx";
import { timeFrom } from "../words.ts";

export const sessionHref = ({ sandboxId, sessionId, kind }: FleetSession): string =>
  hrefOf({ view: kind === "headless" ? "run" : "terminal", sandbox: sandboxId, session: sessionId });

export const sessionName = ({ terminal, sessionId }: FleetSession): string => terminal?.name || sessionId;

function sessionState({ state, agent, terminal, headless, kind }: FleetSession): [Tone, string] {
  if (agent?.state === "blocked") return ["attention", "Has a question"];
  if (agent?.state === "working") return ["good", "Working"];
  if (state === "running") return agent?.state === "idle" ? ["quiet", "Idle"] : ["good", "Running"];
  if (kind === "headless")
    return headless?.status === "failed"
      ? ["bad", "Failed"]
      : ["quiet", headless?.status === "cancelled" ? "Cancelled" : "Done"];
  if (state === "lost") return ["bad", "Lost"];
  if (state === "stopped") return ["quiet", "Stopped"];
  const cause = terminal?.exitSignal ?? terminal?.exitCode;
  return cause ? ["bad", `Exited (${cause})`] : ["quiet", "Exited"];
}

export function whatRuns({ kind, harness, terminal }: FleetSession): string {
  const program = harness === "cli-base" ? "shell" : (harness ?? terminal?.command);
  return kind === "headless" ? `${program ?? "agent"}, headless` : (program ?? "shell");
}

type Props = {
  sessions: FleetSession[];
  nowMs: number;
  /** Their sandbox is away, so what they last reported may no longer be so. */
  offline?: boolean;
};

export function SessionRows({ sessions, nowMs, offline }: Props): ReactElement {
  return (
    <ul className="sessions">
      {sessions.map((session) => {
        const [tone, words]: [Tone, string] = offline ? ["quiet", "Offline"] : sessionState(session);
        const holder = session.state === "running" && session.terminal?.holder;
        return (
          <li key={session.sessionId}>
            <a href={sessionHref(session)}>
              <b title={session.sessionId}>{sessionName(session)}</b>
              <Badge tone={tone}>{words}</Badge>
              <span>{whatRuns(session)}</span>
              <span>{holder && `${holderName(holder)} has control`}</span>
              <time dateTime={session.updatedAt}>{timeFrom(nowMs, session.updatedAt)}</time>
            </a>
          </li>
        );
      })}
    </ul>
  );
}
