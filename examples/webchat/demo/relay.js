// Joins the demo's private network to the host's, through a Unix socket that both can see.
//
//     node relay.js FROM TO      each is a port on loopback, or a socket's path; prints FROM
import { connect, createServer } from "node:net";
import { pipeline } from "node:stream";

/** @param {string} word */
const address = (word) =>
  /^\d+$/.test(word) ? { host: "127.0.0.1", port: Number(word) } : { path: word };

const [from, to] = process.argv.slice(2);
const server = createServer((client) => pipeline(client, connect(address(to)), client, () => {}));
server.on("error", (error) => {
  console.error(error.message);
  process.exit(1);
});
server.listen(address(from), () => {
  const bound = server.address();
  console.log(typeof bound === "string" ? bound : String(bound?.port));
});
