import { type ReactElement, useState } from "react";
import type { Baton, SandboxInfo } from "../../client/index.ts";
import { CopyField, Dialog, LoopbackNote } from "../dialog.tsx";
import { useAction } from "../hooks.ts";
import { Badge, Form } from "../ui.tsx";

type Props = { baton: Baton; sandboxes: SandboxInfo[]; onClose(): void };

export function EnrolDialog({ baton, sandboxes, onClose }: Props): ReactElement {
  const [created, setCreated] = useState<{ id: string; sidecarToken?: string }>();
  const action = useAction();
  const linked = sandboxes.some(({ id, status }) => id === created?.id && status === "running");
  return (
    <Dialog title="Add a sandbox" onClose={onClose}>
      {created ? (
        <>
          <p>On that machine, with Baton installed, run this in the folder to work in. Its token is shown only now.</p>
          <CopyField
            label="Command"
            text={`BATON_SIDECAR_TOKEN=${created.sidecarToken} baton sidecar --gateway '${baton.url}'`}
          />
          <LoopbackNote />
          <p role="status">
            <Badge tone={linked ? "good" : "attention"}>
              {linked ? "Linked, and ready to use" : "Waiting for it to link…"}
            </Badge>
          </p>
        </>
      ) : (
        <Form
          action={action}
          submit="Get the command"
          onSubmit={({ name }) => baton.createSandbox({ name }).then(setCreated)}
        >
          <label>
            Name
            <input name="name" placeholder="build-server" autoCapitalize="none" required />
          </label>
        </Form>
      )}
    </Dialog>
  );
}
