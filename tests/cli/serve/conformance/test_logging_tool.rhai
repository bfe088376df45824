//! Prints a line.

print("A line."); "Done."
