import { parse } from "../../protocol/parse.ts";
import { Settings } from "../../protocol/settings.ts";

/** The gateway's settings that an environment sets, as Worker variables. Throws on the first that is not valid. */
export function settingsFrom(env: NodeJS.ProcessEnv): Record<string, string> {
  const given = Object.keys(Settings.shape).flatMap((name) => (env[name] ? [[name, env[name]]] : []));
  const vars = Object.fromEntries(given);
  parse(Settings, vars, "settings");
  return vars;
}
