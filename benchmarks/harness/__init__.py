"""What the benchmarks run on: timing, the record of each race, and the report."""

from harness.race import Peer

__all__ = ["Peer"]
