//! Calls as `<use_mcp_tool>` and `<access_mcp_resource>` elements.

use std::fmt::Write;
use std::sync::Arc;

use super::{Offer, Prompted, Reading, Syntax, find_marker, may_start, only_joins, preamble};
use crate::data::message::{JsonMap, READ_RESOURCE_CALL, ToolCall};
use crate::data::tool::Tool;
use crate::llm::{arguments, json, simplify};

const USE_TOOL: &str = "<use_mcp_tool>";
const READ_RESOURCE: &str = "<access_mcp_resource>";
const COMPLETE: &str = "<attempt_completion>";
const MARKERS: [&str; 3] = [USE_TOOL, READ_RESOURCE, COMPLETE];

pub struct Xml;

impl Syntax for Xml {
    fn may_open(&self, rest: &str, _: &Offer) -> bool {
        may_start(rest, &MARKERS) || may_start(rest, &["```xml\n<use_mcp", "```xml\n<access_mcp"])
    }

    fn read(&self, text: &str, offer: &Offer) -> Reading {
        let Some((first, marker)) = find_marker(text, 0, &MARKERS) else {
            return Reading::Plain;
        };
        if marker == COMPLETE {
            let answer = match completion(&text[first + marker.len()..]) {
                "" => preamble(&text[..first]),
                result => result.to_owned(),
            };
            return Reading::Marked(answer, Vec::new());
        }
        if offer.tools.is_empty() && offer.resources.is_empty() {
            return Reading::Stray;
        }
        let mut calls = Vec::new();
        let mut end = first;
        while let Some((start, marker)) = find_marker(text, end, &MARKERS)
            && marker != COMPLETE
            && only_joins(&text[end..start])
        {
            let (parts, rest) = Parts::read(&text[start + marker.len()..]);
            calls.push(match marker {
                USE_TOOL => parts.tool_call(offer),
                _ => parts.resource_call(offer),
            });
            end = text.len() - rest.len();
        }
        Reading::Marked(preamble(&text[..first]), calls)
    }

    fn prompted(&self) -> Option<&dyn Prompted> {
        Some(self)
    }
}

fn completion(body: &str) -> &str {
    let body = body
        .rsplit_once("</attempt_completion>")
        .map_or(body, |(inside, _)| inside);
    let body = body.split_once("<result>").map_or(body, |(_, rest)| rest);
    without_cdata(
        body.rsplit_once("</result>")
            .map_or(body, |(inside, _)| inside),
    )
}

fn without_cdata(text: &str) -> &str {
    let inside = text.trim().strip_prefix("<![CDATA[");
    inside
        .map_or(text, |rest| rest.strip_suffix("]]>").unwrap_or(rest))
        .trim()
}

/// The children of a call's element. Models leave some out, and forget to close others.
#[derive(Default)]
struct Parts<'a> {
    server: &'a str,
    tool: &'a str,
    arguments: &'a str,
    uri: &'a str,
    /// Something other than these came before the closing tag.
    unexpected: Option<&'a str>,
}

impl<'a> Parts<'a> {
    /// Also gives the text after the element.
    fn read(mut rest: &'a str) -> (Self, &'a str) {
        let mut parts = Self::default();
        loop {
            rest = rest.trim_start();
            if rest.is_empty() || MARKERS.iter().any(|marker| rest.starts_with(marker)) {
                return (parts, rest);
            }
            let tag = rest.strip_prefix('<').and_then(|tag| tag.split_once('>'));
            rest = match tag {
                Some(("/use_mcp_tool" | "/access_mcp_resource", after)) => return (parts, after),
                Some(("/server_name" | "/tool_name" | "/arguments" | "/uri", after)) => after,
                Some(("arguments/" | "arguments /", after)) => after,
                Some(("server_name", after)) => take_text(after, &mut parts.server),
                Some(("tool_name", after)) => take_text(after, &mut parts.tool),
                Some(("uri", after)) => take_text(after, &mut parts.uri),
                Some(("arguments", after)) => take_json(after, &mut parts.arguments),
                _ if rest.starts_with('{') && parts.arguments.is_empty() => {
                    take_json(rest, &mut parts.arguments)
                }
                _ => {
                    parts.unexpected = Some(rest);
                    return (parts, "");
                }
            };
        }
    }

    fn tool_call(&self, offer: &Offer) -> ToolCall {
        let on_server = |tool: &&Arc<Tool>| server_name(tool) == self.server;
        let server_is_known = offer.tools.iter().any(|tool| on_server(&tool));
        let candidates: Vec<_> = (offer.tools.iter())
            .filter(|tool| own_name(tool) == self.tool || tool.name == self.tool)
            .filter(|tool| !server_is_known || on_server(tool))
            .collect();
        let (name, server) = (self.tool, self.server);
        let given = match (candidates.as_slice(), self.unexpected) {
            _ if name.is_empty() => Err("the call has no <tool_name>".into()),
            // Running it without them would not be what the model meant.
            (_, Some(text)) if self.arguments.is_empty() => Err(format!(
                "the arguments must be a JSON object inside <arguments>, not: {}",
                json::excerpt(text, 200)
            )),
            ([], _) if server_is_known => Err(format!("the server {server} has no tool {name}")),
            ([_, _, ..], _) => {
                let servers: Vec<_> = candidates.iter().map(|tool| server_name(tool)).collect();
                Err(format!(
                    "<server_name> must be one of {}",
                    servers.join(", ")
                ))
            }
            _ => arguments::from_text(self.arguments),
        };
        let name = candidates.first().map_or(name, |tool| &tool.name);
        arguments::call(name, given, offer.tools)
    }

