"""The web chat's page, in real Chromium."""

import itertools
import json
import subprocess

import world


class Browser:
    def __init__(self):
        script = world.SOURCE / "tests/lib/browser.mjs"
        self.process = world.spawn(["node", script], "root", stdin=subprocess.PIPE, stderr=None)
        self.numbers = itertools.count()

    def call(self, *words):
        print(json.dumps(words), file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        assert "error" not in answer, answer["error"]
        return answer.get("value")

    def open(self, link):
        """A tab that shares no storage with any other."""
        tab = Tab(self, next(self.numbers))
        tab.call("goto", link)
        return tab

    def close(self):
        self.process.communicate(timeout=60)


class Tab:
    def __init__(self, browser, number):
        self.browser = browser
        self.number = number

    def call(self, method, *args):
        return self.browser.call(self.number, method, *args)

    def texts(self, selector):
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.call("evaluate", f"{found}.map((each) => each.textContent)")

    def wait_for(self, selector):
        """Gives the text of the first match, once one is visible."""
        self.call("waitForSelector", selector)
        return self.call("textContent", selector)

    def send(self, prompt):
        """Returns once the prompt is in the transcript."""
        self.wait_for("#send")
        count = len(self.texts(".prompt"))
        self.call("fill", "#prompt", prompt)
        self.call("press", "#prompt", "Enter")
        self.wait_for(f":nth-match(.prompt, {count + 1})")

    def wait_for_end(self):
        self.wait_for("#send")

    def ask(self, prompt):
        self.send(prompt)
        self.wait_for_end()
