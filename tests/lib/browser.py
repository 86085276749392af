"""The web chat's page, in real Chromium or Firefox."""

import itertools
import json
import subprocess
import tempfile
from pathlib import Path

import world

AXE = world.SOURCE / "examples/webchat/node_modules/axe-core/axe.min.js"
FIREFOX = world.SOURCE / "tests/.cache/firefox"
PAGES = ("New conversation", "Files", "Usage", "Settings", "Team", "Sign out")
TAB_TO = """await target.waitFor();
    const isThere = () => target.evaluate((element) => element === document.activeElement);
    for (let presses = 0; !(await isThere()); presses++) {
        if (presses > 60) throw new Error(`the keyboard does not reach ${target}`);
        const before = await target.evaluate(
            (element) => element.compareDocumentPosition(document.activeElement) & 4);
        await page.keyboard.press(before ? "Shift+Tab" : "Tab");
    }"""
# How each hand works the control `target`. A thumb must also find it large enough.
HANDS = {
    "mouse": "await target.click();",
    "thumb": """await target.waitFor();
        const { width, height } = await target.evaluate(
            (element) => (element.closest("label") ?? element).getBoundingClientRect().toJSON());
        if (Math.min(width, height) < 44) throw new Error(`${target} is ${width} by ${height}`);
        await target.tap();""",
    "keyboard": TAB_TO
    + """const keys = { checkbox: "Space", text: "", password: "", textarea: "" };
        const key = keys[await target.evaluate((element) => element.type)] ?? "Enter";
        if (key) await page.keyboard.press(key);""",
}


class Browser:
    def __init__(self, firefox=False):
        command, env = ["node", world.SOURCE / "tests/lib/browser.mjs"], {}
        self.downloads = Path(tempfile.mkdtemp())
        if firefox:
            command += [FIREFOX / "usr/lib/firefox-esr/firefox-esr", self.downloads]
            env = {"LD_LIBRARY_PATH": str(next(FIREFOX.glob("usr/lib/*-linux-gnu")))}
            env["HOME"] = tempfile.mkdtemp()
        self.process = world.spawn(command, "root", env=env, stdin=subprocess.PIPE, stderr=None)
        self.is_firefox = firefox
        self.numbers = itertools.count()
        self.tabs = []

    def call(self, *words):
        print(json.dumps(words), file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        assert "error" not in answer, answer["error"]
        return answer.get("value")

    def open(self, link, beside=None, ready="#app, #shut-out", hand="mouse"):
        """A tab that shares no storage with any other, or that of the tab `beside`."""
        number = next(self.numbers)
        profile = f"phone {number}" if hand == "thumb" else number
        tab = Tab(self, beside.profile if beside else profile, number, hand)
        self.tabs.append(tab)
        tab.call("goto", link)
        tab.wait_for(ready)
        return tab

    def close_tabs(self):
        """Gives the faults of them all."""
        tabs, self.tabs = self.tabs, []
        return [x for tab in tabs for x in tab.run("await page.close(); return page.faults")]

    def close(self):
        self.process.communicate(timeout=60)


class Tab:
    def __init__(self, browser, profile, number, hand):
        self.browser, self.profile, self.number, self.hand = browser, profile, number, hand

    def run(self, code, *args):
        return self.browser.call(self.profile, self.number, code, args)

    def call(self, method, *args):
        return self.run(f"return page.{method}(...args)", *args)

    def texts(self, selector):
        texts = self.run("return page.locator(args[0]).allTextContents()", selector)
        return [text.strip() for text in texts]

    def wait_for(self, selector):
        """Gives the text of the first match, once one is visible."""
        self.call("waitForSelector", selector)
        return self.call("textContent", selector).strip()

    def wait_until(self, expression):
        world.eventually(lambda: self.call("evaluate", expression), expression, seconds=120)

    def wait_until_gone(self, selector):
        self.call("waitForSelector", selector, {"state": "detached"})

    def press(self, name, within="body"):
        """Works the button, the link or the checkbox of that name."""
        find = """const named = (role) => page.locator(args[1]).getByRole(role,
                { name: args[0], exact: role !== "link" || args[1] !== "#members" });
            const target = named("button").or(named("link")).or(named("checkbox"));"""
        if within == "body" and name in PAGES and self.hand == "thumb":
            self.press("Menu", "header")
            within = "aside"
        self.run(find + HANDS[self.hand], name, within)

    def type(self, label, text):
        """Replaces the text of the field with that label."""
        find = "const target = page.getByLabel(args[0], { exact: true });"
        write = "await page.keyboard.press('Control+a'); await page.keyboard.type(args[1])"
        self.run(find + HANDS[self.hand] + write, label, text)

    def fill_in(self, button, fields=None):
        """Fills in the open dialog, presses its button, and waits until it has gone."""
        self.run("page.asking = await page.waitForSelector('dialog')")
        for label, text in (fields or {}).items():
            self.press(label, "dialog") if text is True else self.type(label, text)
        self.press(button, "dialog")
        gone = "(dialog) => !dialog.isConnected || dialog.querySelector('.error')"
        self.run(f"await page.waitForFunction({gone}, page.asking)")
        assert self.texts("dialog .error") == []

    def focused(self):
        return self.call("evaluate", "document.activeElement.id")

    def draft(self):
        return self.call("inputValue", "#prompt")

    def send(self, prompt):
        """Returns once the prompt is in the transcript."""
        count = len(self.texts(".prompt"))
        self.call("fill", "#prompt", prompt)
        self.press("Send") if self.hand == "thumb" else self.call("press", "#prompt", "Enter")
        self.wait_for(f":nth-match(.prompt, {count + 1})")

    def wait_for_end(self):
        self.wait_until_gone("#stop")

    def ask(self, prompt, *buttons):
        """A whole turn, in which these buttons are pressed."""
        self.send(prompt)
        for name in buttons:
            self.press(name, ".dock")
        self.wait_for_end()

    def choose_files(self, button, *paths):
        self.run("page.chooser = page.waitForEvent('filechooser')")
        self.press(button)
        self.run("await (await page.chooser).setFiles(args)", *map(str, paths))

    def attach(self, name, text):
        code = """const chooser = page.waitForEvent("filechooser");
            await page.getByLabel("Attach files").click();
            const file = { name: args[0], mimeType: "text/html", buffer: Buffer.from(args[1]) };
            await (await chooser).setFiles(file);
            await page.getByLabel(`Remove ${args[0]}`).waitFor()"""
        self.run(code, name, text)

    def download(self, button):
        """The name and the bytes of what the button saves."""
        if self.browser.is_firefox:  # which does not tell Playwright of a page's own downloads
            self.press(button)
            saved = self.browser.downloads / button
            return button, world.eventually(lambda: saved.exists() and saved.read_bytes(), button)
        self.run("page.saved = page.waitForEvent('download')")
        self.press(button)
        code = "const file = await page.saved; return [file.suggestedFilename(), await file.path()]"
        name, path = self.run(code)
        return name, Path(path).read_bytes()

    def accessibility_faults(self):
        if not self.call("evaluate", "'axe' in window"):
            self.call("evaluate", AXE.read_text())
        found = self.call("evaluate", "axe.run({ resultTypes: ['violations'] })")["violations"]
        return [(fault["id"], node["html"]) for fault in found for node in fault["nodes"]]
