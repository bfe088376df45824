//! Asks for a yes.

user.confirm("Please confirm")
