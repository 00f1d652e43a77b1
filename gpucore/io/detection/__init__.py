"""Every guess about a table. The guesses end in a `Layout`, which `io.columns` parses."""
