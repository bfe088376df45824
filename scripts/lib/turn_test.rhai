import "turn" as turn;

/// The error after a call of each of those tools in turn, if there is one.
fn error_after(names, spare_reads) {
    let calls = names.map(|name| #{ name: name, arguments: #{} });
    let tools = #{ look: #{ run: || "", annotations: #{ readOnlyHint: true } }, send: "" };
    test::run(|| turn::count_repeats(#{}, calls, spare_reads), #{ tools: tools }).error?.message
}

fn test_the_model_is_told_what_a_failed_turn_wrote() {
    let write = #{ tool: "send", arguments: #{ to: "Ada" }, outcome: "done", text: "Sent." };
    let content = test::run(|| turn::message("Go on.", []), #{ failed_turn_writes: [write] }).value.content;
    assert(content.contains("(done): Sent.") && content.ends_with("Go on."));
    assert_eq(turn::message("Go on.", []).content, "Go on.");
}

fn test_a_servers_instructions_follow_the_system_prompt() {
    let run = test::run(|| turn::with_instructions("Be brief."), #{ instructions: #{ mail: "Never cc." } });
    assert_eq(run.value, "Be brief.\n\nThe server mail says:\nNever cc.");
}

fn test_the_fourth_identical_write_is_stopped() {
    assert_eq(error_after(["send", "send", "send"], true), ());
    assert_eq(error_after(["send", "send", "send", "send"], true), "the model keeps repeating the call send {}");
}

fn test_a_new_call_starts_the_count_again() {
    assert_eq(error_after(["send", "send", "send", "look", "send"], true), ());
}

fn test_reads_may_repeat_if_they_are_spared() {
    assert_eq(error_after(["look", "look", "look", "look"], true), ());
    assert(error_after(["look", "look", "look", "look"], false) != ());
}
