import type { ReactElement } from "react";
import { connect } from "./gateway.ts";
import { useAction } from "./hooks.ts";
import { Form, Page } from "./ui.tsx";

export function SignIn({ refusal, signIn }: { refusal?: string; signIn(key: string): void }): ReactElement {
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
