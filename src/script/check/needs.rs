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
        let write = |index| (Access::Write, text(index).and_then(path));
        let read = |index| {
            let folder = Glob::new(&text(index).and_then(path)?, "").folder;
            needs_grant(&folder).then(|| (Access::Read, Some(folder.display().to_string())))
        };
        let net = |index| (Access::Net, text(index).and_then(host));
        let needs = match (global.unwrap_or_default(), name) {
            ("fs", "tools") => vec![(Access::Write, None)],
            ("fs", "write" | "append" | "remove") => vec![write(0)],
            ("fs", "move") => Vec::from_iter(read(0).into_iter().chain([write(0), write(1)])),
            ("sql", "execute") => Vec::from_iter(read(0).into_iter().chain([write(0)])),
            ("fs" | "sql", _) => Vec::from_iter(read(0)),
            ("http", "tools") => vec![(Access::Net, None)],
            ("http", "download") => vec![net(0), write(1)],
            ("http", _) => vec![net(usize::from(name == "request"))],
            ("process", "tools") => vec![(Access::Run, None)],
            ("process", "run") => vec![(Access::Run, program(arguments[0]))],
            ("", "env") => vec![(Access::Env, arguments[0].text().map(str::to_owned))],
            _ => return,
        };
        for (access, value) in needs {
            let value = value.unwrap_or(stands_for_unknown(access).into());
            self.report.needs.push(Grant::new(access, value));
        }
    }
}

/// A grant's value, where that is known only as the script runs.
pub fn stands_for_unknown(access: Access) -> &'static str {
    match access {
        Access::Read | Access::Write => "PATH",
        Access::Net => "HOST",
        Access::Run => "PROGRAM",
        Access::Env => "NAME",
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
