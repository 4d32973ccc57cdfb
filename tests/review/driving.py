"""Use the review page in Chromium as a person does."""

from playwright.sync_api import expect

_BOX_OF_TEXT = """(pane, words) => {
    const walker = document.createTreeWalker(pane, NodeFilter.SHOW_TEXT);
    while (!walker.nextNode().data.includes(words));
    const range = new Range(), start = walker.currentNode.data.indexOf(words);
    range.setStart(walker.currentNode, start);
    range.setEnd(walker.currentNode, start + words.length);
    return range.getBoundingClientRect().toJSON();
}"""


class ReviewPage:
    def __init__(self, page):
        self.page, self.mouse = page, page.mouse

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def settled(self):
        """Wait until every action is saved or refused, and any document has opened."""
        expect(self["body"]).to_have_attribute("aria-busy", "false")
        return self

    def press_ahead(self, *presses):
        """Press each key, or type what is in a list, without waiting for the server."""
        for press in presses:
            if isinstance(press, list):
                self.page.keyboard.type(*press)
            else:
                self.page.keyboard.press(press)

    def keys(self, *presses):
        for press in presses:
            self.press_ahead(press)
            self.settled()

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def click(self, name):
        self.button(name).click()
        self.settled()

    def cell(self, text):
        return self["#fields .cell"].filter(has_text=text).first

    def shows(self, text):
        expect(self["#panel"]).to_contain_text(text)

    def asks(self, label):
        expect(self["#label"]).to_have_text(label)

    def is_at(self, document_id):
        expect(self["#title"]).to_have_text(f"Receipt · {document_id}")

    def box_of_text(self, words):
        """Where some words of the text view are on the screen."""
        return self["#text"].evaluate(_BOX_OF_TEXT, words)

    def drag(self, start, end):
        self.mouse.move(*start)
        self.mouse.down()
        self.mouse.move(*end, steps=3)
        self.mouse.up()

    def hold_next_request(self):
        """Keep the next call from the server. Return a function that lets it through."""
        self.page.evaluate("""() => {
            const send = fetch, released = new Promise((release) => (window.release = release));
            window.fetch = (address, options) => {
                if (address !== "api") return send(address, options);
                window.fetch = send;
                return released.then(() => send(address, options));
            };
        }""")
        return lambda: self.page.evaluate("release()")
