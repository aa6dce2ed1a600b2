"""Driving the review page. Tests wait for states and never for a time, so load cannot fail them."""

import time

from playwright.sync_api import expect

NAME = "<img src=x onerror=alert(1)>"
PATIENCE_S = 120
# Waits until the page has taken all its steps, and shows the pictures that follow.
SETTLE = f"""async () => {{
    const deadline = performance.now() + {PATIENCE_S * 1000};
    do {{
        await new Promise((wake) => setTimeout(wake, 10));
        if (performance.now() > deadline) throw new Error(document.body.innerText);
    }} while (document.querySelector('aside[aria-busy=true], .pictures[aria-busy=true]'));
}}"""
expect.set_options(timeout=PATIENCE_S * 1000)


class Tab:
    """Places are in the pixels of the run."""

    def __init__(self, context, server, run):
        self.page, self.server, self.run, self.faults = context.new_page(), server, run, []
        self.page.on("pageerror", self.faults.append)
        self.page.on(
            "console", lambda m: "Content Security" in m.text and self.faults.append(m.text)
        )
        self.page.on(
            "request",
            lambda r: r.url.startswith((server.address, "data:")) or self.faults.append(r.url),
        )
        self.page.set_default_timeout(PATIENCE_S * 1000)
        # Intercept from the start: a request that is under way at the first `route` call can hang.
        self.page.route("**/never", lambda route: route.abort())
        self.page.goto(server.address)
        self.settle()

    def __getitem__(self, name):
        return self.page.locator(f"#{name}")

    def settle(self):
        self.page.evaluate("async () => (await import('./steps.js')).inBackground(() => {})")
        self.page.evaluate(SETTLE)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def on_screen(self, x, y):
        script = "async ([x, y]) => (await import('./map.js')).map.latLngToContainerPoint([y, x])"
        point, box = self.page.evaluate(script, [x, y]), self["map"].bounding_box()
        return box["x"] + point["x"], box["y"] + point["y"]

    def click(self, *places):
        for place in places:
            self.page.mouse.click(*self.on_screen(*place))

    def drag(self, start, end):
        self.page.mouse.move(*self.on_screen(*start))
        self.page.mouse.down()
        self.page.mouse.move(*self.on_screen(*end), steps=4)
        self.page.mouse.up()

    def draw(self, key, *corners):
        self.press(key)
        self.click(*corners)
        self.press("Enter")

    def view(self):
        """The whole run, at two screen pixels to one of its own."""
        script = """async () => {
            const { map, refreshMap } = await import('./map.js');
            map.setView([128, 160], 1, { animate: false });
            await refreshMap();
        }"""
        self.page.evaluate(script)

    def tap(self, text):
        """Click a button, which may close a dialog, and wait for what follows."""
        self.page.get_by_role("button", name=text).click()
        self.settle()

    def choose(self, name, value):
        self.page.select_option(f"[name={name}]", value)
        self.settle()

    def search(self, text):
        self["search"].fill(text)
        self.press("Enter")

    def hold(self, pattern):
        """Hold back the matching requests. Returns a function that awaits one, and releases all."""
        held, is_open = [], []
        self.page.route(pattern, lambda route: route.continue_() if is_open else held.append(route))

        def release():
            self.wait_until(lambda: held)
            is_open.append(True)
            for route in held:
                route.continue_()
            self.settle()
            return len(held)

        return release

    def wait_until(self, is_true):
        deadline = time.monotonic() + PATIENCE_S
        while not is_true():
            assert time.monotonic() < deadline
            self.page.wait_for_timeout(20)

    def column(self, name, layer="buildings"):
        return list(self.run.layer(layer)[name])


def square(x, y, side=20):
    return (x, y), (x + side, y), (x + side, y + side), (x, y + side)
