//! Asks for a name.

`Hello, ${user.ask("What is your name?")}!`
