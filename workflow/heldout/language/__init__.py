"""Stan's syntax and data flow, and the programs derived from a user's own."""
