// Every page works without this. It adds three keys, and follows work that is going on.

const SHORTEST_PAUSE = 1000;

/** @returns {HTMLAnchorElement[]} */
function steps() {
    return [...document.querySelectorAll("a")].filter((link) => "step" in link.dataset);
}

/** @param {number} by */
function move(by) {
    const links = steps();
    const focused = links.findIndex((link) => link === document.activeElement);
    const from = focused >= 0 ? focused : links.findIndex((link) => link.ariaCurrent);
    links[Math.max(0, from + by)]?.focus();
}

/** @param {KeyboardEvent} event */
function onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target instanceof HTMLInputElement) return;
    const search = document.querySelector("input[type=search]");
    if (event.key === "j" || event.key === "k") {
        move(event.key === "j" ? 1 : -1);
    } else if (event.key === "/" && search instanceof HTMLElement) {
        event.preventDefault();
        search.focus();
    }
}

/** What the server last sent for each part. The page itself changes as details are opened. */
const shown = new Map([...document.querySelectorAll("[data-follow]")].map((part) => [part.id, part.innerHTML]));

/** @param {Document} page */
function takeChanges(page) {
    for (const part of page.querySelectorAll("[data-follow]")) {
        const own = document.getElementById(part.id);
        const selection = getSelection();
        const isBeingCopied = own && selection?.type === "Range" && selection.containsNode(own, true);
        if (!own || isBeingCopied || shown.get(part.id) === part.innerHTML) continue;
        shown.set(part.id, part.innerHTML);
        const focused = own.contains(document.activeElement) && document.activeElement?.getAttribute("href");
        own.replaceChildren(...part.childNodes);
        [...own.querySelectorAll("a")].find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
    }
}

/** A page that is slow to make is asked for less often. */
async function follow() {
    const status = document.getElementById("connection");
    let pause = SHORTEST_PAUSE;
    while (status && "live" in document.body.dataset) {
        await new Promise((resolve) => setTimeout(resolve, pause));
        if (document.hidden) continue;
        const started = performance.now();
        try {
            const response = await fetch(location.href);
            const page = new DOMParser().parseFromString(await response.text(), "text/html");
            takeChanges(page);
            if (!("live" in page.body.dataset)) delete document.body.dataset.live;
            status.textContent = "";
        } catch {
            status.textContent = "mcp-run view has stopped, so this page is no longer updated";
        }
        pause = Math.max(SHORTEST_PAUSE, 5 * (performance.now() - started));
    }
}

const timeline = document.getElementById("calls");
const chosen = timeline?.querySelector("[aria-current]");
if (timeline && chosen instanceof HTMLElement) timeline.scrollTop = chosen.offsetTop - timeline.clientHeight / 2;
addEventListener("keydown", onKey);
follow();
