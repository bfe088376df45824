fn triage(plan, urgency) {
    test::run("tickets.rhai", #{
        input: #{ account: 1001, subject: "Locked out", body: "Nobody can sign in." },
        tools: #{ find_account: #{ plan: plan, seats: 450 } },
        model: [#{ category: "access", urgency: urgency, summary: "They cannot sign in." }],
    })
}

fn test_only_an_urgent_ticket_of_an_enterprise_is_escalated() {
    assert(triage("enterprise", "high").value.escalate);
    assert(!triage("enterprise", "normal").value.escalate);
    assert(!triage("free", "high").value.escalate);
}

fn test_the_model_is_told_the_plan() {
    assert(triage("team", "low").calls[1].arguments.messages[0].content.contains("the team plan"));
}
