//! What loading needs to know about a file.

use rhai::{AST, ASTNode, Expr, FnCallExpr, ImmutableString, Position, Stmt};

use super::catalog::unique_name;
use super::chain::{self, Step};

#[derive(Default)]
pub struct Outline {
    /// The modules that are named by a literal.
    pub imports: Vec<(String, Position)>,
    /// The literals that are given to `prompt.render`.
    pub templates: Vec<(String, Position)>,
    /// The literals that are given to `llm.chat` or `llm.decide` as its `model`.
    pub models: Vec<String>,
    /// It calls `llm.chat`.
    pub chats: bool,
    /// It calls `llm.decide`.
    pub decides: bool,
    pub names_input: bool,
    pub names_attachments: bool,
    pub catch_variables: Vec<ImmutableString>,
    /// The keys of each map literal, as written.
    pub key_orders: Vec<Vec<ImmutableString>>,
    /// The places of each `+` that has text which is written out on one side.
    pub joins_of_literals: Vec<Position>,
    /// Its top level has only functions and literal values.
    pub only_declares: bool,
}

impl Outline {
    pub fn of(ast: &AST) -> Self {
        let declares = |statement: &Stmt| match statement {
            Stmt::Var(variable, ..) => variable.1.is_constant(),
            statement => matches!(statement, Stmt::Export(..) | Stmt::Noop(_)),
        };
        let mut outline = Self {
            only_declares: ast.statements().iter().all(declares),
            ..Self::default()
        };
        walk(ast, &mut |node| match node {
            ASTNode::Stmt(statement) => outline.note_statement(statement),
            ASTNode::Expr(expr) => outline.note_expression(expr),
            _ => {}
        });
        // Functions are walked in an order that changes from one process to the next.
        outline.imports.sort_by_key(|(_, at)| *at);
        outline.templates.sort_by_key(|(_, at)| *at);
        outline.key_orders.sort();
        outline
    }

    fn note_statement(&mut self, statement: &Stmt) {
        match statement {
            Stmt::Import(import, _) => self.imports.extend(literal(&import.0)),
            Stmt::TryCatch(flow, _) => {
                let variable = chain::variable(&flow.expr);
                self.catch_variables.extend(variable.map(Into::into));
            }
            _ => {}
        }
    }

    fn note_model(&mut self, options: Option<&Expr>) {
        if let Some(Expr::Map(options, _)) = options {
            let named = options.0.iter().filter(|(key, _)| key.name == "model");
            self.models
                .extend(named.filter_map(|(_, name)| Some(literal(name)?.0)));
        }
    }

    fn note_expression(&mut self, expr: &Expr) {
        match expr {
            Expr::Variable(..) => {
                self.names_input |= chain::variable(expr) == Some("input");
                self.names_attachments |= chain::variable(expr) == Some("attachments");
            }
            Expr::FnCall(call, at) if joins_literal(call) => self.joins_of_literals.push(*at),
            Expr::Map(map, _) if map.0.len() > 1 => {
                let keys = map.0.iter().map(|(key, _)| key.name.clone());
                self.key_orders.push(keys.collect());
            }
            Expr::MethodCall(call, _) if call.name == unique_name("llm", "chat") => {
                self.chats = true;
                self.note_model(call.args.get(1));
            }
            Expr::MethodCall(call, _) if call.name == unique_name("llm", "decide") => {
                self.decides = true;
                self.note_model(call.args.get(2));
            }
            Expr::Dot(pair, ..) if chain::variable(&pair.lhs) == Some("prompt") => {
                if let Some((_, steps)) = chain::split(expr)
                    && let Some(Step::Method(call, _)) = steps.first()
                    && (call.name == "render" || call.name == unique_name("prompt", "render"))
                {
                    self.templates.extend(call.args.first().and_then(literal));
                }
            }
            _ => {}
        }
    }
}

/// Shows `visit` every node of a file, its functions' included.
pub fn walk(ast: &AST, visit: &mut dyn FnMut(ASTNode)) {
    ast.walk(&mut |path| visit_last(path, visit));
}

pub fn walk_statements(statements: &[Stmt], visit: &mut dyn FnMut(ASTNode)) {
    for statement in statements {
        statement.walk(&mut Vec::new(), &mut |path| visit_last(path, visit));
    }
}

fn visit_last(path: &[ASTNode], visit: &mut dyn FnMut(ASTNode)) -> bool {
    path.last().copied().into_iter().for_each(&mut *visit);
    // Rhai's walk passes over the value of a `break`.
    if let Some(ASTNode::Stmt(Stmt::BreakLoop(Some(value), ..))) = path.last() {
        value.walk(&mut Vec::new(), &mut |path| visit_last(path, visit));
    }
    true
}

fn joins_literal(call: &FnCallExpr) -> bool {
    call.name == "+"
        && call.args.iter().any(|operand| match operand {
            Expr::FnCall(inner, _) => joins_literal(inner),
            _ => matches!(
                operand,
                Expr::StringConstant(..) | Expr::InterpolatedString(..)
            ),
        })
}

fn literal(expr: &Expr) -> Option<(String, Position)> {
    Some((chain::string_literal(expr)?.to_owned(), expr.position()))
}
