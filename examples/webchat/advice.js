// What a person is told when something fails. usher's own messages name paths and rules, so they
// are for the admin.

const NOT_INSTALLED = "Claude is not installed on this server. Ask your admin to install it.";

/** @type {Map<string, string>} */
const BY_CODE = new Map([
  ["not-allowed", "The server's rules do not allow this for your account. Ask your admin."],
  ["no-such-member", "You have no account on this server yet. Ask your admin to make one."],
  ["lookup-failed", "Your account could not be looked up just now. Try again in a minute."],
  ["account-expired", "Your account has expired. Ask your admin to renew it."],
  ["account-suspended", "Your account is suspended. Ask your admin why."],
  ["account-refused", "Your account is barred from this server for now. Ask your admin why."],
  ["bad-home", "Your home folder is missing or is not yours. Ask your admin to repair it."],
  ["bad-cwd", "This conversation's folder is gone, or closed to you. Start a new conversation."],
  ["bad-env-file", "Your stored keys cannot be read. Ask your admin to enter them again."],
  ["provision-failed", "Your home folder could not be set up. Free some space, or ask your admin."],
  ["keeper-lost", "The turn was cut off by the server. Send your message again."],
  ["no-such-harness", NOT_INSTALLED],
  ["not-installed", NOT_INSTALLED],
  ["broker-unavailable", "The service that holds the team's key is down. Tell your admin."],
  ["timeout", "That ran out of time."],
  // From file operations.
  ["ENOENT", "There is no such file or folder."],
  ["EACCES", "Your account may not open or change that."],
  ["EPERM", "That belongs to someone else."],
  ["EROFS", "That folder cannot be changed."],
  ["EEXIST", "A file of that name has just appeared. Try again."],
  ["ENAMETOOLONG", "Shorten the file's name."],
  ["EISDIR", "That is a folder. Open it, and download its files."],
  ["ENOTDIR", "That is not a folder."],
  ["ENOSPC", "The disk is full. Free some space, or ask your admin."],
  ["EDQUOT", "You are over your disk quota. Free some space, or ask your admin."],
  ["not-regular", "That is a device, a pipe or a socket, and cannot be downloaded."],
  ["too-large", "That folder has too much in it to show. Ask Claude to list it."],
  // From claude.
  ["authentication_failed", "Claude has no working key for you. Ask your admin for one."],
  ["billing_error", "The budget or the credit is used up. Ask your admin for more."],
  ["rate_limit", "The model's rate limit is reached."],
  ["overloaded", "The model is overloaded."],
  ["server_error", "The model's provider has a fault."],
  ["unreachable", "The connection to the model failed."],
  ["invalid_request", "The model refused the request."],
  ["model_not_found", "That model is not available. Ask your admin which is."],
  ["max_output_tokens", "The answer reached its length limit. Ask Claude to go on."],
  ["unknown", "Claude could not finish this turn."],
]);

/** @param {string} code */
export function advice(code) {
  return (
    BY_CODE.get(code) ??
    `Something went wrong on the server. Try again; if it goes on, tell your admin "${code}".`
  );
}

/** A request that is turned down. Its message is for the person at the page. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}
