// Lets a test in another language work Chromium. Each line of stdin is [TAB, METHOD, ARG...], a call
// on that tab's Playwright page, and gets one line back: {value} or {error}.
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const browser = await chromium.launch({ executablePath: "/usr/bin/chromium-headless-shell" });
const tabs = new Map();

async function tabNamed(name) {
  if (!tabs.has(name)) {
    const page = await browser.newPage();
    page.setDefaultTimeout(120_000); // against hangs only
    tabs.set(name, page);
  }
  return tabs.get(name);
}

// Playwright's handles and responses mean nothing outside this process.
const plain = (value) =>
  typeof value !== "object" || [Object, Array].includes(value?.constructor) ? value : null;

for await (const line of createInterface(process.stdin)) {
  const [name, method, ...args] = JSON.parse(line);
  try {
    const page = await tabNamed(name);
    console.log(JSON.stringify({ value: plain(await page[method](...args)) }));
  } catch (error) {
    console.log(JSON.stringify({ error: String(error) }));
  }
}
await browser.close();
