//! Asks for a yes.

`state-ok: ${user.confirm("Please confirm")}`
