"""Who really sent a mail: SPF, DKIM and DMARC, results headers, and signing our own."""
