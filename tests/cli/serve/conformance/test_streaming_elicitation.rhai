//! Asks a question.

user.ask("What is your name?")
