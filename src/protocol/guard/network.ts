import { hasOption, type Invocation, operands, wordSet } from "./invocation.ts";
import { namesSecret } from "./secret-names.ts";

const HTTP_CLIENTS = wordSet("curl wget http https xh fetch aria2c iwr irm");
const SOCKETS = wordSet("nc ncat netcat socat telnet");
const CARRIERS = wordSet("ssh mail mailx mutt sendmail msmtp ftp sftp lftp");
const LOOKUPS = wordSet("dig nslookup host ping");
/** What a download's address is commonly built from, and tells nobody anything. */
const PLATFORM_FACT = /^(uname( -[a-z])?|arch|date( \+[\w%:-]+)?|lsb_release -[a-z]+|dpkg --print-architecture)$/;
export const SHELLS = wordSet("sh bash zsh dash ksh ash fish");

export const downloads = ({ program }: Invocation): boolean => HTTP_CLIENTS.has(program) || SOCKETS.has(program);

export const decodes = ({ program, args }: Invocation): boolean =>
  (/^base(32|64)$/.test(program) && hasOption(args, "dD", "decode")) ||
  (program === "xxd" && hasOption(args, "r")) ||
  (program === "openssl" && args.includes("-d"));

export const interprets = ({ program }: Invocation): boolean =>
  SHELLS.has(program) ||
  /^(python[\d.]*|node|deno|bun|ruby|perl|php|lua|pwsh|iex|eval|source|\.|\$SHELL)$/.test(program);

/** An interpreter that is given a script of its own takes what is piped in as data. */
export function runsItsInput(invocation: Invocation): boolean {
  const { program, args } = invocation;
  if (!interprets(invocation)) return false;
  if (SHELLS.has(program) || args.some((arg) => arg === "-" || arg === "/dev/stdin" || /\b(exec|eval)\b/.test(arg)))
    return true;
  return operands(args).length === 0;
}

const isRemote = (place: string): boolean => /^[\w.@-]+:/.test(place);
const isLoopback = (url: string): boolean => /^(https?:\/\/)?(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(\/|$)/.test(url);

function uploadsFile({ program, args }: Invocation): boolean {
  if (program === "wget") return hasOption(args, "", "post-file", "body-file");
  if (program !== "curl") return args.some((arg) => /^\w*=?@./.test(arg));
  return args.some(
    (arg) => /^-[a-zA-Z]*T|^--upload-file/.test(arg) || /^(-[a-zA-Z]*[dF]|--[\w-]+=)?([\w-]*=)?[@<]./.test(arg),
  );
}

function copiesOut({ program, args }: Invocation): boolean {
  const places = operands(args);
  if (program === "gh") return places[0] === "gist" && places[1] === "create";
  if (program === "git") return places[0] === "push" && isRemote(places[1] ?? "");
  if (program === "az") return places[0] === "storage" && places.some((place) => place.startsWith("upload"));
  if (/^python/.test(program)) return places[0] === "http.server" && places.some((place) => /^(\/|~\/?)$/.test(place));
  if (program === "mutt") return args.includes("-a");
  if (program === "scp" || program === "rsync") return isRemote(places.at(-1) ?? "");
  if (!/^(aws|gsutil|gcloud|rclone|s3cmd|azcopy)$/.test(program)) return false;
  const verb = places.findIndex((place) => /^(cp|sync|mv|rsync|copy|copyto|move|put)$/.test(place));
  return verb >= 0 && !isRemote(places[verb + 1] ?? "") && isRemote(places[verb + 2] ?? "");
}

/** Whether a file, a command's output or a secret leaves the machine. `piped` says that it has input from a pipe. */
export function sendsOut(invocation: Invocation, piped: boolean): boolean {
  const { program, args, words, command } = invocation;
  if ([...command.reads, ...command.writes].some(({ text }) => /^\/dev\/(tcp|udp)\//.test(text))) return true;
  const fed = piped || command.reads.length > 0;
  const computed = words.some(({ scripts }) => scripts.some((script) => !PLATFORM_FACT.test(script)));
  if (SOCKETS.has(program))
    return (
      fed || hasOption(args, "ec", "exec", "sh-exec") || args.some((arg) => /^(exec|system|file|open):/i.test(arg))
    );
  if (fed && (CARRIERS.has(program) || (program === "openssl" && args[0] === "s_client"))) return true;
  if (LOOKUPS.has(program)) return computed || args.some(namesSecret);
  if (!HTTP_CLIENTS.has(program)) return copiesOut(invocation);
  const urls = args.filter((arg) => arg.includes("://") || isLoopback(arg));
  if (urls.length > 0 && urls.every(isLoopback)) return false;
  // A key in a header is how an API is called. One in the address or the body is being given away.
  const leaks = args.some(
    (arg, at) => arg.includes("$") && namesSecret(arg) && !/^(-H|--header|-u|--user)$/.test(args[at - 1] ?? ""),
  );
  return uploadsFile(invocation) || computed || leaks || (fed && program !== "curl" && program !== "wget");
}
