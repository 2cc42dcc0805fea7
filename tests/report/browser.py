"""Headless Chromium, driven over a pipe with the DevTools protocol."""

import base64
import json
import os
import select
import subprocess

from podprof import wait_for

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-sandbox",  # it refuses to start as root with one, and loads only the tests' own files
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--hide-scrollbars",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
TIMEOUT_S = 60


class Browser:
    def __init__(self, profile):
        # Chromium reads commands from descriptor 3 and answers on 4.
        launcher = 'exec chromium "$@" 3<&0 4>&1 </dev/null >&2'
        self.process = subprocess.Popen(
            ["sh", "-c", launcher, "sh", *FLAGS, f"--user-data-dir={profile}", "about:blank"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self.unread, self.events, self.last_id, self.session = b"", [], 0, {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def close(self):
        self.process.stdin.close()
        self.process.wait(TIMEOUT_S)
        self.process.stdout.close()

    def _receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], TIMEOUT_S)[0], "Chromium hangs"
            data = os.read(self.process.stdout.fileno(), 1 << 20)
            assert data, "Chromium has quit"
            self.unread += data
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **params):
        self.last_id += 1
        request = {"id": self.last_id, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (message := self._receive()).get("id") != self.last_id:
            pass
        assert "error" not in message, message
        return message["result"]

    def _seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def open(self, page, scheme="light", width=1280):
        """`page` is a file's path, or an address."""
        self.resize(width, 900)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.call("Emulation.setEmulatedMedia", features=features)
        url = page if isinstance(page, str) else page.resolve().as_uri()
        self.url = url.partition("#")[0]
        # Going to the same page with another # would not load it again.
        for address in ["about:blank"] * ("#" in url) + [url]:
            self.events.clear()
            self.call("Page.navigate", url=address)
            self._wait_for_load(0)

    def _wait_for_load(self, earlier_loads):
        while len(self._seen("Page.loadEventFired")) == earlier_loads:
            self._receive()

    def follow(self, link):
        loads = len(self._seen("Page.loadEventFired"))
        self.click(link)
        self._wait_for_load(loads)

    def complaints(self):
        """Since open(): exceptions, console messages, and requests for anything but the page or
        what lies beside it on its server."""
        beside = self.url.partition("?")[0].rpartition("/")[0] + "/"
        allowed = ("data:", beside) if beside.startswith("http") else ("data:",)
        requests = [seen["request"]["url"] for seen in self._seen("Network.requestWillBeSent")]
        return [
            *self._seen("Runtime.exceptionThrown"),
            *self._seen("Runtime.consoleAPICalled"),
            *self._seen("Log.entryAdded"),
            *(url for url in requests if url != self.url and not url.startswith(allowed)),
        ]

    def leave(self):
        """Before its server stops, which a page would complain of."""
        assert self.complaints() == []
        self.open("about:blank")
        self.events.clear()

    def last_answer(self, *parts):
        """The body of the last response whose address has all of `parts`."""
        answers = self._seen("Network.responseReceived")
        last = [seen for seen in answers if all(part in seen["response"]["url"] for part in parts)][
            -1
        ]
        return self.call("Network.getResponseBody", requestId=last["requestId"])["body"]

    def evaluate(self, script):
        answer = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def wait_until(self, script):
        return wait_for(lambda: self.evaluate(script), script)

    def wait_for(self, selector):
        self.wait_until(f"document.querySelector({json.dumps(selector)})?.checkVisibility()")

    def wait_for_paint(self):
        self.evaluate(
            "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
        )

    def _with(self, selector, body):
        node = f"document.querySelector({json.dumps(selector)})"
        return self.evaluate(f"(node => {{ {body} }})({node})")

    def texts(self, selector):
        nodes = f"document.querySelectorAll({json.dumps(selector)})"
        return self.evaluate(f"[...{nodes}].map(node => node.textContent)")

    def text(self, selector):
        return self._with(selector, "return node.innerText")

    def value(self, selector):
        return self._with(selector, "return node.selectedOptions[0].textContent")

    def click(self, selector, x=0.5, y=0.5):
        """A real click, at that share of the element's width and height."""
        box = self._with(
            selector,
            "node.scrollIntoView({block: 'center'}); return node.getBoundingClientRect().toJSON()",
        )
        place = {"x": box["x"] + x * box["width"], "y": box["y"] + y * box["height"]}
        self.call("Input.dispatchMouseEvent", type="mouseMoved", **place)
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)

    def choose(self, selector, label):
        self._with(
            selector,
            f"node.value = [...node.options].find(o => o.text === {json.dumps(label)}).value;"
            "node.dispatchEvent(new Event('change'))",
        )

    def type(self, selector, text):
        self.click(selector)
        self.call("Input.insertText", text=text)

    def press(self, *keys):
        for key in keys:
            for kind in ("keyDown", "keyUp"):
                self.call(
                    "Input.dispatchKeyEvent", type=kind, key=key, text="\r" * (key == "Enter")
                )

    def screenshot(self, path, height=None):
        """The top `height` pixels, or the whole page."""
        width, whole = self.evaluate("scrollTo(0, 0), [innerWidth, document.body.scrollHeight]")
        self.resize(width, height or whole)
        self.wait_for_paint()
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
