//! Asks, if the client can answer.

user.ask("What is your name?")
