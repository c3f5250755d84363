// The page's one tooltip. It is a live region, so screen readers speak it.

const tooltip = document.getElementById("tooltip");
let tooltipScrollY = 0;

/** Beside the point `x`, `y` of the window, and within the window. */
function showTooltip(x, y, title, lines) {
  replace(
    tooltip,
    html("strong", {}, title),
    lines.map((line) => html("div", {}, line)),
  );
  tooltip.hidden = false;
  const { clientWidth, clientHeight } = document.documentElement;
  const [width, height] = [tooltip.offsetWidth, tooltip.offsetHeight];
  tooltip.style.left = `${clamp(x + 14, 4, clientWidth - width - 4)}px`;
  const top = y + height + 20 > clientHeight ? y - height - 12 : y + 14;
  tooltip.style.top = `${clamp(top, 4, clientHeight - height - 4)}px`;
  tooltipScrollY = scrollY;
}

function hideTooltip() {
  tooltip.hidden = true;
}

addEventListener("keydown", (event) => event.key === "Escape" && hideTooltip());
addEventListener("pointerdown", hideTooltip);
addEventListener("wheel", hideTooltip, { passive: true });
// The event of a scroll that brought the selection into view comes after its tooltip is shown.
addEventListener("scroll", () => scrollY !== tooltipScrollY && hideTooltip(), { passive: true });
