"""The review page: rendered on the server, with the same use cases as the API."""
