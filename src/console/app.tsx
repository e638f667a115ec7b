import { type ReactElement, useEffect, useMemo, useState } from "react";
import { Baton } from "../client/index.ts";
import { type Address, hrefOf, readAddress, remembered } from "./address.ts";
import { EventsPage } from "./events.tsx";
import { OnRefused, useAction } from "./hooks.ts";
import { OverviewPage } from "./overview/page.tsx";
import { RecordingPage } from "./recording.tsx";
import { RunPage } from "./run/page.tsx";
import { OwnTerminalPage, SharedTerminalPage } from "./terminal/open.tsx";
import { Button, Form, Page } from "./ui.tsx";

/** Short, so that a page says what is wrong in place of spinning. */
const RETRY_FOR_MS = 5000;

const connect = (apiKey: string, watchedFetch?: typeof fetch): Baton =>
  new Baton({ url: location.origin, apiKey, retryForMs: RETRY_FOR_MS, fetch: watchedFetch });

export function App(): ReactElement {
  const [address, setAddress] = useState(readAddress);
  const [refusal, setRefusal] = useState<string>();
  useEffect(() => {
    const moved = (): void => setAddress(readAddress());
    addEventListener("hashchange", moved);
    return () => removeEventListener("hashchange", moved);
  }, []);
  const setKey = (key: string | undefined, why?: string): void => {
    remembered.set("key", key);
    setRefusal(why);
    setAddress(readAddress());
  };

  const grant = address.view === "shared" && remembered.get("grant");
  if (grant) return <SharedTerminalPage key={grant} grant={grant} retryForMs={RETRY_FOR_MS} />;
  const apiKey = remembered.get("key");
  if (!apiKey) return <SignIn refusal={refusal} signIn={setKey} />;
  return <SignedIn key={apiKey} apiKey={apiKey} address={address} signOut={(why) => setKey(undefined, why)} />;
}

function SignIn({ refusal, signIn }: { refusal?: string; signIn(key: string): void }): ReactElement {
  const action = useAction();
  const check = async ({ key = "" }): Promise<void> => {
    await connect(key).listSandboxes({ limit: 1 });
    signIn(key.trim());
  };
  return (
    <Page title="Sign in">
      <section className="card narrow stack">
        <h1>Sign in</h1>
        <p>
          Open the link that <code>baton up</code> printed, or paste a key. Only this tab keeps it.
        </p>
        <Form
          action={{ ...action, error: action.error ?? (refusal ? new Error(refusal) : undefined) }}
          submit="Sign in"
          onSubmit={check}
        >
          <label>
            API key
            <input name="key" type="password" autoComplete="off" required />
          </label>
        </Form>
      </section>
    </Page>
  );
}

type SignedInProps = { apiKey: string; address: Address; signOut(why?: string): void };

function SignedIn({ apiKey, address, signOut }: SignedInProps): ReactElement {
  const [unreachable, setUnreachable] = useState(false);
  // Feeds redial without a word, so the requests themselves tell whether the page is still live.
  const baton = useMemo(() => {
    const watched: typeof fetch = async (url, init) => {
      const response = await fetch(url, init).catch((error: unknown) => {
        if (!init?.signal?.aborted) setUnreachable(true);
        throw error;
      });
      setUnreachable(false);
      return response;
    };
    return connect(apiKey, watched);
  }, [apiKey]);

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
      {unreachable && (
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
    return <OwnTerminalPage {...target} />;
  };
  return (
    <OnRefused key={hrefOf(address)} value={() => signOut("The gateway refused this key. It may have been revoked.")}>
      {page()}
    </OnRefused>
  );
}
