"""What one peer, and all of them together, may take of the listener."""

from postwicket.clock import MINUTE, SECOND

CONNECTIONS = 1000
CONNECTIONS_PER_PEER = 50
RECIPIENTS = 100  # RFC 5321 §4.5.3.1.8 asks for no fewer.
ERRORS = 20
IDLE = 5 * MINUTE  # RFC 5321 §4.5.3.2.7.
WITHOUT_MAIL = 30 * MINUTE  # However busy a connection looks, it must finish a message by then.
YIELDS_AFTER = 5 * SECOND  # When there is no room, a connection this idle gives up its place.

BYTES_IN_FLIGHT = 1024 * 1024**2
BYTES_IN_MEMORY = 32 * 1024**2  # The rest of what is in flight waits in temporary files.
LARGE_MESSAGE = 1024**2
HUGE_MESSAGE = 8 * 1024**2
REFUSALS_NOTED_PER_MINUTE = 120
