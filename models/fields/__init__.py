"""Neural fields, and their encodings."""
