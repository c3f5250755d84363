// The theme and the list of contents.

/** Follows the system until the button is pressed. */
function startTheme() {
  const toggle = document.getElementById("theme");
  const system = matchMedia("(prefers-color-scheme: dark)");
  const use = (dark) => {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    toggle.setAttribute("aria-pressed", String(dark));
    dispatchEvent(new Event("themechange"));
  };
  const follow = () => use(system.matches);
  system.addEventListener("change", follow);
  toggle.addEventListener("click", () => {
    system.removeEventListener("change", follow);
    use(document.documentElement.dataset.theme !== "dark");
  });
  follow();
}

/** Lists the sections and their articles, and marks the one in view. */
function startContents() {
  const parts = [...document.querySelectorAll("main section, main article")];
  const links = parts.map((part) =>
    html(
      `a.to-${part.localName}`,
      { href: `#${part.id}` },
      part.querySelector("h2, h3").textContent,
    ),
  );
  replace(document.querySelector("nav"), links);

  const markCurrent = () => {
    const current = parts.findLastIndex((part) => part.getBoundingClientRect().top < 160);
    links.forEach((link, place) =>
      link.setAttribute("aria-current", String(place === Math.max(0, current))),
    );
  };
  const reveal = () => {
    const part = parts.find(({ id }) => `#${id}` === location.hash);
    if (part?.localName === "article") part.querySelector("details").open = true;
    part?.scrollIntoView();
  };
  addEventListener("scroll", markCurrent, { passive: true });
  addEventListener("hashchange", reveal);
  reveal();
  markCurrent();
}
