"""What every batch of writes passes on its way through the executor."""
