"""The HTTP doors: REST, the WebSocket stream and MCP. They translate, and hold no rules."""
