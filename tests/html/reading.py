"""What a reader would see on the page."""

from page_figures import settle

CELLS = """table => [...table.querySelectorAll("tr:not(.below, .other-times)")]
    .map(row => [...row.cells].map(cell => cell.textContent))"""

PIXELS = """(canvas, [row, rows, from, to]) => {
    const x = Math.floor(from * canvas.width);
    const y = Math.floor((row + 0.5) / rows * canvas.height);
    const width = Math.max(1, Math.floor(to * canvas.width) - x);
    const copy = new OffscreenCanvas(width, 1).getContext("2d");
    copy.drawImage(canvas, -x, -y);
    return [...copy.getImageData(0, 0, width, 1).data];
}"""

IDLE = (0, 0, 0, 0)


def rows_of(table):
    """Each row's cells by their columns' titles, which run into their units: "GPU timeµs"."""
    titles, *rows = table.evaluate(CELLS)
    return [dict(zip(titles, row, strict=True)) for row in rows]


def number(text):
    return float(text.replace(",", "").rstrip("×%"))


def colour(page, name):
    text = page.evaluate("name => getComputedStyle(document.body).getPropertyValue(name)", name)
    return (*bytes.fromhex(text[1:]), 255)


def pixels(plot, row, rows, start, end):
    """The colours along one of a plot's rows, between two shares of its width."""
    settle(plot.page)
    data = plot.locator("canvas").evaluate(PIXELS, [row, rows, start, end])
    return {tuple(data[at : at + 4]) for at in range(0, len(data), 4)}


def plot_of(page, strategy, noun="SM"):
    plot = page.get_by_label(f"Timeline of {strategy}, a row for each {noun}")
    plot.scroll_into_view_if_needed()
    return plot


def point_at(plot, row, rows, share):
    box = plot.bounding_box()
    x, y = box["x"] + share * box["width"], box["y"] + (row + 0.5) / rows * box["height"]
    plot.page.mouse.move(x, y)
    return x, y


def tooltip(page):
    return page.locator("#tooltip:visible").inner_text()


def axis_us(page):
    settle(page)
    words = page.locator(".axis").get_attribute("aria-label").split()
    return number(words[2]), number(words[5])


def open_every_fold(page):
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    settle(page)


def scrolls_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")
