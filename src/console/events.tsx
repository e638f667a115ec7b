import "./events.css";
import { type ReactElement, type ReactNode, useState } from "react";
import { allSandboxes } from "../client/all-sandboxes.ts";
import type { Baton, FeedEvent } from "../client/index.ts";
import { type Address, goTo, hrefOf } from "./address.ts";
import { batched, useLoad } from "./hooks.ts";
import { nameOf } from "./overview/fleet.ts";
import { Empty, Loading, Page, Problem } from "./ui.tsx";

const SHOWN_MAX = 500;
const clock = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
});

const detailsOf = ({ data }: FeedEvent): string =>
  Object.entries(data)
    .map(([name, value]) => `${name}=${value}`)
    .join(" ");

/** Eight digits tell ids and digests apart well enough for the eye. The filter and the tooltip have them whole. */
const abridged = (text: string): string => text.replace(/\b([0-9a-f]{8})[0-9a-f-]{20,}/g, "$1…");

export function EventsPage({ baton, address, nav }: { baton: Baton; address: Address; nav: ReactNode }): ReactElement {
  const { sandbox, session } = address;
  const [search, setSearch] = useState("");
  const sandboxes = useLoad((signal) => allSandboxes(baton, { signal }), [baton]).value ?? [];
  const names = new Map(sandboxes.map((info) => [info.id, nameOf(info)]));

  return (
    <Page title="Events" bar={nav}>
      <div className="heading">
        <h1>Events{session && ` of ${session}`}</h1>
        <select
          aria-label="Sandbox"
          value={sandbox ?? ""}
          onChange={({ target }) => goTo({ view: "events", sandbox: target.value || undefined })}
        >
          <option value="">All sandboxes</option>
          {[...names].map(([id, name]) => (
            <option key={id} value={id}>
              {name}
            </option>
          ))}
        </select>
        <input
          type="search"
          aria-label="Filter"
          placeholder="Filter"
          onChange={({ target }) => setSearch(target.value)}
        />
      </div>
      <p className="quiet">
        The latest {SHOWN_MAX}, newest first.{" "}
        {!sandbox && "Choose a sandbox to see who attached, typed and prompted too."}
      </p>
      <EventTable key={hrefOf(address)} baton={baton} address={address} names={names} search={search} />
    </Page>
  );
}

type TableProps = { baton: Baton; address: Address; names: Map<string, string>; search: string };

function EventTable({ baton, address: { sandbox, session }, names, search }: TableProps): ReactElement {
  const log = useLoad<FeedEvent[]>(
    async (signal, show) => {
      const { events: feed } = sandbox ? baton.sandbox(sandbox).admin : baton.fleet;
      const { events, cursor } = await feed.page({ sessionId: session, last: SHOWN_MAX, limit: SHOWN_MAX, signal });
      const draw = (): void => {
        events.splice(0, events.length - SHOWN_MAX);
        show(events.toReversed());
      };
      const drawSoon = batched(draw);
      draw();
      for await (const event of feed.follow({ sessionId: session, since: cursor, signal })) {
        events.push(event);
        drawSoon();
      }
      return undefined;
    },
    [baton, sandbox, session],
  );
  const rows = log.value
    ?.map((event) => ({
      event,
      where: [event.sessionId, sandbox ? undefined : (names.get(event.sandboxId) ?? event.sandboxId)]
        .filter(Boolean)
        .join(" on "),
      who: event.subject ?? event.tokenId ?? event.keyId ?? "",
      details: detailsOf(event),
    }))
    .filter(({ event, ...cells }) =>
      [event.type, event.tokenId, ...Object.values(cells)]
        .join(" ")
        .toLowerCase()
        .includes(search.trim().toLowerCase()),
    );

  return (
    <>
      <Problem error={log.error} retry={log.reload} />
      {!rows && !log.error && <Loading />}
      {rows?.length === 0 && <Empty title={search ? "No event matches" : "Nothing has happened yet"} />}
      {rows && rows.length > 0 && (
        <table className="card events">
          <thead>
            <tr>
              {["Time", "Event", "Where", "Who", "Details"].map((name) => (
                <th key={name}>{name}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.map(({ event, where, who, details }) => (
              <tr key={event.id}>
                <td className="quiet">{clock.format(Date.parse(event.at))}</td>
                <td>{event.type}</td>
                <td title={where}>{where}</td>
                <td title={event.tokenId}>{who}</td>
                <td className="quiet" title={details}>
                  {abridged(details)}
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </>
  );
}
