"""What `asgi.py` is made of: the long-lived parts, and the checks that every request passes."""
