"""Mail reading and the spam filter."""
