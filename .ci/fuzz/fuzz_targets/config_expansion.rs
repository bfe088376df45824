//! Any text as a value in mcp.json, and as the value of a variable.

#![no_main]

use mcp_run_fuzz::config::expand::expand;

libfuzzer_sys::fuzz_target!(|text: &str| {
    for bare in [false, true] {
        let with_none_set = expand(text, bare, &mut |_| None);
        if !text.contains("${") && !text.starts_with('~') {
            assert_eq!(with_none_set.as_deref(), Ok(text));
        }
        if let Ok(with_all_empty) = expand(text, bare, &mut |_| Some(String::new())) {
            assert!(with_all_empty.len() <= text.len());
        }
        // A variable's value is never expanded again.
        let quoted = expand("<${A}>", bare, &mut |_| Some(text.to_owned()));
        assert_eq!(quoted, Ok(format!("<{text}>")));
    }
});
