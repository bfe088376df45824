use super::{Call, Outcome, Topic};
use crate::data::error::{Error, Kind};
use crate::script::values;
use crate::system::content;
use crate::{documents, search};

pub const CHUNKS_OPTIONS: &[&str] = &["size", "overlap"];
const DEFAULT_SIZE: usize = 2000;

pub const TOPIC: Topic = Topic {
    name: "Documents",
    global: None,
    functions: functions! {
        /// A long text in pieces, cut at headings, else at paragraphs, sentences or words.
        ///
        /// | option | meaning |
        /// |---|---|
        /// | `size` | the most characters in a piece, 2,000 by default |
        /// | `overlap` | the most characters that a piece repeats of the one before it, 0 by default |
        "chunks(text: string, options?: map) -> [string]" => chunks,
        /// A web page as Markdown, with its links and tables, and without its scripts and styles.
        "html_to_text(html: string) -> string" => html_to_text,
    },
};

fn chunks(call: &mut Call) -> Outcome {
    let (text, options) = (call.text(0), call.options(1, CHUNKS_OPTIONS)?);
    let size = options.get("size");
    let size = size.map_or(Ok(DEFAULT_SIZE), |size| values::as_count(size, "`size`"))?;
    let overlap = options.get("overlap").filter(|it| it.to_string() != "0");
    let overlap = overlap.map_or(Ok(0), |overlap| values::as_count(overlap, "`overlap`"))?;
    if overlap >= size {
        return Err(Error::new(Kind::Script, "`overlap` must be less than `size`").into());
    }
    (call.task).reserve(text.len().saturating_mul(size / (size - overlap)))?;
    call.compute(|| {
        let pieces = search::chunks(&text, size, overlap).unwrap_or_default();
        Ok(values::array(pieces, Into::into))
    })
}

fn html_to_text(call: &mut Call) -> Outcome {
    let html = call.text(0);
    if html.len() as u64 > documents::MAX_BYTES {
        return Err(content::over_limit("the HTML", documents::MAX_BYTES).into());
    }
    let text = call.task.wait(documents::html_to_text(html.to_string()))?;
    Ok(text.into())
}
