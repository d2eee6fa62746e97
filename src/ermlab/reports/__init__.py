"""A result as one list of sections, and from that as text and as a page; and as JSON."""
