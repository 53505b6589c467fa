"""Threads, settings and progress."""
