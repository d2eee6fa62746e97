"""What users call: each workflow reads its input, calls `evaluation`, and returns a result."""
