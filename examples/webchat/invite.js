import { issue, revoke } from "./tokens.js";

const USAGE = `usage: node invite.js [--revoke] MEMBER

Prints a new sign-in link for MEMBER, whose old link stops working; --revoke only ends the old one.
Run it as the backend's account. WEBCHAT_URL is the address at which members reach the chat:

    sudo -u chat WEBCHAT_URL=https://chat.example.com node invite.js alice`;

/** @param {string} message */
function fail(message) {
  console.error(message);
  process.exitCode = 1;
}

const words = process.argv.slice(2);
const revoking = words[0] === "--revoke";
const [member, ...extra] = words.slice(revoking ? 1 : 0);
const address = (process.env.WEBCHAT_URL ?? "http://127.0.0.1:8080").replace(/\/$/, "");

if (member === "--help") console.log(USAGE);
else if (!member || member.startsWith("-") || extra.length > 0) fail(USAGE);
else if (/^\.|[/\s]/.test(member)) fail("webchat: that cannot be an account; give its login name");
else if (!revoking) console.log(`${address}/#${issue(member)}`);
else if (!revoke(member)) fail(`webchat: ${member} has no link; check the name`);
