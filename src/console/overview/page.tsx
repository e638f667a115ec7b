import "./overview.css";
import { type ReactElement, type ReactNode, useState } from "react";
import type { Baton, SandboxInfo } from "../../client/index.ts";
import { useLoad, useNowMs } from "../hooks.ts";
import { Button, Empty, Loading, Page, Problem } from "../ui.tsx";
import { byName } from "../words.ts";
import { ApprovalCard, QuestionCard } from "./attention.tsx";
import { EnrolDialog } from "./enrol.tsx";
import { type FleetState, nameOf, watchFleet } from "./fleet.ts";
import { SandboxCard } from "./sandbox-card.tsx";
import { sessionName, whatRuns } from "./session-rows.tsx";

export function OverviewPage({ baton, nav }: { baton: Baton; nav: ReactNode }): ReactElement {
  const {
    value: fleet,
    error,
    reload,
  } = useLoad<FleetState>((signal, show) => watchFleet(baton, signal, show), [baton]);
  const [search, setSearch] = useState("");
  const [enrolling, setEnrolling] = useState(false);
  const nowMs = useNowMs();
  const { sandboxes = [], sessions = [] } = fleet ?? {};
  const names = new Map(sandboxes.map((sandbox) => [sandbox.id, nameOf(sandbox)]));
  const approvals = fleet?.approvals.filter(({ expiresAt }) => Date.parse(expiresAt) > nowMs) ?? [];
  const online = new Set(sandboxes.filter(({ status }) => status === "running").map(({ id }) => id));
  // Those that have waited longest come first. Nobody can answer in a sandbox that is offline.
  const blocked = sessions
    .filter(({ agent, sandboxId }) => agent?.state === "blocked" && online.has(sandboxId))
    .sort((a, b) => a.updatedAt.localeCompare(b.updatedAt));
  const waiting = approvals.length + blocked.length;

  const matches = (text: string): boolean => text.toLowerCase().includes(search.trim().toLowerCase());
  const bySandbox = Map.groupBy(sessions, ({ sandboxId }) => sandboxId);
  const cards = sandboxes.toSorted(onlineThenByName).flatMap((sandbox) => {
    const all = bySandbox.get(sandbox.id) ?? [];
    const whole = matches(nameOf(sandbox)) || sandbox.id === search.trim();
    const shown = whole
      ? all
      : all.filter((session) => [session.sessionId, sessionName(session), whatRuns(session)].some(matches));
    return whole || shown.length > 0 ? [{ sandbox, sessions: shown, found: !whole }] : [];
  });
  const enrol = (
    <Button kind={sandboxes.length === 0 ? "primary" : undefined} onClick={() => setEnrolling(true)}>
      Add a sandbox
    </Button>
  );

  return (
    <Page title={waiting > 0 ? `(${waiting}) Sessions` : "Sessions"} bar={nav}>
      <Problem error={error} retry={reload} />
      {!fleet && !error && <Loading />}
      {waiting > 0 && (
        <section className="stack" aria-label="Needs a person">
          <h1>Needs a person</h1>
          {approvals.map((approval) => (
            <ApprovalCard
              key={approval.id}
              baton={baton}
              approval={approval}
              sandboxName={names.get(approval.sandboxId)}
            />
          ))}
          {blocked.map((session) => (
            <QuestionCard
              key={`${session.sandboxId} ${session.sessionId}`}
              session={session}
              sandboxName={names.get(session.sandboxId)}
            />
          ))}
        </section>
      )}
      {fleet && sandboxes.length === 0 && (
        <Empty title="No sandboxes yet">
          <p>A sandbox is any machine or container on which you run one command. It needs no open port.</p>
          {enrol}
        </Empty>
      )}
      {sandboxes.length > 0 && (
        <section className="stack" aria-label="Sandboxes">
          <div className="heading">
            <h1>Sandboxes</h1>
            <input
              type="search"
              aria-label="Filter"
              placeholder="Filter"
              onChange={({ target }) => setSearch(target.value)}
            />
            {enrol}
          </div>
          {cards.length === 0 && <Empty title="No sandbox or session matches" />}
          {cards.map((card) => (
            <SandboxCard key={card.sandbox.id} baton={baton} nowMs={nowMs} {...card} />
          ))}
        </section>
      )}
      {enrolling && <EnrolDialog baton={baton} sandboxes={sandboxes} onClose={() => setEnrolling(false)} />}
    </Page>
  );
}

const onlineThenByName = (a: SandboxInfo, b: SandboxInfo): number =>
  Number(b.status === "running") - Number(a.status === "running") || byName(nameOf(a), nameOf(b));
