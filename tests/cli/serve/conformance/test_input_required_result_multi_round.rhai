//! Asks twice.

`${user.ask("What is your name?")} likes ${user.ask("What is your favourite colour?")}`
