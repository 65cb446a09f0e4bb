"""All that can be done to an account. The API, the pages and the admin only call these; a refusal is `Refused`."""
