import { userInfo } from "node:os";
import type { Variables } from "./contracts.ts";
import { findExecutable } from "./executables.ts";

function accountShell(): string | null {
  try {
    return userInfo().shell;
  } catch {
    // Containers often run as a user id that has no account.
    return null;
  }
}

export function loginShell(env: Variables): string {
  const names = [env.SHELL, accountShell(), "bash"].filter((name) => name && !/(nologin|false)$/.test(name));
  return names.map((name) => findExecutable(name as string, env)).find(Boolean) ?? "/bin/sh";
}
