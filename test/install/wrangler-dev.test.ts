import { randomUUID } from "node:crypto";
import { cp, readFile, symlink, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { expect, it } from "vitest";
import { Baton } from "../../src/client/index.ts";
import { baton, cleanEnv, Program, tempDir } from "../support/stack.ts";

it("serves a terminal under wrangler dev, and reloads the Worker after an edit", async () => {
  // A copy, so that the edit, the secrets and wrangler's state stay out of the checkout.
  await using dir = await tempDir();
  const cwd = dir.path;
  for (const name of [
    "src",
    "scripts",
    "package.json",
    "wrangler.toml",
    "tsconfig.json",
    "tsconfig.base.json",
    "tsconfig.browser.json",
  ])
    await cp(name, join(cwd, name), { recursive: true });
  await symlink(resolve("node_modules"), join(cwd, "node_modules"));
  const apiKey = randomUUID();
  await writeFile(join(cwd, ".dev.vars"), `BATON_ROOT_KEY=${apiKey}\nBATON_SIGNING_KEY=${randomUUID()}\n`);

  const env = {
    ...cleanEnv(cwd),
    PATH: `${dirname(process.execPath)}:${process.env.PATH}`,
    CLOUDFLARE_CF_FETCH_ENABLED: "false",
    npm_config_update_notifier: "false",
  };
  await using dev = new Program("npm", ["run", "dev", "--", "--port", "0", "--inspector-port", "0"], { cwd, env });
  const [, url = ""] = await dev.printed(/Ready on (http:\S+:\d+)\s/);
  const gateway = new Baton({ url, apiKey });
  const { id, sidecarToken } = await gateway.createSandbox();
  await using sidecar = baton(["sidecar", "--json", "--gateway", url], {
    cwd,
    env: { ...cleanEnv(cwd), BATON_SIDECAR_TOKEN: sidecarToken },
  });
  await sidecar.firstJsonLine();
  const session = await gateway.sandbox(id).start({ harness: "cli-base" });
  expect(await session.send({ text: "answer=$((6 * 7)); echo $answer", until: "^42" })).toMatchObject({
    reason: "matched",
  });

  const entry = join(cwd, "src/worker/index.ts");
  await writeFile(entry, `console.log("The edit was loaded");\n${await readFile(entry, "utf8")}`);
  await dev.printed(/The edit was loaded/);
  expect(await session.send({ text: "echo $((answer + 1))", until: "^43" })).toMatchObject({ reason: "matched" });
});