    fn resource_call(&self, offer: &Offer) -> ToolCall {
        let uri = self.uri.replace("&amp;", "&");
        let is_known = |name| offer.resources.iter().any(|known| known.server == name);
        let listed = offer.resources.iter().find(|known| known.uri == uri);
        let server = match listed {
            Some(resource) if !is_known(self.server) => &resource.server,
            _ => self.server,
        };
        let mut arguments = JsonMap::new();
        if !server.is_empty() {
            arguments.insert("server_name".into(), server.into());
        }
        let error = uri.is_empty().then(|| "the call has no <uri>".to_owned());
        arguments.insert("uri".into(), uri.into());
        ToolCall {
            id: String::new(),
            name: READ_RESOURCE_CALL.to_owned(),
            arguments,
            error,
        }
    }
}

fn take_text<'a>(text: &'a str, part: &mut &'a str) -> &'a str {
    let (inside, rest) = text.split_at(text.find('<').unwrap_or(text.len()));
    *part = inside.trim();
    rest
}

/// Reads the JSON first, since its strings may hold closing tags.
fn take_json<'a>(text: &'a str, part: &mut &'a str) -> &'a str {
    let inside = text
        .trim_start()
        .trim_start_matches("<![CDATA[")
        .trim_start();
    let inside = inside
        .trim_start_matches("```json")
        .trim_start_matches("```");
    if let Ok(length) = json::extent(inside) {
        let rest = inside[length..].trim_start().trim_start_matches("```");
        let rest = rest.trim_start().trim_start_matches("]]>").trim_start();
        if rest.is_empty() || rest.starts_with('<') {
            *part = &inside[..length];
            return rest;
        }
    }
    let closes = |at: &usize| {
        let rest = &text[*at..];
        rest.starts_with("</arguments>") || rest.starts_with("</use_mcp_tool>")
    };
    let end = text.match_indices("</").map(|(at, _)| at).find(closes);
    let (inside, rest) = text.split_at(end.unwrap_or(text.len()));
    *part = without_cdata(inside);
    rest
}

fn server_name(tool: &Tool) -> &str {
    match tool.server.as_str() {
        "" => "script",
        server => server,
    }
}

fn own_name(tool: &Tool) -> &str {
    match tool.own_name.as_str() {
        "" => &tool.name,
        name => name,
    }
}

fn tool_element(server: &str, tool: &str, arguments: &str) -> String {
    format!(
        "{USE_TOOL}\n<server_name>{server}</server_name>\n<tool_name>{tool}</tool_name>\n\
         <arguments>{arguments}</arguments>\n</use_mcp_tool>"
    )
}

fn resource_element(server: &str, uri: &str) -> String {
    format!(
        "{READ_RESOURCE}\n<server_name>{server}</server_name>\n<uri>{uri}</uri>\n\
         </access_mcp_resource>"
    )
}

impl Prompted for Xml {
    fn instructions(&self, offer: &Offer) -> String {
        let mut text = String::new();
        if !offer.tools.is_empty() {
            text += "You can call these tools:\n";
            for tool in offer.tools {
                let _ = write!(
                    text,
                    "\n{} (server: {}): {}\nArguments: {}\n",
                    own_name(tool),
                    server_name(tool),
                    tool.description,
                    simplify::parameters(tool)
                );
            }
            let form = tool_element("SERVER", "TOOL NAME", r#"{"NAME": VALUE}"#);
            let _ = write!(text, "\nTo call a tool, write this and stop:\n{form}\n\n");
        }
        if !offer.resources.is_empty() {
            text += "You can read these resources (fill in any {variable}):\n";
            for resource in offer.resources {
                let (uri, server, name) = (&resource.uri, &resource.server, &resource.name);
                let line = format!("{uri} (server: {server}): {name}. {}", resource.description);
                let _ = writeln!(text, "{}", line.trim_end());
            }
            let form = resource_element("SERVER", "URI");
            let _ = write!(text, "\nTo read one, write this and stop:\n{form}\n\n");
        }
        text += "The result comes in the next message; never write it yourself. \
            When you have the answer, give it in plain text or as \
            <attempt_completion><result>ANSWER</result></attempt_completion>. ";
        text + offer.closing_advice()
    }

    fn call(&self, call: &ToolCall, tools: &[Arc<Tool>]) -> String {
        let tool = tools.iter().find(|tool| tool.name == call.name);
        if tool.is_none() && call.name == READ_RESOURCE_CALL {
            let part = |name| call.arguments.get(name).and_then(|part| part.as_str());
            return resource_element(part("server_name").unwrap_or(""), part("uri").unwrap_or(""));
        }
        let (server, name) = tool.map_or(("", &*call.name), |t| (server_name(t), own_name(t)));
        let arguments = serde_json::to_string(&call.arguments).expect("JSON values serialise");
        tool_element(server, name, &arguments)
    }

    fn result(&self, tool: &str, is_error: bool, text: &str) -> String {
        let tag = if is_error {
            "tool_error"
        } else {
            "tool_result"
        };
        // A result cannot close its own element and speak as the user.
        let text = text.replace("</tool_result", "<\\/tool_result");
        let text = text.replace("</tool_error", "<\\/tool_error");
        format!("<{tag} name={tool:?}>\n{text}\n</{tag}>")
    }
}
