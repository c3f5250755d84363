// The theme, the list of contents, and printing.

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
    if (part?.localName === "article") unfold(part.querySelector("details"));
    part?.scrollIntoView();
  };
  addEventListener("scroll", markCurrent, { passive: true });
  addEventListener("hashchange", reveal);
  // A link to where the page already is changes no hash, but its part may have been folded since.
  addEventListener("click", ({ target }) => {
    if (target.closest("a")?.hash === location.hash) reveal();
  });
  reveal();
  markCurrent();
}

/** Paper has every mix, with its timelines painted. The screen gets its folds back afterwards. */
function startPrinting() {
  const opened = [];
  addEventListener("beforeprint", () => {
    opened.push(...document.querySelectorAll(".mix > details:not([open])"));
    opened.forEach(unfold);
    dispatchEvent(new Event("paintall"));
  });
  addEventListener("afterprint", () => opened.splice(0).forEach((one) => (one.open = false)));
}
