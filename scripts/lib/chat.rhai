//! Posts to the incoming webhook whose address is in the variable CHAT_WEBHOOK.

/// The text stays text: it can mention nobody, and disguise no link. `link` may be `()`.
fn post(text, link) {
    for escape in [["&", "&amp;"], ["<", "&lt;"], [">", "&gt;"]] { text.replace(escape[0], escape[1]); }
    if link != () { text += "\n" + link; }
    http.post(env("CHAT_WEBHOOK") ?? throw "set CHAT_WEBHOOK", #{ text: text, unfurl_links: false });
}
