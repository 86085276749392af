// Lets a test in another language work Chromium, or Firefox, given its path and a folder for
// downloads.
// Each line of stdin is [PROFILE, TAB, CODE, ARGS].
// CODE is the body of an async function of that tab's Playwright `page` and of `args`, and gets one
// line back: {value} or {error}. Tabs of one profile share cookies and storage.
import { createInterface } from "node:readline";

// Playwright turns off the rest of Firefox's background networking.
const QUIET = {
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
};
const PHONE = {
  viewport: { width: 360, height: 640 },
  hasTouch: true,
  isMobile: true,
  colorScheme: "dark",
};

const AsyncFunction = (async () => {}).constructor;
const [firefoxPath, downloadsPath] = process.argv.slice(2);
// Later releases of Playwright send a command that Debian's Firefox does not know.
const { chromium, firefox } = await import(firefoxPath ? "playwright-for-esr" : "playwright-core");
const browser = await (firefoxPath
  ? firefox.launch({
      channel: "moz-firefox",
      executablePath: firefoxPath,
      firefoxUserPrefs: QUIET,
      downloadsPath,
    })
  : chromium.launch({ executablePath: "/usr/bin/chromium-headless-shell" }));
const profiles = new Map();
const tabs = new Map();

async function profileNamed(name) {
  const permissions = ["clipboard-read", "clipboard-write"];
  const options = {
    ignoreHTTPSErrors: true, // the tests' nginx signs its own certificate
    ...(!firefoxPath && { permissions, reducedMotion: "reduce" }),
    ...(String(name).startsWith("phone") && PHONE),
  };
  if (!profiles.has(name)) profiles.set(name, await browser.newContext(options));
  return profiles.get(name);
}

// `page.faults` has what no page should do: throw, or try what its policy forbids.
async function tabNamed(profile, name) {
  if (!tabs.has(name)) {
    const page = await (await profileNamed(profile)).newPage();
    page.setDefaultTimeout(120_000); // against hangs only
    page.faults = [];
    page.on("pageerror", (error) => page.faults.push(String(error)));
    page.on(
      "console",
      (line) => /Security Policy/.test(line.text()) && page.faults.push(line.text()),
    );
    tabs.set(name, page);
  }
  return tabs.get(name);
}

// Playwright's handles and responses mean nothing outside this process.
const plain = (value) =>
  typeof value !== "object" || [Object, Array].includes(value?.constructor) ? value : null;

for await (const line of createInterface(process.stdin)) {
  const [profile, tab, code, args] = JSON.parse(line);
  try {
    const value = await new AsyncFunction("page", "args", code)(await tabNamed(profile, tab), args);
    console.log(JSON.stringify({ value: plain(value) }));
  } catch (error) {
    console.log(JSON.stringify({ error: String(error) }));
  }
}
await browser.close();
