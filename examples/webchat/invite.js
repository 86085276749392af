const USAGE = `usage: node invite.js [--admin | --revoke] ACCOUNT

Prints a new sign-in link for an account that exists. Its old link stops working, and it is an
admin from now on only with --admin. --revoke ends the old link, and makes no new one.
Run it as the backend's account. WEBCHAT_URL is the address at which members reach the chat:

    sudo -u chat WEBCHAT_URL=https://chat.example.com node invite.js --admin m-alice`;

/** @param {string} message */
function fail(message) {
  console.error(message);
  process.exit(1);
}

const words = process.argv.slice(2);
const option = ["--admin", "--revoke", "--help"].includes(words[0]) ? words.shift() : undefined;
const [account] = words;
const address = (process.env.WEBCHAT_URL ?? "http://127.0.0.1:8080").replace(/\/$/, "");

if (option === "--help") {
  console.log(USAGE);
  process.exit(0);
}
if (words.length !== 1 || !account || account.startsWith("-")) fail(USAGE);
if (/^[.%]|[/\s]/.test(account)) fail("webchat: that cannot be an account; give its login name");

const people = await import("./people.js"); // not sooner, since it makes the database
if (option === "--revoke") {
  if (!people.find(account)) fail(`webchat: ${account} has no link; check the name`);
  people.revoke(account);
} else {
  people.add(account, account.replace(/^m-/, ""));
  const token = people.issueLink(account);
  people.mark(account, "admin", option === "--admin");
  console.log(`${address}/#${token}`);
}
