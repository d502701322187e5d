"""The HTML report in a real browser, and the README's picture of it."""
