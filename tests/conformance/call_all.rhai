//! Makes the calls that the scenario lists, or else calls every tool with something for each argument that it requires.

let listed = parse_json(input).toolCalls;
for request in listed ?? [] {
    print(mcp.call(request.name, request.arguments).text);
}
for tool in if listed == () { mcp.list_tools() } else { [] } {
    let arguments = #{};
    for name in tool.input_schema.required ?? [] {
        arguments[name] = if tool.input_schema.properties?[name]?.type == "string" { "text" } else { 2 };
    }
    if tool.name == "json_schema_echo" {
        arguments.schema = mcp.list_tools().find(|other| other.name == "json_schema_2020_12_tool").input_schema;
    }
    // One scenario lists a tool only to see what the client does with its schema.
    try { print(mcp.call(tool.name, arguments).text); } catch (error) {
        if "Method not found" !in error.message { throw error; }
    }
}
for resource in mcp.list_resources().filter(|resource| !resource.template) {
    mcp.read_resource(resource.uri);
}
for listed in mcp.list_prompts() {
    mcp.get_prompt(listed.name);
}
