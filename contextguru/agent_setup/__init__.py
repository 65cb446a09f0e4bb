"""What the commands share to put an agent behind a proxy, and to take it out again. Nothing here imports Django."""
