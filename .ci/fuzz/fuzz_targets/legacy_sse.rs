//! Any bytes as a server's stream of events. The first byte is the size of their chunks.

#![no_main]

use mcp_run_fuzz::events::{Event, Parser, TooLarge};

const LIMIT: usize = 200;

fn parse(stream: &[u8], size: usize) -> Result<Vec<Event>, TooLarge> {
    let mut parser = Parser::new(LIMIT);
    let batches: Result<Vec<_>, _> = stream
        .chunks(size)
        .map(|bytes| parser.feed(bytes))
        .collect();
    Ok(batches?.concat())
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some((&first, stream)) = input.split_first() {
        let events = parse(stream, usize::from(first) + 1);
        assert_eq!(events, parse(stream, usize::MAX));
        for data in events
            .iter()
            .flatten()
            .filter_map(|event| event.data.as_ref())
        {
            assert!(data.chars().count() <= LIMIT);
        }
    }
});
