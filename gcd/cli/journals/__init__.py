"""Finding and opening the journal that `history` and `restore` read."""
