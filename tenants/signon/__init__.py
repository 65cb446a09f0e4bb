"""Sign-on with OpenID Connect: `provider` asks, `claims` reads the answer, and `accounts` acts on it."""
