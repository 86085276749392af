// The other end for bench_proxy.py: a TLS server with large bodies and an npm registry.
//
//     node far-host.mjs ADDRESS CERTIFICATE KEY FOLDER
//
// GET /bytes/N has N MiB, a PUT is read and dropped, and any other path is a file in FOLDER.
import fs from "node:fs";
import https from "node:https";
import { Readable } from "node:stream";

const [address, certificate, key, folder] = process.argv.slice(2);
const MIB = Buffer.alloc(1 << 20, "usher");

/**
 * @param {import("node:http").IncomingMessage} request
 * @param {import("node:http").ServerResponse} response
 */
function answer(request, response) {
  const count = parseInt(request.url?.split("/bytes/")[1] ?? "");
  if (request.method === "PUT") {
    request.resume().on("end", () => response.end());
  } else if (count >= 0) {
    response.setHeader("Content-Length", count * MIB.length);
    Readable.from(Array(count).fill(MIB)).pipe(response);
  } else {
    fs.readFile(folder + request.url, (error, bytes) => {
      response.statusCode = error ? 404 : 200;
      response.end(bytes);
    });
  }
}

const tls = { cert: fs.readFileSync(certificate), key: fs.readFileSync(key) };
https.createServer(tls, answer).listen(443, address, () => console.log("ready"));
