"""`make picture`: docs/report.png, of a real run on the shop's cluster."""

import io

from PIL import Image

from testbed import ControlPlane
from testbed.controller import CHECKOUT

from . import chromium, shop

WIDTH = 1120
MARGIN = 28

with ControlPlane() as plane:
    shop.build(plane.client)
    shop.plant_faults(plane.client)
    report = shop.check(plane, "--output=html")
with chromium.launch(fonts=chromium.unpack("fonts-inter")) as browser:
    page = browser.new_page(viewport={"width": WIDTH, "height": 800}, device_scale_factor=1.5)
    page.set_content(report)
    end = page.locator("#cost table").first.evaluate("it => it.getBoundingClientRect().bottom")
    shot = page.screenshot(
        full_page=True, clip={"x": 0, "y": 0, "width": WIDTH, "height": end + MARGIN / 2}
    )
# With a palette it is a third of the size.
picture = Image.open(io.BytesIO(shot)).convert("RGB").quantize(64, Image.Quantize.MAXCOVERAGE)
picture.save(CHECKOUT / "docs/report.png", optimize=True)
