//! The agent benchmark's floor: the same loop on the same crates, with no script and no journal.
//! It reads `job.json`, as the peers do, and prints an answer a line.

use std::process::Stdio;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt};
use rmcp::model::CallToolRequestParams;
use rmcp::{Peer, RoleClient, ServiceExt};
use rustls_platform_verifier::ConfigVerifierExt;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use sse_stream::SseStream;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Deserialize)]
struct Job {
    base_url: String,
    command: String,
    args: Vec<String>,
    system: String,
    questions: Vec<String>,
    at_once: usize,
}

#[derive(Serialize)]
struct Request<'a> {
    model: &'a str,
    messages: &'a [Value],
    tools: &'a RawValue,
    stream: bool,
}

#[derive(Deserialize)]
struct Chunk {
    choices: Vec<Choice>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Delta,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Delta {
    content: String,
    tool_calls: Vec<Call>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Call {
    index: usize,
    id: String,
    function: Function,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Function {
    name: String,
    arguments: String,
}

struct Agent {
    /// A connection each, since the mock allows 100 streams on one.
    clients: Vec<reqwest::Client>,
    url: url::Url,
    server: Peer<RoleClient>,
    tools: Box<RawValue>,
}

impl Agent {
    async fn answer(&self, number: usize, system: &str, question: &str) -> Result<String> {
        let mut messages = vec![
            json!({ "role": "system", "content": system }),
            json!({ "role": "user", "content": question }),
        ];
        loop {
            let Delta {
                content,
                tool_calls,
            } = self
                .reply(&self.clients[number % self.clients.len()], &messages)
                .await?;
            if tool_calls.is_empty() {
                return Ok(content);
            }
            let on_wire = |call: &Call| json!({ "id": call.id, "type": "function", "function": call.function });
            let calls: Vec<_> = tool_calls.iter().map(on_wire).collect();
            messages.push(json!({ "role": "assistant", "content": content, "tool_calls": calls }));
            for Call { id, function, .. } in tool_calls {
                let arguments = serde_json::from_str(&function.arguments)?;
                let request = CallToolRequestParams::new(function.name).with_arguments(arguments);
                let result = self.server.call_tool(request).await?;
                let texts = result.content.iter().filter_map(|block| block.as_text());
                let text: String = texts.map(|block| block.text.as_str()).collect();
                messages.push(json!({ "role": "tool", "tool_call_id": id, "content": text }));
            }
        }
    }

    async fn reply(&self, client: &reqwest::Client, messages: &[Value]) -> Result<Delta> {
        let request = Request {
            model: "mock",
            messages,
            tools: &self.tools,
            stream: true,
        };
        let response = client.post(self.url.clone()).json(&request).send().await?;
        let mut events = SseStream::from_bytes_stream(response.error_for_status()?.bytes_stream());
        let mut reply = Delta::default();
        while let Some(event) = events.try_next().await? {
            let Some(data) = event.data.filter(|data| data != "[DONE]") else {
                continue;
            };
            for Choice { delta } in serde_json::from_str::<Chunk>(&data)?.choices {
                reply.content += &delta.content;
                for piece in delta.tool_calls {
                    match reply.tool_calls.get_mut(piece.index) {
                        Some(call) => call.function.arguments += &piece.function.arguments,
                        None => reply.tool_calls.push(piece),
                    }
                }
            }
        }
        Ok(reply)
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    rlimit::increase_nofile_limit(u64::MAX)?;
    let job: Job = serde_json::from_slice(&std::fs::read("job.json")?)?;
    let mut child = tokio::process::Command::new(&job.command)
        .args(&job.args)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let pipes = child
        .stdout
        .take()
        .zip(child.stdin.take())
        .context("no pipes")?;
    let session = ().serve(pipes).await?;
    let tools: Vec<_> = (session.list_all_tools().await?.iter())
        .map(|tool| {
            let function = json!({ "name": tool.name, "description": tool.description, "parameters": tool.input_schema });
            json!({ "type": "function", "function": function })
        })
        .collect();
    let mut tls = rustls::ClientConfig::with_platform_verifier()?;
    tls.alpn_protocols = vec![b"h2".into()];
    let client = |_| {
        reqwest::Client::builder()
            .tls_backend_preconfigured(tls.clone())
            .http2_prior_knowledge()
            .build()
    };
    let agent = Agent {
        clients: (0..job.at_once.div_ceil(100))
            .map(client)
            .collect::<Result<_, _>>()?,
        url: format!("{}/chat/completions", job.base_url).parse()?,
        server: session.peer().clone(),
        tools: to_raw_value(&tools)?,
    };
    let answers = futures::stream::iter(&job.questions)
        .enumerate()
        .map(|(number, question)| agent.answer(number, &job.system, question));
    let answers: Vec<_> = answers.buffered(job.at_once).try_collect().await?;
    println!("{}", answers.join("\n"));
    Ok(())
}
