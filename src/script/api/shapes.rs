//! The maps that functions give, for the reference and for the checks.

pub struct Shape {
    pub name: &'static str,
    /// Each with its type, as a signature would name it.
    pub fields: &'static [(&'static str, &'static str)],
    pub notes: &'static str,
}

pub const SHAPES: &[Shape] = &[
    Shape {
        name: "reply",
        fields: &[
            ("role", "string"),
            ("content", "string"),
            ("tool_calls", "[call]"),
            ("reasoning", "any"),
            ("data", "any"),
            ("usage", "usage"),
            ("finish_reason", "string"),
            ("echo", "any"),
        ],
        notes: "`content` is always a string and `tool_calls` always an array. \
                `echo` is what the provider needs to see again: leave it as it is",
    },
    Shape {
        name: "call",
        fields: &[
            ("id", "string"),
            ("name", "string"),
            ("arguments", "map"),
            ("error", "any"),
        ],
        notes: "`error` is there only if the model's call could not be read, or is for a tool that was not offered",
    },
    Shape {
        name: "decision",
        fields: &[
            ("choice", "string"),
            ("probability", "any"),
            ("probabilities", "any"),
        ],
        notes: "`probabilities` maps each choice to its probability. \
                The last two are `()` if the provider gives none",
    },
    Shape {
        name: "usage",
        fields: &[
            ("prompt_tokens", "int"),
            ("completion_tokens", "int"),
            ("total_tokens", "int"),
            ("cached_tokens", "int"),
            ("reasoning_tokens", "int"),
            ("cost", "any"),
        ],
        notes: "`cached_tokens` are part of `prompt_tokens`, and `reasoning_tokens` of `completion_tokens`. \
                `cost` is `()` if no price is known",
    },
    Shape {
        name: "message",
        fields: &[
            ("role", "string"),
            ("content", "string"),
            ("attachments", "any"),
            ("tool_calls", "any"),
            ("tool_call_id", "any"),
            ("name", "any"),
            ("is_error", "any"),
        ],
        notes: "the last three are in tool messages",
    },
    Shape {
        name: "attachment",
        fields: &[
            ("type", "string"),
            ("name", "string"),
            ("text", "any"),
            ("mime_type", "any"),
            ("data", "any"),
        ],
        notes: "`type` is `text`, `image` or `pdf`. The `data` of the last two is base64",
    },
    Shape {
        name: "tool",
        fields: &[
            ("name", "string"),
            ("server", "string"),
            ("description", "string"),
            ("input_schema", "map"),
            ("annotations", "map"),
        ],
        notes: "`name` is an alias if the tool's own name is taken or a provider would refuse it",
    },
    Shape {
        name: "result",
        fields: &[("text", "string"), ("data", "any"), ("content", "array")],
        notes: "`data` is the structured content, else the text parsed as JSON, else `()`. \
                `content` has the server's blocks",
    },
    Shape {
        name: "response",
        fields: &[
            ("status", "int"),
            ("headers", "map"),
            ("text", "string"),
            ("data", "any"),
        ],
        notes: "the names in `headers` are in lower case. `data` is the text parsed as JSON, else `()`",
    },
    Shape {
        name: "output",
        fields: &[("code", "int"), ("stdout", "string"), ("stderr", "string")],
        notes: "`code` is 128 plus the signal's number if one ended the program",
    },
    Shape {
        name: "hit",
        fields: &[
            ("index", "int"),
            ("text", "string"),
            ("passage", "string"),
            ("score", "float"),
        ],
        notes: "`passage` is the part of `text` that matched. \
                `score` is the cosine of the two vectors, or by words the BM25 score",
    },
    Shape {
        name: "document",
        fields: &[
            ("text", "any"),
            ("pages", "array"),
            ("attachments", "[attachment]"),
            ("no_text", "any"),
            ("from", "any"),
            ("to", "any"),
            ("subject", "any"),
            ("date", "any"),
        ],
        notes: "`pages` has the text of each page of a PDF. `no_text` says why text is missing, if any is. \
                The last four are in a mail",
    },
    Shape {
        name: "stat",
        fields: &[("kind", "string"), ("size", "int"), ("modified", "string")],
        notes: "`kind` is `file`, `folder` or `other`. `size` is in bytes, and `modified` is a time in UTC, as `date` reads it",
    },
    Shape {
        name: "write",
        fields: &[
            ("server", "string"),
            ("tool", "string"),
            ("arguments", "map"),
            ("outcome", "string"),
            ("text", "string"),
        ],
        notes: "`outcome` is `done`, `failed` or `in_doubt`, and `text` is the result or the error",
    },
    Shape {
        name: "resource",
        fields: &[
            ("server", "string"),
            ("name", "string"),
            ("uri", "string"),
            ("template", "bool"),
            ("description", "string"),
            ("mime_type", "any"),
        ],
        notes: "if `template` is true, `uri` is a URI template",
    },
    Shape {
        name: "server_prompt",
        fields: &[
            ("server", "string"),
            ("name", "string"),
            ("description", "string"),
            ("arguments", "array"),
        ],
        notes: "each argument is `#{ name, description, required }`",
    },
    Shape {
        name: "error",
        fields: &[
            ("kind", "string"),
            ("message", "string"),
            ("hint", "any"),
            ("status", "any"),
            ("data", "any"),
        ],
        notes: "`status` is an HTTP status, and `data` is what a tool sent with its error, the `response`, or `#{ code, reply }` for half an answer",
    },
];

pub fn shape(name: &str) -> Option<&'static Shape> {
    SHAPES.iter().find(|shape| shape.name == name)
}

pub fn field_names(name: &str) -> impl Iterator<Item = &'static str> + use<> {
    let fields = shape(name).into_iter().flat_map(|shape| shape.fields);
    fields.map(|(field, _)| *field)
}
