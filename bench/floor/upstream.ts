// What the bare proxy forwards to: a plain Node server that reads and writes files in its working folder.
import { createReadStream, createWriteStream } from "node:fs";
import { createServer } from "node:http";

createServer((request, response) => {
  const file = request.url?.slice(1) as string;
  if (file === "health") response.setHeader("content-type", "application/json").end('{"status":"ok"}');
  else if (request.method === "PUT") request.pipe(createWriteStream(file)).on("close", () => response.end("{}"));
  else createReadStream(file, { highWaterMark: 1024 * 1024 }).pipe(response);
}).listen(Number(process.argv[2]), "127.0.0.1");
