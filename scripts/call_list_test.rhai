fn read(message, contact) {
    test::run("call_list.rhai", #{ input: #{ message: message }, model: [contact], files: #{} })
}

fn test_a_contact_is_added_to_the_list() {
    let run = read("Acme here, on 555 0100.", #{ company: "Acme", phone: "555 0100" });
    assert_eq(run.files["calls.txt"], "Acme, 555 0100\n");
}

fn test_what_the_message_does_not_say_is_dropped() {
    let run = read("Call me on 555 0100.", #{ company: "Acme", phone: "555 0100" });
    assert_eq(run.value, #{ company: (), phone: "555 0100" });
    assert_eq(run.files["calls.txt"], "555 0100\n");
}

fn test_nobody_is_added_without_a_phone_number() {
    for phone in ["555 0199", "4711"] {
        let run = read("This is about order 4711.", #{ company: "", phone: phone });
        assert_eq(run.error.message, "no phone number was found");
        assert_eq(run.files, #{});
    }
}
