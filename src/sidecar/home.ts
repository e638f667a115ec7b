import { homedir } from "node:os";

/** `$HOME`, or the account's home. A user id with neither gets the root folder, as it does from container engines. */
export function homeFolder(): string {
  try {
    return homedir();
  } catch {
    return "/";
  }
}
