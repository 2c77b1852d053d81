"""Somebody at the console's keyboard."""

from playwright.sync_api import expect

from tests.daemon.station import eventually

# Notes what the page sends and plays, and changes neither.
LISTENER = """
window.commands = [];
window.pitches = [];
const [send, start] = [fetch, OscillatorNode.prototype.start];
window.fetch = (path, options) => {
  const reply = send(path, options);
  if (path.startsWith("/page/commands/")) commands.push(reply.then((r) => r.status, () => 0));
  return reply;
};
OscillatorNode.prototype.start = function (atS) {
  pitches.push(this.frequency.value);
  start.call(this, atS);
};
"""


class Operator:
    def __init__(self, page, url, daemon):
        self.page, self.daemon = page, daemon
        page.add_init_script(LISTENER)
        page.goto(url)

    def sees(self, state):
        expect(self.page.locator(".banner h1")).to_have_text(state)

    def opens(self, view):
        self.page.get_by_role("link", name=view, exact=True).click()

    def does(self, act):
        """On a busy machine the page may be offline for a moment. A person would try again."""

        def is_obeyed():
            self.page.evaluate("commands.length = 0")
            act()
            status = self.page.evaluate("commands.pop()")
            assert status in (200, 503, None), self.page.locator("#toast").inner_text()
            return status == 200

        eventually(is_obeyed, "the page to send a command")

    def presses(self, key, button):
        def press():
            expect(self.page.locator(".keys").get_by_role("button", name=button)).to_be_visible()
            self.page.keyboard.press(key)

        self.does(press)

    def signs(self, name):
        def submit():
            self.page.get_by_label("Operator ID").fill(name)
            self.page.get_by_label("Operator ID").press("Enter")

        self.does(submit)

    def types(self, task):
        """With no Enter, as before a tap on the pedal."""

        def fill():
            self.page.get_by_label("Instruction").fill(task)
            eventually(lambda: self.page.evaluate("commands.length"), "the instruction to be sent")

        self.does(fill)
        expect(self.page.locator("p.instruction")).to_have_text(task)

    def starts(self):
        self.presses("Space", "Start")
        return self.daemon.until(lambda s: s["take"] and s["take"]["elapsed_s"] >= 1)["take"]["id"]

    def reads(self, selector, text):
        expect(self.page.locator(selector)).to_contain_text(text)
