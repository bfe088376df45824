/* global process, console, window, document, getComputedStyle */
const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { chromium } = require("playwright-core");

const { address, markup } = JSON.parse(process.argv[2]);

async function main() {
    const executablePath = execFileSync("sh", ["-c", "command -v chromium || command -v chromium-browser"], { encoding: "utf8" }).trim();
    const browser = await chromium.launch({ executablePath });
    const page = await browser.newPage();
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
    page.on("request", (request) => request.url().startsWith(address) || request.url().startsWith("data:") || faults.push(request.url()));
    const showsMarkupAsText = async (where) => {
        assert.ok((await page.locator(where).textContent()).includes(markup), where);
        assert.equal(await page.evaluate(() => window.ran), undefined);
    };
    const press = async (keys, lands) => {
        for (const key of keys) await page.keyboard.press(key);
        await page.waitForURL(address + lands);
    };

    await page.goto(address);
    await press(["j", "Enter"], "batch-1");
    await page.locator("#rows .badge.running").waitFor();
    console.log("watching the batch");
    await page.getByText("at last").waitFor();
    await showsMarkupAsText("#rows");

    await press(["/", "l", "a", "s", "t", "Enter"], "batch-1?q=last");
    assert.equal(await page.locator("#rows tbody tr").count(), 1);
    await page.goBack();
    await page.getByRole("link", { name: "failed 1" }).click();
    await page.reload();
    await press(["j", "Enter"], "2");
    await showsMarkupAsText("#summary .problem");

    await page.goto(address + "1");
    await showsMarkupAsText("#call");
    assert.match(await page.locator("#calls").textContent(), /branch 1/);
    await press(["k", "Enter"], "1?call=1");
    assert.equal(await page.locator("#call img").evaluate((image) => image.decode().then(() => image.naturalWidth)), 1);

    const background = async (colorScheme) => {
        await page.emulateMedia({ colorScheme });
        return Number((await page.evaluate(() => getComputedStyle(document.body).backgroundColor)).match(/\d+/)[0]);
    };
    assert.ok((await background("light")) > 200 && (await background("dark")) < 50);
    assert.deepEqual(faults, []);
    await browser.close();
}

main().catch((error) => {
    console.error(error);
    process.exit(1);
});
