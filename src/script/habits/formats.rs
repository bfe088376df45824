//! Python's formats for values in text: `{x:>8.2f}`, `"{}".format(x)` and `"%d" % x`.

use super::reader::{Expr, Kind, Reader, TIGHT};

impl Reader<'_> {
    /// The hole for a value that has `format` after it, such as `:.2f`. `None` if Rhai has no such format.
    pub fn formatted(&mut self, value: Expr, format: &str) -> Option<String> {
        let text = self.made_text(value).unwrap_or_else(|| self.text(value));
        let spec = format.strip_prefix(':').unwrap_or(format);
        let (width, precision) = spec
            .split_once('.')
            .unwrap_or((spec.trim_end_matches(['d', 's']), ""));
        let commas = if width.ends_with(',') {
            ""
        } else {
            ".replace(\",\", \"\")"
        };
        let digits = precision.trim_end_matches(['f', '%']);
        let shown = match &precision[digits.len()..] {
            _ if format == "!r" => return Some(format!("${{to_json({text})}}")),
            "f" => Some(format!("format_number({text}, {digits}){commas}")),
            "%" => Some(format!(
                "format_number({} * 100, {digits}) + \"%\"",
                self.operand(value, 180)
            )),
            _ if !precision.is_empty() => None,
            _ if commas.is_empty() => Some(format!("format_number({text})")),
            _ => Some(text),
        };
        let is_number = !precision.is_empty()
            || spec.ends_with(['d', ','])
            || matches!(value.kind, Kind::Number | Kind::Float);
        let padded = shown.and_then(|shown| padded(&shown, width.trim_end_matches(','), is_number));
        if padded.is_none() {
            self.note(
                value.end,
                format!("Rhai has no format `{spec}`: use `pad` or `format_number`"),
            );
        }
        Some(format!("${{{}}}", padded?))
    }

    /// Rewrites the `format` or the `%` that has just been read.
    pub fn fill_template(
        &mut self,
        template: Expr,
        sign: char,
        values: &[(Option<&str>, Expr)],
    ) -> Expr {
        if let Some(text) = self.filled(template, sign, values) {
            self.draft.replace(template.start, self.end, text);
        }
        self.note(
            template.end,
            "values go into text between backticks: `${x}`",
        );
        self.since(template.start, Kind::Text, TIGHT)
    }

    /// The string `template`, with `values` in its holes: those of `format` if `sign` is `{`, else those of `%`.
    fn filled(
        &mut self,
        template: Expr,
        sign: char,
        values: &[(Option<&str>, Expr)],
    ) -> Option<String> {
        let template = self.text(template);
        let inside = template.strip_prefix('"')?.strip_suffix('"')?;
        let inside = inside.replace("\\\"", "\"").replace("\\n", "\n");
        if inside.contains(['`', '\\']) || inside.contains("{{") || inside.contains("%%") {
            return None;
        }
        let mut pieces = inside.split(sign);
        let plain = |text: &str| text.replace('\n', "${\"\\n\"}");
        let mut text = plain(pieces.next()?);
        for (count, piece) in pieces.enumerate() {
            let (hole, rest) = match sign {
                '{' => piece
                    .split_once('}')
                    .map(|(hole, rest)| (hole.to_owned(), rest))?,
                _ => piece
                    .find(['s', 'd', 'f'])
                    .map(|end| (format!(":{}", &piece[..=end]), &piece[end + 1..]))?,
            };
            let (name, format) = hole.split_at(hole.find([':', '!']).unwrap_or(hole.len()));
            let index = if name.is_empty() {
                Some(count)
            } else {
                name.parse().ok()
            };
            let by_name = || values.iter().find(|(keyword, _)| *keyword == Some(name));
            let (_, value) = index.map_or_else(by_name, |index| values.get(index))?;
            text += &self.formatted(*value, format)?;
            text += &plain(rest);
        }
        Some(format!("`{text}`"))
    }
}

/// `width` is such as `8`, `<8`, `>8` or `08`.
fn padded(text: &str, width: &str, is_number: bool) -> Option<String> {
    if width.is_empty() {
        return Some(text.to_owned());
    }
    let count: u16 = width.trim_start_matches(['<', '>']).parse().ok()?;
    let filler = if width.starts_with('0') { '0' } else { ' ' };
    let text = format!("let text = ({text}).to_string();");
    Some(
        match width.starts_with(['>', '0']) || is_number && !width.starts_with('<') {
            true => {
                format!("{text} while text.len() < {count} {{ text = \"{filler}\" + text; }} text")
            }
            false => format!("{text} text.pad({count}, \" \"); text"),
        },
    )
}
