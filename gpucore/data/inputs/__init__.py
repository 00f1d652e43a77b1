"""The conversion gate: whatever users pass becomes arrays of known type here."""
