"""Reading an object into an index entry: its links, and who wrote them."""
