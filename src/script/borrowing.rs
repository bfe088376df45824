//! Spares `llm.chat` the copies that Rhai makes of its arguments, which no script can tell.
//!
//! A variable that is given as the messages or the tools is renamed, so that the engine's resolver
//! reads it where it lies. A list of tools that is only ever given so never becomes maps at all.

use rhai::{ASTFlags, ASTNode, Array, Dynamic, Expr, FnCallExpr, Position, Stmt};

use super::captures::{self, COPY};
use super::chain::{self, Step};
use super::program::Program;
use super::syntax::{Parsed, Rename};
use super::values::{messages, tools};
use super::{api, outline};
use crate::data::message::Message;
use crate::data::tool::Tools;

const MESSAGES: &str = "$messages";
const TOOLS: &str = "$tools";
/// Ends the name of the `mcp.list_tools` that gives [`Tools`].
pub const UNREAD: &str = "$unread";

pub fn renames(file: &Parsed) -> Vec<Rename> {
    let mut renames = Vec::new();
    let mut listings = Vec::new();
    // A closure would capture the new name, and so the value that the variable had then.
    let functions = file.functions.iter().filter(|f| !f.is_closure());
    let bodies = functions.flat_map(|function| &function.body);
    for statement in file.ast.statements().iter().chain(bodies) {
        statement.walk(&mut Vec::new(), &mut |path| {
            match path.last() {
                Some(ASTNode::Expr(expr)) => {
                    note_chat(expr, &mut renames);
                    renames.extend(captures::rename(expr));
                }
                Some(ASTNode::Stmt(Stmt::Var(variable, flags, _)))
                    if *flags == ASTFlags::empty() =>
                {
                    listings.extend(listing(&variable.1).map(|at| (variable.0.name.clone(), at)));
                }
                _ => {}
            }
            true
        });
    }
    outline::walk(&file.ast, &mut |node| match node {
        ASTNode::Expr(Expr::Variable(read, _, at)) if !renames.contains(&(*at, TOOLS)) => {
            listings.retain(|(name, _)| *name != read.1);
        }
        ASTNode::Stmt(Stmt::Export(export, _)) => listings.retain(|(n, _)| *n != export.0.name),
        _ => {}
    });
    renames.extend(listings.into_iter().map(|(_, at)| (at, UNREAD)));
    renames
}

fn note_chat(expr: &Expr, renames: &mut Vec<Rename>) {
    let call = match expr {
        Expr::MethodCall(call, _) if is(call, "llm", "chat") => call,
        _ => return,
    };
    let borrowed = |expr, suffix| chain::variable(expr).map(|_| (Expr::position(expr), suffix));
    renames.extend(
        call.args
            .first()
            .and_then(|first| borrowed(first, MESSAGES)),
    );
    if let Some(Expr::Map(options, _)) = call.args.get(1)
        && let Some((_, tools)) = options.0.iter().find(|(key, _)| key.name == "tools")
    {
        renames.extend(borrowed(tools, TOOLS).or(listing(tools).map(|at| (at, UNREAD))));
    }
}

/// The place of `list_tools`, if `expr` is `mcp.list_tools()`.
fn listing(expr: &Expr) -> Option<Position> {
    match chain::split(expr)?.1[..] {
        [Step::Method(call, at)] if is(call, "mcp", "list_tools") && call.args.is_empty() => {
            Some(at)
        }
        _ => None,
    }
}

fn is(call: &FnCallExpr, global: &str, method: &str) -> bool {
    call.name.ends_with(method) && call.name == api::unique_name(global, method)
}

/// The variable that a renamed one stands for.
pub fn owner(name: &str) -> Option<&str> {
    [MESSAGES, TOOLS, COPY]
        .into_iter()
        .find_map(|suffix| name.strip_suffix(suffix))
}

/// What `llm.chat` gets for the renamed variable `name`. A value that does not fit is copied, for
/// the call to refuse.
pub fn borrow(name: &str, value: &Dynamic, program: &Program) -> Dynamic {
    let converted = match value.is_array() && !name.ends_with(COPY) {
        false => None,
        true if name.ends_with(TOOLS) => {
            let tools = tools::to_tools(value, program).ok();
            tools.map(|tools| Dynamic::from(Tools::from(tools)))
        }
        // In an array, since that is what the function is registered for.
        true => (messages::to_messages(value).ok()).map(|all| vec![Dynamic::from(all)].into()),
    };
    converted.unwrap_or_else(|| value.flatten_clone())
}

/// The messages in `argument`, if they were borrowed.
pub fn take_messages(argument: &mut Dynamic) -> Option<Vec<Message>> {
    let mut items = argument.write_lock::<Array>()?;
    let mut borrowed = items.first_mut()?.write_lock::<Vec<Message>>()?;
    Some(std::mem::take(&mut *borrowed))
}
