import { type ReactElement, useEffect, useMemo, useState } from "react";
import { type Address, hrefOf, readAddress, remembered } from "./address.ts";
import { EventsPage } from "./events.tsx";
import { connect } from "./gateway.ts";
import { OnRefused } from "./hooks.ts";
import { OverviewPage } from "./overview/page.tsx";
import { RecordingPage } from "./recording.tsx";
import { RunPage } from "./run/page.tsx";
import { SignIn } from "./sign-in.tsx";
import { OwnTerminalPage, SharedTerminalPage } from "./terminal/open.tsx";
import { Button } from "./ui.tsx";

export function App(): ReactElement {
  const [address, setAddress] = useState(readAddress);
  const [refusal, setRefusal] = useState<string>();
  useEffect(() => {
    const moved = (): void => setAddress(readAddress());
    addEventListener("hashchange", moved);
    return () => removeEventListener("hashchange", moved);
  }, []);
  const setKey = (key: string | undefined, why?: string): void => {
    if (key) remembered.set("key", key);
    else remembered.forgetAll();
    setRefusal(why);
    setAddress(readAddress());
  };

  const grant = address.view === "shared" && remembered.get("grant");
  if (grant) return <SharedTerminalPage key={grant} grant={grant} />;
  const apiKey = remembered.get("key");
  if (!apiKey) return <SignIn refusal={refusal} signIn={setKey} />;
  return <SignedIn key={apiKey} apiKey={apiKey} address={address} signOut={(why) => setKey(undefined, why)} />;
}

type SignedInProps = { apiKey: string; address: Address; signOut(why?: string): void };

function SignedIn({ apiKey, address, signOut }: SignedInProps): ReactElement {
  const [reachable, setReachable] = useState(true);
  const baton = useMemo(() => connect(apiKey, setReachable), [apiKey]);

  const { view, sandbox, session } = address;
  const nav = (
    <>
      <nav>
        <a href={hrefOf({ view: "sessions" })} aria-current={!session && view !== "events" ? "page" : undefined}>
          Sessions
        </a>
        <a href={hrefOf({ view: "events" })} aria-current={view === "events" ? "page" : undefined}>
          Events
        </a>
      </nav>
      <Button onClick={() => signOut()}>Sign out</Button>
      {!reachable && (
        <p className="toast" role="alert">
          The gateway cannot be reached, so this may be out of date.
        </p>
      )}
    </>
  );
  const page = (): ReactElement => {
    if (view === "events") return <EventsPage baton={baton} address={address} nav={nav} />;
    if (!sandbox || !session) return <OverviewPage baton={baton} nav={nav} />;
    const target = { baton, sandboxId: sandbox, sessionId: session };
    if (view === "run") return <RunPage {...target} nav={nav} />;
    if (view === "recording") return <RecordingPage {...target} nav={nav} />;
    return <OwnTerminalPage {...target} mayOpenShell={!view} />;
  };
  // The events page outlasts a change of sandbox, so that the arrow keys can go through its list.
  const pageKey = view === "events" ? view : hrefOf(address);
  return (
    <OnRefused key={pageKey} value={() => signOut("The gateway refused this key. It may have been revoked.")}>
      {page()}
    </OnRefused>
  );
}
