"""What the measures share: the contenders, the clients and the meters."""
