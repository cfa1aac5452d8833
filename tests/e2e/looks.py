"""What must hold of every page, in both themes."""

from axe_playwright_python.base import AXE_SCRIPT

LOOKS = [("light", 1280), ("dark", 375)]
VIOLATIONS = "axe.run({resultTypes: ['violations']}).then(found => found.violations)"


def faults_of(page, base, paths):
    """Serious findings of axe, anything wider than the window, and whatever the browser's console says."""
    faults = []
    page.on("console", lambda line: "404" in line.text or faults.append((page.url, line.text)))
    for path in paths:
        if not page.goto(base + path).ok and path != "nowhere/":
            faults.append((path, "not shown"))
        page.evaluate(AXE_SCRIPT)
        for theme, width in LOOKS:
            page.emulate_media(color_scheme=theme)
            page.set_viewport_size({"width": width, "height": 800})
            for found in page.evaluate(VIOLATIONS):
                if found["impact"] in ("serious", "critical"):
                    faults.append((path, theme, found["id"], found["nodes"][0]["html"][:150]))
            if page.evaluate("document.documentElement.scrollWidth") > width:
                faults.append((path, theme, "too wide"))
    return faults
