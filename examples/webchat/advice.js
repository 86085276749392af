// What a person is told when a turn fails. usher's own messages name paths and rules, so they go
// to the log, for the admin.

const NOT_INSTALLED = "Claude is not installed on this server. Ask your admin to install it.";

/** @type {Map<string, string>} */
const BY_CODE = new Map([
  ["not-allowed", "Your account may not use this chat. Ask your admin to add you to its group."],
  ["no-such-member", "You have no account on this server yet. Ask your admin to make one."],
  ["lookup-failed", "Your account could not be looked up just now. Try again in a minute."],
  ["account-expired", "Your account has expired. Ask your admin to renew it."],
  ["account-suspended", "Your account is suspended. Ask your admin why."],
  ["account-refused", "Your account is barred from this server for now. Ask your admin why."],
  ["bad-home", "Your home folder is missing or is not yours. Ask your admin to repair it."],
  ["bad-env-file", "Your stored keys cannot be read. Ask your admin to enter them again."],
  ["provision-failed", "Your home folder could not be set up. Free some space, or ask your admin."],
  ["keeper-lost", "The turn was cut off by the server. Send your message again."],
  ["no-such-harness", NOT_INSTALLED],
  ["not-installed", NOT_INSTALLED],
  // The rest are not codes of usher.
  ["timeout", "The turn ran out of time. Send a message to carry on."],
  ["authentication_failed", "Claude has no working login for you. Ask your admin for a key."],
  ["rate_limit", "You have reached your usage limit. Try again later."],
]);

/** @param {string} code */
export function advice(code) {
  return (
    BY_CODE.get(code) ??
    `Something went wrong on the server. Try again; if it goes on, tell your admin "${code}".`
  );
}
