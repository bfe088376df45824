//! The grants that a script will need.

use std::path::Path;

use rhai::{Expr, FnCallExpr};

use super::Checker;
use super::types::Type;
use crate::data::grant::{Access, Grant};
use crate::script::chain;
use crate::system::paths::{self, Glob};

impl<'a> Checker<'a, '_> {
    pub fn note_needs(
        &mut self,
        global: Option<&str>,
        name: &str,
        call: &'a FnCallExpr,
        arguments: &[Type<'a>],
    ) {
        // The argument's text, or as much of its start as is written out, and whether that is all.
        let text = |index: usize| match (arguments[index].text(), &call.args[index]) {
            (Some(text), _) => Some((text, true)),
            (None, Expr::InterpolatedString(pieces, _)) => {
                Some((chain::string_literal(pieces.first()?)?, false))
            }
            (None, Expr::FnCall(join, _)) if join.name == "+" => {
                Some((chain::string_literal(&join.args[0])?, false))
            }
            _ => None,
        };
        let (access, value) = match (global.unwrap_or_default(), name) {
            ("fs", "tools") => (Access::Write, None),
            ("fs", "write" | "append") => (Access::Write, text(0).and_then(path)),
            ("fs", _) => match text(0)
                .and_then(path)
                .map(|path| Glob::new(&path, "").folder)
            {
                Some(folder) if needs_grant(&folder) => {
                    (Access::Read, Some(folder.display().to_string()))
                }
                _ => return,
            },
            ("http", "tools") => (Access::Net, None),
            ("http", _) => (
                Access::Net,
                text(usize::from(name == "request")).and_then(host),
            ),
            ("process", "tools") => (Access::Run, None),
            ("process", _) => (Access::Run, program(arguments[0])),
            ("", "env") => (Access::Env, arguments[0].text().map(str::to_owned)),
            _ => return,
        };
        let unknown = match access {
            Access::Read | Access::Write => "PATH",
            Access::Net => "HOST",
            Access::Run => "PROGRAM",
            Access::Env => "NAME",
        };
        self.report
            .needs
            .push(Grant::new(access, value.unwrap_or(unknown.into())));
    }
}

fn path((text, is_whole): (&str, bool)) -> Option<String> {
    let known = if is_whole {
        text
    } else {
        text.rsplit_once('/')?.0
    };
    (!known.is_empty()).then(|| known.to_owned())
}

/// The workspace may be read with no grant.
fn needs_grant(path: &Path) -> bool {
    let is_inside =
        paths::real(path).is_ok_and(|real| Path::new(&paths::portable(&real)).is_relative());
    !is_inside || path.is_relative() && path.components().any(paths::is_hidden)
}

fn host((text, is_whole): (&str, bool)) -> Option<String> {
    let has_whole_host = is_whole || text.matches('/').count() > 2;
    let url = url::Url::parse(text).ok().filter(|_| has_whole_host)?;
    let port = url.port().map(|port| format!(":{port}"));
    Some(url.host_str()?.to_owned() + port.unwrap_or_default().as_str())
}

fn program(command: Type) -> Option<String> {
    let Type::Literal(Expr::Array(words, _)) = command else {
        return None;
    };
    chain::string_literal(words.first()?).map(str::to_owned)
}
