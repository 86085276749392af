"""The web chat's page, in real Chromium."""

import itertools
import json
import subprocess
from pathlib import Path

import world

AXE = world.SOURCE / "examples/webchat/node_modules/axe-core/axe.min.js"


class Browser:
    def __init__(self):
        script = world.SOURCE / "tests/lib/browser.mjs"
        self.process = world.spawn(["node", script], "root", stdin=subprocess.PIPE, stderr=None)
        self.numbers = itertools.count()
        self.tabs = []

    def call(self, *words):
        print(json.dumps(words), file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        assert "error" not in answer, answer["error"]
        return answer.get("value")

    def open(self, link, beside=None, ready="#app, #shut-out"):
        """A tab that shares no storage with any other, or that of the tab `beside`."""
        number = next(self.numbers)
        tab = Tab(self, beside.profile if beside else number, number)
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
    def __init__(self, browser, profile, number):
        self.browser, self.profile, self.number = browser, profile, number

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

    def wait_until_gone(self, selector):
        self.call("waitForSelector", selector, {"state": "detached"})

    def press(self, name, within="body"):
        """Clicks the button or the link of that name."""
        role = "page.locator(args[1]).getByRole('{}', {{ name: args[0], exact: true }})"
        self.run(f"await {role.format('button')}.or({role.format('link')}).click()", name, within)

    def focused(self):
        return self.call("evaluate", "document.activeElement.id")

    def draft(self):
        return self.call("inputValue", "#prompt")

    def send(self, prompt):
        """Returns once the prompt is in the transcript."""
        count = len(self.texts(".prompt"))
        self.call("fill", "#prompt", prompt)
        self.call("press", "#prompt", "Enter")
        self.wait_for(f":nth-match(.prompt, {count + 1})")

    def wait_for_end(self):
        self.wait_until_gone("#stop")

    def ask(self, prompt, *buttons):
        """A whole turn, in which these buttons are pressed."""
        self.send(prompt)
        for name in buttons:
            self.press(name, ".dock")
        self.wait_for_end()

    def attach(self, name, text):
        code = """const chooser = page.waitForEvent("filechooser");
            await page.getByLabel("Attach files").click();
            const file = { name: args[0], mimeType: "text/html", buffer: Buffer.from(args[1]) };
            await (await chooser).setFiles(file);
            await page.getByLabel(`Remove ${args[0]}`).waitFor()"""
        self.run(code, name, text)

    def download(self, button):
        """The name and the bytes of what a click on the button saves."""
        code = """const started = page.waitForEvent("download");
            await page.getByRole("button", { name: args[0], exact: true }).click();
            const download = await started;
            return [download.suggestedFilename(), await download.path()]"""
        name, path = self.run(code, button)
        return name, Path(path).read_bytes()

    def accessibility_faults(self):
        if not self.call("evaluate", "'axe' in window"):
            self.call("evaluate", AXE.read_text())
        found = self.call("evaluate", "axe.run({ resultTypes: ['violations'] })")["violations"]
        return [(fault["id"], node["html"]) for fault in found for node in fault["nodes"]]
