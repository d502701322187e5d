// What a reader would see, as the browser has laid it out.
() => {
  const channels = (colour) => colour.match(/[\d.]+/g).map(Number);
  const luminance = (colour) => {
    const linear = (it) => (it <= 0.04045 ? it / 12.92 : ((it + 0.055) / 1.055) ** 2.4);
    const [red, green, blue] = channels(colour).map((it) => linear(it / 255));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  const ground = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return channels(colour)[3] === 0 ? ground(element.parentElement) : colour;
  };
  const contrast = (element) => {
    const { fill, color } = getComputedStyle(element);
    const both = [element instanceof SVGElement ? fill : color, ground(element)];
    const [dark, light] = both.map(luminance).sort((one, other) => one - other);
    return (light + 0.05) / (dark + 0.05);
  };
  const box = (element) => element.getBoundingClientRect();
  const all = (selector) => [...document.querySelectorAll(selector)];
  const hasText = (it) => [...it.childNodes].some((it) => it.nodeType === 3 && it.data.trim());
  const texts = all("body *").filter((it) => hasText(it) && it.checkVisibility());
  const width = document.documentElement.clientWidth;
  const overlap = (one, other) =>
    one.left < other.right && other.left < one.right && one.top < other.bottom && other.top < one.bottom;
  const labels = all("svg text");
  const words = (elements) => elements.map((it) => it.textContent);
  return {
    isDark: luminance(ground(document.body)) < 0.5,
    scrollsSideways: document.documentElement.scrollWidth > width,
    outside: words(texts.filter((it) => box(it).left < 0 || box(it).right > width)),
    faint: words(texts.filter((it) => contrast(it) < 4.5)),
    tiny: words(texts.filter((it) => parseFloat(getComputedStyle(it).fontSize) < 10)),
    overlapping: words(labels.filter((it) => labels.some((other) => it !== other && overlap(box(it), box(other))))),
    leadingNowhere: words(all("a").filter((it) => all(`[id="${it.getAttribute("href").slice(1)}"]`).length !== 1)),
  };
}
